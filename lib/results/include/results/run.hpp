#pragma once

#include "base/text.hpp"
#include "config/workload.hpp"
#include "results/events.hpp"

namespace feedbench {

/// The metrics of training or of evaluation, over a run's finished epochs.
struct Metrics {
  std::vector<double> au;
  std::vector<double> samples_per_second;
  Spread au_spread;
  Spread rate;
  Spread derived_mib_per_second;  ///< The rate times the record length: derived, not measured.
  double whole_au = 0;
  double steady_rate = 0;
  bool meets_target = false;
};

struct CheckpointMetrics {
  Spread seconds;
  Spread gib_per_second;
  double gib = 0;
};

/// A host's part in the whole run.
struct HostTotals : HostEpoch {
  std::optional<bool> served_from_cache;
};

/// All that is known of a run, and the figures that follow from it.
struct RunResult {
  Workload workload;
  double start = 0;
  double end = 0;
  Joined world;
  Started plan;
  std::vector<EpochResult> epochs;
  std::vector<CheckpointResult> transfers;
  std::optional<double> site_command_seconds;
  std::optional<Assessment> rules;
  bool warm_up = false;
  std::optional<Requests> requests;
  std::vector<Note> findings;  ///< The results of a job that measures nothing: datagen, verify, doctor.
  Strings warnings;
  std::optional<Error> error;

  /// "complete", "interrupted" or "failed".
  [[nodiscard]] std::string status() const;
  [[nodiscard]] uint64_t ranks() const { return world.pids.size(); }
  [[nodiscard]] Metrics training() const;
  [[nodiscard]] std::optional<Metrics> evaluation() const;
  /// Of the loads, or else of the saves.
  [[nodiscard]] std::optional<CheckpointMetrics> checkpoints(bool loaded) const;
  /// Over all epochs, without the series by second.
  [[nodiscard]] IoStats traffic() const;
  [[nodiscard]] double measured_mib_per_second() const;
  [[nodiscard]] double data_gib_on(const HostRanks& host) const;
  [[nodiscard]] bool fits_in_memory(const HostRanks& host) const;
  [[nodiscard]] HostTotals totals_of(size_t host) const;
  /// Whether clearly fewer bytes came over a host's network and from its disks than its ranks read.
  [[nodiscard]] std::optional<bool> from_cache(size_t host, const HostEpoch& use) const;
  /// Whether that holds for any host in a load.
  [[nodiscard]] std::optional<bool> from_cache(const CheckpointResult& load) const;
  /// Whether the first step, which AU leaves out, hides so much waiting that AU flatters.
  [[nodiscard]] bool too_short() const;
  /// The reasons to doubt the figures, in words.
  [[nodiscard]] Strings doubts() const;
};

/// The text of summary.json and of per_epoch_stats.json.
std::string summary_json(const RunResult& run);
std::string per_epoch_json(const RunResult& run);
/// What --json prints for a job that has no summary.
std::string findings_json(const RunResult& run);

/// The lines that end the log: what was measured, then the [METRIC] block that scripts look for.
std::string closing_lines(const RunResult& run);

}  // namespace feedbench
