#pragma once

#include "bench/events.hpp"
#include "storage/backend.hpp"

namespace feedbench {

/// All that was measured of a job so far. A summary is a pure function of it.
struct Run {
  double start = 0;           ///< Unix time, as is `end`.
  std::optional<double> end;  ///< Nothing while the job goes on.
  Joined world;
  BackendTraits traits;  ///< Of the storage that it measures.
  DatasetFacts dataset;
  std::vector<Phase> phases;  ///< Those that have finished, in the order in which they were posted.
  std::optional<Error> error;

  /// The phases with that name, in order.
  [[nodiscard]] Phases named(std::string_view name) const;
  /// Those with any of the names.
  [[nodiscard]] Phases named_any(const Strings& names) const;
};

/// Whether clearly fewer bytes came over a host's network and from its disks than its ranks read. Nothing
/// when that cannot be told.
std::optional<bool> served_from_cache(const BackendTraits& traits, const Mount& mount, const HostUse& use);
/// Whether that holds for any host in a phase.
std::optional<bool> served_from_cache(const BackendTraits& traits, const Joined& world, const Phase& phase);

}  // namespace feedbench
