#pragma once

// Where the lines of --live-json begin:
//
//   LiveMeter     on each rank     reads the meters of the phases that are under way
//   LiveSampler   on each host     sums its ranks once a second (lib/rank/live_sampler.hpp)
//   LiveRun       typed command    sums the hosts, and makes the lines (lib/results/live_run.hpp)
//   LiveFile      typed command    writes or drops them (results/live_file.hpp)

#include <list>
#include <mutex>

#include "bench/events.hpp"
#include "storage/metered.hpp"

namespace feedbench {

/// Adds each of the counts in `more` to its like in `sum`.
void add_counts(LiveCounts& sum, const LiveCounts& more);

/// What one rank has read and written in all its phases, finished or not. Any thread may call it.
///
/// It counts as the summaries do: all writes of the run, and the reads of its main phases. Those have the
/// name of the run's first phase that read the measured folder. All else is `other`.
class LiveMeter {
 public:
  /// A phase, as far as the counts depend on it.
  struct PhaseFacts {
    std::string name;
    bool is_in_run = false;  ///< False for a phase of `Benchmark::prepare`.
    bool is_on_measured_folder = false;
  };

  /// While it lives, the calls on a storage count as those of a phase.
  class Scope;

  void set_progress(const LiveProgress& progress);
  /// The counts, the phase that has begun last among those under way, and the progress. No count ever falls.
  [[nodiscard]] LiveSample sample() const;

 private:
  struct OpenPhase {
    PhaseFacts facts;
    const MeteredStorage* storage = nullptr;
  };
  /// It needs `mutex_`.
  [[nodiscard]] LiveCounts counts_of(const OpenPhase& phase) const;

  mutable std::mutex mutex_;  ///< Guards all that follows.
  std::list<OpenPhase> open_;
  LiveCounts finished_;
  std::string main_phase_;  ///< Empty until one of them has finished.
  std::optional<LiveProgress> progress_;
};

class LiveMeter::Scope {
 public:
  /// `storage` must have just been restarted, and must not be restarted or taken while this object lives.
  Scope(LiveMeter& meter, PhaseFacts facts, const MeteredStorage& storage);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  LiveMeter& meter_;
  std::list<OpenPhase>::iterator phase_;
};

}  // namespace feedbench
