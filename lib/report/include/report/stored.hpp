#pragma once

// Runs as they are found on disk.

#include <map>

#include "bench/registry.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {

struct StoredRun {
  std::string folder;
  std::string name;
  std::string workload;  ///< "resnet50_h100"
  Summary summary;
  StoredDataset dataset;
  Clients clients;
  /// Never null. For a kind that this program lacks, one with every default.
  const Kind* kind = nullptr;
  /// Both are nothing when its configuration is missing, or is not one that this program reads.
  std::optional<Settings> settings;
  std::optional<Job> job;
  /// Those that are not at their default, as far as they are known.
  std::map<std::string, std::string> keys;

  /// Whether feedbench wrote it, and not another program.
  [[nodiscard]] bool is_ours() const { return !summary.version.empty(); }
  [[nodiscard]] std::string model() const;
  /// Empty where the workload's name has none.
  [[nodiscard]] std::string accelerator() const;
};

struct StoredTree {
  std::vector<StoredRun> runs;                                ///< Those that may count, in order of start.
  std::vector<std::pair<std::string, std::string>> left_out;  ///< Names, and why.
  Strings generation_logs;                                    ///< Folders of the jobs that prepare.
  Strings searches;                                           ///< Paths of find-max.json.
};

/// Finds every result below a folder, in any of the layouts that the three programs write. The registry must
/// outlive it. Throws a usage error when there is no such folder.
StoredTree read_tree(const Registry& registry, const std::string& root);

/// The folder in a run's that holds its configuration, or the empty string.
std::string config_folder_of(const std::string& run_folder);

}  // namespace feedbench
