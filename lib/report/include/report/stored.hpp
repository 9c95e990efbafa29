#pragma once

// Runs as they are found in a tree of results folders, before they are grouped into results.

#include <map>

#include "bench/registry.hpp"
#include "mlperf/dlio_summary.hpp"
#include "mlperf/recognition.hpp"

namespace feedbench {

/// The name of the folder, beside or inside a run's folder, that holds runs which a later run has replaced.
constexpr const char* kEarlierFolder = "earlier";
/// The id given to a series that recorded no id of its own, and that a later series has partly replaced.
constexpr const char* kLeftoverSeries = "partly replaced";

/// What one run's folder says of the run. It points into the `Registry` with which it was read.
struct StoredRun {
  std::string folder;    ///< The path at which the run was found.
  std::string name;      ///< The run's name in reports, made from its path below the root of the tree.
  std::string workload;  ///< Such as "resnet50_h100". Empty if it is not known.
  /// For another program's run: the edition of MLPerf Storage that its files show. Empty if they show none.
  RecognizedEdition recognized_edition;
  Summary summary;
  StoredDataset dataset;
  std::string dataset_id;  ///< The id in the dataset's manifest. Empty if it is not known.
  Clients clients;
  /// Never null once the run is read. A kind that this program lacks is a descriptor with every default.
  const Kind* kind = nullptr;
  /// The run's config.yaml. Nothing when the file is missing, or this program cannot read or run it.
  std::optional<Settings> settings;
  /// The job that `settings` resolve to. Nothing without `settings`, and for a failed run.
  std::optional<Job> job;
  /// Why there are no `settings`, such as "its config.yaml is missing".
  std::string configuration_fault;
  /// The workload keys that are not at their default. Without a readable config.yaml, the run's overrides.
  std::map<std::string, std::string> keys;
  std::optional<double> start;  ///< Seconds since the Unix epoch. Nothing if the run did not record it.
  std::optional<double> end;    ///< Seconds since the Unix epoch. Nothing if the run did not record it.
  /// The time between the run's checkpoint saves and its loads, if a hook script ran between them.
  std::optional<double> seconds_before_loads;

  /// Whether feedbench wrote the run, and not DLIO or MLPerf Storage.
  [[nodiscard]] bool is_by_feedbench() const { return !summary.version.empty(); }
  /// How the run's edition was chosen. Empty for the runs of other programs and of the first release.
  [[nodiscard]] StoredEnum<EditionSource> edition_source() const;
  /// Whether feedbench wrote the run before it recorded that.
  [[nodiscard]] bool is_by_first_release() const {
    return is_by_feedbench() && edition_source().spelling.empty();
  }
  /// Whether mlpstorage may have started the run, which neither marks a warm-up nor sets a seed.
  [[nodiscard]] bool may_be_of_driver() const {
    return !is_by_feedbench() || edition_source() == EditionSource::kRecognized;
  }
  /// Whether `find-max` made the run.
  [[nodiscard]] bool is_from_search() const;
  /// Whether `mix` made it.
  [[nodiscard]] bool is_from_mix() const;
  /// For a run of `mix`, its folder's name, such as "alone-1". Empty for any other run.
  [[nodiscard]] std::string part_of_mix() const;
  /// Whether it ran with no compute time, to measure the storage's ceiling. Such a run has no goal.
  [[nodiscard]] bool is_flat_out() const;
  /// Whether goodput was its goal.
  [[nodiscard]] bool has_goodput_goal() const;
  /// Whether its goal is a limit on a time.
  [[nodiscard]] bool has_latency_goal() const;
  /// The workload's name without the accelerator, such as "resnet50", or "unknown".
  [[nodiscard]] std::string model() const;
  /// The accelerator at the end of the workload's name, such as "h100". Empty if the name has none.
  [[nodiscard]] std::string accelerator() const;
  /// The name of the log file in the run's folder.
  [[nodiscard]] std::string log_name() const;
};

/// The reason with which a warm-up is left out.
constexpr const char* kWarmUpReason = "it is a warm-up";

/// Tells the reader of a report why a run is not where they may expect it.
struct Remark {
  std::string name;    ///< The name of the run, folder or search record.
  std::string reason;  ///< A clause, such as "it is a warm-up".
};

/// A record of `find-max` that has been found but not yet read.
struct StoredSearch {
  std::string name;  ///< The record's name in reports.
  std::string path;  ///< The path of its find-max.json.
};

/// Everything that was found below one folder.
struct StoredTree {
  std::vector<StoredRun> runs;      ///< The complete runs that can be reported, in order of start.
  std::vector<StoredRun> warm_ups;  ///< The complete warm-ups, in order of start. `left_out` names them too.
  /// Runs that failed, were interrupted or hold impossible figures, and replaced runs that missed their goal.
  /// Any of their members may be unfilled.
  std::vector<StoredRun> failures;
  std::vector<Remark> left_out;   ///< Runs that are in no result.
  std::vector<Remark> set_apart;  ///< Runs that form a result of their own, although they resemble another.
  Strings generation_logs;        ///< The results folders of jobs that only prepare data, such as `datagen`.
  std::vector<StoredSearch> searches;
};

/// Finds every run below `root`, in the layouts of feedbench, DLIO and MLPerf Storage. A run that cannot be
/// read is listed in `left_out`, and is no error. `registry` must outlive the tree. Throws a usage error when
/// `root` is not a folder.
StoredTree read_tree(const Registry& registry, const std::string& root);

/// The path of the subfolder that holds a run's config.yaml or overrides.yaml. Empty if there is none.
std::string config_folder_of(const std::string& run_folder);

}  // namespace feedbench
