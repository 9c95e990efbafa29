#pragma once

// The history of a tree: each figure of each job, night by night. docs/nightly.md has the method.

#include "base/json_fwd.hpp"
#include "measures.hpp"
#include "report/level_steps.hpp"
#include "report/result.hpp"
#include "searches.hpp"

namespace feedbench {

/// One point of a trend: a series, a search, or the single runs of some hours with one identity.
struct Night {
  double start = 0;        ///< Seconds since the Unix epoch.
  std::string start_text;  ///< In the local time of the run, as it was recorded.
  Identity identity;
  Strings runs;  ///< The names of its runs, or of the search's record.
  Measures measures;

  /// "2030-01-21".
  [[nodiscard]] std::string date() const;
};

/// A step in one figure of a trend.
struct TrendStep {
  Measure figure;   ///< It has no values.
  LevelStep level;  ///< Its `night` is a position in the trend's nights.
  /// The labels and facts of the system that are not those of the night before, as `describe_changes` has
  /// them.
  Strings changes;

  [[nodiscard]] bool is_loss() const { return (level.ratio.value < 1) != figure.is_latency; }
};

/// The nights of the same work and settings, whatever their labels, series and systems.
struct Trend {
  std::string title;
  std::string workload;
  std::vector<Night> nights;     ///< In order of start. Never empty.
  Measures figures;              ///< Each figure that any night has, without values.
  std::vector<TrendStep> steps;  ///< In order of night.
};

/// The trends of all runs and searches that recorded their start. Empty unless one has two nights.
std::vector<Trend> find_trends(const std::vector<Result>& results, const std::vector<FoundSearch>& searches);

/// How history.csv begins.
constexpr const char* kHistoryColumns = "date,start,trend,workload,title,runs,step";

/// The whole text of history.csv: a heading, and a row for each night of each trend.
std::string history_csv(const std::vector<Trend>& trends);

// These show only trends of two nights or more.

/// Lines for the terminal, with each trend's last nights and all its steps.
std::string history_text(const std::vector<Trend>& trends);
/// A section of the report for each trend, with its steps, a chart for each figure, and its nights.
std::string history_html(const std::vector<Trend>& trends);
/// The list feedbench/trends of the report's JSON.
Json history_json(const std::vector<Trend>& trends);

}  // namespace feedbench
