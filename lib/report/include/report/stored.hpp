#pragma once

// Runs as they are found on disk.

#include <map>

#include "bench/registry.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {

/// The folder, beside or in a run's, for the runs that a later one has replaced.
constexpr const char* kEarlierFolder = "earlier";
/// The id that stands for a series which did not record its own, and which a later one has partly replaced.
constexpr const char* kLeftoverSeries = "partly replaced";

struct StoredRun {
  std::string folder;
  std::string name;
  std::string workload;  ///< "resnet50_h100"
  Summary summary;
  StoredDataset dataset;
  std::string dataset_id;  ///< That of its manifest. Empty where it is not known.
  Clients clients;
  /// Never null. For a kind that this program lacks, one with every default.
  const Kind* kind = nullptr;
  /// Both are nothing when its configuration is missing, or is not one that this program reads.
  std::optional<Settings> settings;
  std::optional<Job> job;
  /// Why they are nothing: "its config.yaml is missing".
  std::string configuration_fault;
  /// Those that are not at their default, as far as they are known.
  std::map<std::string, std::string> keys;
  /// Unix times. Nothing where the run does not say.
  std::optional<double> start;
  std::optional<double> end;
  /// The time between its saves and its loads, where a command ran between them.
  std::optional<double> seconds_before_loads;

  /// Whether feedbench wrote it, and not another program.
  [[nodiscard]] bool is_ours() const { return !summary.version.empty(); }
  /// Whether `find-max` made it.
  [[nodiscard]] bool is_of_search() const;
  [[nodiscard]] std::string model() const;
  /// Empty where the workload's name has none.
  [[nodiscard]] std::string accelerator() const;
  /// The name of its log in its folder.
  [[nodiscard]] std::string log_name() const;
};

/// Something in a tree that is not where its reader may expect it, and why.
struct Remark {
  std::string name;
  std::string reason;
};

struct StoredSearch {
  std::string name;
  std::string path;  ///< Of its find-max.json.
};

struct StoredTree {
  std::vector<StoredRun> runs;      ///< Those that may count, in order of start.
  std::vector<StoredRun> warm_ups;  ///< The complete ones, in order of start. `left_out` names them too.
  /// Those that failed, were interrupted or hold figures that cannot be true, and replaced ones that missed
  /// their goal. Any of their members may be unknown.
  std::vector<StoredRun> failures;
  std::vector<Remark> left_out;
  std::vector<Remark> set_apart;  ///< Runs that are not in the result that they resemble.
  Strings generation_logs;        ///< Folders of the jobs that prepare.
  std::vector<StoredSearch> searches;
};

/// Finds every result below a folder, in any of the layouts that the three programs write. The registry must
/// outlive it. Throws a usage error when there is no such folder.
StoredTree read_tree(const Registry& registry, const std::string& root);

/// The folder in a run's that holds its configuration, or the empty string.
std::string config_folder_of(const std::string& run_folder);

}  // namespace feedbench
