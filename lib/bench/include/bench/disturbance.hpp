#pragma once

// Stretches of a run in which the storage or the job stood still. They say nothing of how fast either is.
//
// The ranks record two sorts of `Standstill`: a silence, in which storage answered none of a rank's opens and
// reads, and a pause, in which a rank did not run. This file picks those that are worth telling the user.

#include "bench/run.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// A standstill that is long and unusual enough to be named in a warning.
struct Disturbance {
  enum class Type : uint8_t {
    kOutage,  ///< Ranks waited for opens or reads, and storage answered none.
    kPause,   ///< Ranks did not run, as when a job is suspended.
  };
  Type type = Type::kOutage;
  const Phase* phase = nullptr;  ///< The phase in which it happened, which must outlive this.
  Standstill standstill;
};

/// The pauses and then the outages of a phase.
std::vector<Disturbance> disturbances_of(const Phase& phase);
/// The pauses and outages of all phases, with the longest first.
std::vector<Disturbance> disturbances_of(const Run& run);

/// The silences that are too short for an outage, and yet far longer than the usual open or read.
Standstills short_silences_of(const Phase& phase);

/// The name of the host that noticed the disturbance, if only one of several did. Otherwise empty.
std::string only_host_of(const Disturbance& disturbance, const Run& run);

/// A clause with its length and time: "storage did not answer for 7.0 s from 10:45:21, 3.2 s into epoch 1".
std::string describe(const Disturbance& disturbance, const Run& run);

/// The verdict that blames the disturbance. It has no evidence yet.
Verdict verdict_of(const Disturbance& disturbance, const Run& run);

}  // namespace feedbench
