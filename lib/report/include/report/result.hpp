#pragma once

#include "base/json_fwd.hpp"
#include "report/identity.hpp"

namespace feedbench {

/// A figure as a report shows it.
struct Headline {
  std::string key;
  std::string label;
  std::string text;  ///< "92.51 ± 0.20"
};

/// A figure's label, which says so if the figure is derived.
std::string label_of(const Figure& figure);

/// Runs that have the same identity, and so may be averaged.
struct Result {
  Identity identity;
  std::vector<StoredRun> runs;  ///< In order of start.
  std::optional<StoredRun> warm_up;
  /// Runs of the same job between the first and the last of `runs` that missed their goal or did not end
  /// well.
  std::vector<StoredRun> breaks;
  uint64_t longest_row = 0;             ///< The most `runs` with none of those between them.
  std::optional<uint64_t> runs_needed;  ///< Nothing where the runs are stages of one whole.
  Assessment rules;                     ///< With the checks that span runs. Shown only if it is `claimed`.
  Figures figures;                      ///< Their means, or pooled.
  /// The deviation between runs by key, for the figures that several runs have and that are not pooled.
  std::map<std::string, double> deviations;

  [[nodiscard]] const StoredRun& first() const { return runs.front(); }
  [[nodiscard]] bool met_goal() const { return first().summary.met_goal; }
  /// "meets the target", "misses the target", or that the figure reaches it in vain. The runs must have a
  /// goal.
  [[nodiscard]] std::string against_goal() const;
  /// Whether no check of the rules fails.
  [[nodiscard]] bool counts() const;
  /// "resnet50 on 32 h100, 2 hosts"
  [[nodiscard]] std::string title() const;
  /// "3 of 5 runs", or "3 runs" where the rules are not claimed.
  [[nodiscard]] std::string progress() const;
  /// "Meets the v1.0 rules, in the closed division", or that it does not.
  [[nodiscard]] std::string standing() const;
  /// Each check that fails, as "NAME: DETAIL".
  [[nodiscard]] Strings objections() const;
  /// The figures that lead a report.
  [[nodiscard]] std::vector<Headline> headline() const;
  /// The first few that any run has, each once.
  [[nodiscard]] Strings warnings() const;
};

/// What a command wants of the results in a tree.
struct ResultRequest {
  std::string edition;        ///< Empty takes each result's own. Naming one claims its rules.
  std::string series;         ///< The id of a series whose result is to lead, or empty.
  bool claims_rules = false;  ///< For every result, whatever its runs claimed.
  /// Groups as the first release did: runs of the same work are one result, whatever their storage and
  /// clients. Where those differ, it fails a check.
  bool joins_systems = false;
};

/// Groups the tree's runs, which it takes, and adds to the tree's remarks. The named series comes first, then
/// results that met their goal, then those with more runs. Throws when there is none.
std::vector<Result> results_of(const Registry& registry, StoredTree& tree, const std::string& root,
                               const ResultRequest& request);

/// The tree's remarks, a sentence each.
Strings remarks_on(const StoredTree& tree);

/// The text of a report's three files.
struct ReportFiles {
  std::string json;
  std::string csv;
  std::string html;
};
/// Reads the tree's searches, and adds those that are damaged to what it leaves out.
ReportFiles report_files(const std::vector<Result>& results, StoredTree& tree);

/// mlperf_storage_report.json.
Json report_json(const std::vector<Result>& results, const StoredTree& tree);
/// A result's entry in feedbench's own part of it.
Json result_json(const Result& result);

}  // namespace feedbench
