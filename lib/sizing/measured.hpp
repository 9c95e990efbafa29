#pragma once

// The rates of a system, as its stored results show them.

#include "job.hpp"

namespace feedbench {

/// A rate that one system has delivered.
struct MeasuredRate {
  /// What has shown the rate. An earlier one tells more of the system.
  enum class Source : uint8_t {
    kCeiling,        ///< A flat-out run, or the flat-out trials of a search.
    kSaves,          ///< The saves of a run without training.
    kMaximum,        ///< The highest load that has passed in a search.
    kPacedRun,       ///< A run with compute time.
    kTrainingSaves,  ///< The saves of a run that trains.
  };

  Source source = Source::kCeiling;
  double bytes_per_second = 0;
  uint64_t hosts = 0;
  std::string path;   ///< Of the run's folder or the search's record. Of several runs, the last.
  uint64_t runs = 1;  ///< Of which the rate is the mean.
  /// Why the system may deliver more, as a clause. Empty if the storage has set the rate.
  std::string lower_bound_reason;
  Strings doubts;  ///< Why the system may deliver less to the job, each as a clause about the result.
};

struct MeasuredSystem {
  std::optional<MeasuredRate> reads;
  std::optional<MeasuredRate> saves;
};

/// Finds, among all results at `paths`, the ones that say most of the job's reads and of its saves. Adds
/// warnings of what it has passed over. Throws a usage error for a path that has no complete result of reads
/// or saves.
MeasuredSystem read_measured(const Registry& registry, const Strings& paths, const SizedJob& sized,
                             Strings& warnings);

}  // namespace feedbench
