#pragma once

// The verdict on a training run as a typed value. The verdict is the finding of what held the run back.

#include "bench/summary.hpp"

namespace feedbench {

/// What held a training run back.
enum class Bottleneck : uint8_t {
  kUnclear,         ///< The measurements do not say.
  kNone,            ///< Nothing did: AU met its target.
  kThroughputTest,  ///< The run has no compute time, and so no AU to judge.
  kStorage,
  kClientCpu,
  kClientNetwork,  ///< A client's network link was full.
  kStraggler,      ///< One host was slower than the others, which waited for it.
  kUnevenCompute,  ///< Ranks waited for the rank with the longest compute time.
  kEvaluation,     ///< Training met its target, but the accelerators waited in the evaluations.
  kPause,          ///< Ranks did not run for a while, as after SIGSTOP.
};

/// What it was about the bottleneck. The last two belong to `kClientCpu`, and the others to `kStorage`.
enum class Cause : uint8_t {
  kNone,             ///< The bottleneck is not divided further.
  kBandwidth,        ///< Reads queue for something that they share.
  kReadLatency,      ///< Each read takes its own time, however many are in flight.
  kOpenLatency,      ///< The readers spend their time in opens.
  kUnsettled,        ///< The measurements fit more than one of the three causes above.
  kOutage,           ///< The storage answered nothing for a while.
  kCheckpointSaves,  ///< The accelerators stood still for saves.
  kBackgroundSaves,  ///< Saves in the background slowed the reads.
  kConnections,      ///< Setting up connections, as for TLS.
  kCpuQuota,         ///< A cgroup throttled the ranks.
};

/// A `Verdict` whose bottleneck and cause are enums. `Verdict` keeps strings, since every kind of benchmark
/// and every stored result fills it.
struct TrainingVerdict {
  Bottleneck bottleneck = Bottleneck::kUnclear;
  Cause cause = Cause::kNone;
  std::string host;  ///< The name of the host that is to blame, if one is.
  /// Whether twice the requests in flight would raise the rate. Nothing unless the evidence shows it.
  std::optional<bool> more_in_flight_helps;
  std::string finding;   ///< Completes "Bottleneck: ", and ends with a full stop.
  std::string evidence;  ///< Sentences with the measurements behind the finding, or empty.
  std::string advice;    ///< Sentences that say what to try next, or empty.

  /// The verdict as a summary holds it, with the spellings that docs/verdict.md lists.
  [[nodiscard]] Verdict stored() const;
};

/// A verdict that names no bottleneck. `finding` completes "unclear: ".
TrainingVerdict unclear_verdict(const std::string& finding, std::string evidence, std::string advice);

}  // namespace feedbench
