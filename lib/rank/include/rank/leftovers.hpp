#pragma once

#include <map>
#include <mutex>

#include "bench/events.hpp"
#include "bench/registry.hpp"

namespace feedbench {

/// What a job has on storage that only a live job has a use for. Whoever outlives the job's threads clears
/// it: the typed command or, under a user's own launcher, each rank's watchdog. Any thread may call it.
class Leftovers {
 public:
  /// The registry must outlive it.
  Leftovers(const Registry& registry, Job job) : registry_(registry), job_(std::move(job)) {}

  /// After `clear` it throws for anything new, whose maker then removes it.
  void note(const Leftover& leftover);
  /// Aborts the uploads and removes the files, giving up after a few seconds. Returns a warning if an upload
  /// may remain.
  std::optional<std::string> clear();

 private:
  const Registry& registry_;
  Job job_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Leftover> present_;  ///< By path and upload.
  bool is_cleared_ = false;
};

}  // namespace feedbench
