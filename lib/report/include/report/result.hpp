#pragma once

// A result is a group of runs that are averaged and judged together. This header groups runs into results,
// and turns results into the text of a report.

#include "base/json_fwd.hpp"
#include "report/identity.hpp"

namespace feedbench {

/// The name of a report's three files, without the ending .json, .csv or .html.
constexpr const char* kReportStem = "mlperf_storage_report";

/// A figure as a report shows it.
struct Headline {
  std::string key;    ///< The `Figure`'s key.
  std::string label;  ///< As `label_of` gives it.
  std::string text;   ///< The value, with the standard deviation if there is one: "92.51 ± 0.20".
};

/// A figure's label, or its unit if it has no label, followed by ", derived" if it was not measured.
std::string label_of(const Figure& figure);

/// Runs that have the same identity, and so may be averaged, or that are the stages of one measurement.
struct Result {
  Identity identity;
  std::vector<StoredRun> runs;  ///< In order of start. Never empty in a result of `group_into_results`.
  std::optional<StoredRun> warm_up;
  /// Runs of the same job that failed or missed their goal, and began between the first and last of `runs`.
  std::vector<StoredRun> failures_between;
  /// The greatest number of consecutive `runs` with none of `failures_between` among them.
  uint64_t longest_streak = 0;
  /// The consecutive runs that the rules ask for. Nothing if the runs are stages, such as saves and then
  /// loads.
  std::optional<uint64_t> runs_needed;
  Assessment rules;  ///< Includes the checks that span runs. People are shown it only if it is `claimed`.
  Figures figures;   ///< The mean over the runs, weighted by `Figure::measurements` where that is set.
  /// The standard deviation between runs, by key, of each unweighted figure that two or more runs have.
  std::map<std::string, double> deviations;

  /// The earliest run, which stands for all in what they have in common.
  [[nodiscard]] const StoredRun& first() const { return runs.front(); }
  /// Whether the runs met their goal. Without a goal it is false for training, and true for any other kind.
  [[nodiscard]] bool met_goal() const { return first().summary.met_goal; }
  /// Whether the result is in a division and fails no check. Stored files call this "counts".
  [[nodiscard]] bool meets_rules() const;
  /// The workload and its scale: "resnet50 on 32 h100, 2 hosts", and ", flat out" for such runs.
  [[nodiscard]] std::string title() const;
  /// "meets the target", "misses the target", or words for a figure that reaches the target without having
  /// earned it. The runs must have a goal.
  [[nodiscard]] std::string describe_goal() const;
  /// "3 of 5 runs", or "3 runs" if the rules are not claimed. A broken streak or a missed goal is mentioned.
  [[nodiscard]] std::string describe_runs() const;
  /// "Meets the v1.0 rules, in the closed division", or "Does not meet the v1.0 rules".
  [[nodiscard]] std::string describe_rules() const;
  /// Each check that keeps the result from meeting the rules, as "NAME: DETAIL".
  [[nodiscard]] Strings failed_checks() const;
  /// The labelled figures, which lead a report. The ceiling's come first.
  [[nodiscard]] std::vector<Headline> headline() const;
  /// The first 20 distinct warnings of the runs.
  [[nodiscard]] Strings warnings() const;
};

/// What two warnings have in common that differ only in their numbers.
std::string sort_of_warning(std::string warning);

/// One for each sort of warning in the results' runs, which says in which runs it came, and up to 20 for each
/// result. Runs tend to repeat a warning with other numbers.
Strings condensed_warnings(std::span<const Result> results);

/// How a command wants runs to be grouped and judged.
struct ResultRequest {
  /// The edition of the rules. Naming one claims its rules. If empty, each result has its runs' own edition.
  std::string edition;
  std::string series;         ///< The id of a series whose result is to come first, or empty.
  bool claims_rules = false;  ///< Claims the rules for every result, whatever its runs claimed.
  /// Groups as the first release did: runs of the same work are one result, whatever their storage and
  /// clients. If those differ, the result fails the check "one system".
  bool joins_systems = false;
};

/// Moves `tree.runs` into results, judges the results, and adds to `tree.left_out` and `tree.set_apart`. The
/// requested series comes first, then results that met their goal, then results with more runs.
///
/// Throws an Error that names `root` when the tree has no run, so the list is never empty. Also throws for an
/// unknown edition. `tree.runs` is empty afterwards in either case.
std::vector<Result> group_into_results(const Registry& registry, StoredTree& tree, const std::string& root,
                                       const ResultRequest& request);

/// Warnings that say which runs were left out or set apart, and why. Warm-ups get none, since leaving them
/// out is their purpose.
Strings describe_remarks(const StoredTree& tree);

/// The contents of a report's three files.
struct ReportFiles {
  std::string json;
  std::string csv;
  std::string html;
};

/// Makes the report on `results`, which must not be empty, and writes nothing. It reads the tree's search
/// records from disk, and adds each damaged one to `tree.left_out`.
ReportFiles render_report(const std::vector<Result>& results, StoredTree& tree);

/// The document of mlperf_storage_report.json. MLPerf's own keys describe the first of `results`, which must
/// not be empty.
Json report_json(const std::vector<Result>& results, const StoredTree& tree);

/// One result's entry in the list feedbench/results of mlperf_storage_report.json.
Json result_json(const Result& result);

}  // namespace feedbench
