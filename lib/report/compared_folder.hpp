#pragma once

// What one of the folders of a comparison has measured.

#include <set>

#include "report/result.hpp"
#include "searches.hpp"

namespace feedbench {

/// The latest search for a workload, or the latest result of a workload at one load.
struct ComparedResult {
  std::string title;  ///< Such as "resnet50 on 4 h100, 1 host, flat out".
  std::string workload;
  /// What must be equal in two folders for a ratio to mean anything: the kind, the workload, and either the
  /// number of ranks and whether they ran flat out, or that it is a search.
  Strings load;
  Facts variant;  ///< Tells apart what one folder has measured at the same `load`, such as two sample sizes.
  std::set<std::string> swept_keys;  ///< In a sweep, the keys whose values differ between its results.
  std::optional<SearchRecord> search;
  std::optional<Result> result;  ///< For a search, that of its last full run. It may have none.
  /// The result's runs, and those that only the goal has set apart from them. For a search, its full runs.
  std::vector<StoredRun> runs;
  std::optional<double> start;  ///< Of the search or the first run, in seconds since the Unix epoch.
  std::optional<double> latest_start;

  /// Whether there was a goal, and every run met it.
  [[nodiscard]] bool is_carried() const;
};

struct ComparedFolder {
  std::string name;                      ///< As it was typed.
  std::vector<ComparedResult> measured;  ///< Searches first, and then in the order of a report. Never empty.
  std::optional<Result> leading;  ///< The first result of a report. Nothing if there are only searches.
  /// A sentence for each run or search that failed, unless the same workload was measured afterwards.
  Strings failures;
  Strings warnings;
};

/// Reads everything below `folder`. Throws an Error when it has neither a result nor a search.
ComparedFolder read_compared_folder(const Registry& registry, const std::string& folder);

/// For each of `first.measured`, its partner in `other`, or null. Partners have the same load, and agree in
/// the swept keys of both. Nothing is the partner of two.
std::vector<const ComparedResult*> find_partners(const ComparedFolder& first, const ComparedFolder& other);

}  // namespace feedbench
