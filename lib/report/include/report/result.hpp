#pragma once

#include "base/json_fwd.hpp"
#include "report/stored.hpp"

namespace feedbench {

/// Runs that did the same work with the same settings and the same outcome, and so may be averaged.
struct Result {
  std::vector<StoredRun> runs;
  std::optional<uint64_t> runs_needed;  ///< Nothing where the runs are stages of one whole.
  Assessment rules;                     ///< With the checks that span runs.
  Figures figures;                      ///< Their means, or pooled.
  /// The deviation between runs by key, for the figures that several runs have and that are not pooled.
  std::map<std::string, double> deviations;

  [[nodiscard]] const StoredRun& first() const { return runs.front(); }
  [[nodiscard]] bool met_goal() const { return first().summary.met_goal; }
  /// Whether no check of the rules fails.
  [[nodiscard]] bool counts() const;
  /// "resnet50 on 32 h100, 2 hosts"
  [[nodiscard]] std::string title() const;
  /// "3 of 5 runs"
  [[nodiscard]] std::string progress() const;
  /// "Meets the v1.0 rules, in the closed division", or that it does not.
  [[nodiscard]] std::string standing() const;
  /// The figures that lead a report, as labels and values.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> headline() const;
  /// The first few that any run has, each once.
  [[nodiscard]] Strings warnings() const;
};

/// Groups the tree's runs, which it takes. Those that met their goal come first, then those with more runs.
/// An empty `edition` takes each result's own. Throws when there is none.
std::vector<Result> results_of(const Registry& registry, StoredTree& tree, const std::string& root,
                               const std::string& edition);

/// mlperf_storage_report.json.
Json report_json(const std::vector<Result>& results, const StoredTree& tree);
/// A result's entry in feedbench's own part of it.
Json result_json(const Result& result);

}  // namespace feedbench
