#pragma once

// The commands `reportgen` and `compare`, which read finished runs of feedbench, DLIO or MLPerf Storage. They
// never change the runs' own files.

#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace feedbench {

class Registry;

/// The output of a command, which the caller prints.
struct Printed {
  std::string text;             ///< Lines for people.
  std::string json;             ///< The document that --json prints in place of `text`.
  Strings warnings;             ///< To be shown with either form.
  std::optional<Error> error;   ///< The command must end with this error, after the rest has been shown.
  bool is_error_shown = false;  ///< A job has printed that error already.
};

/// Whether a report on a tree of several nights has history.csv beside its three files. A bundle's has not.
enum class HistoryFile : uint8_t { kLeftOut, kWritten };

/// Reads the runs below `results_folder`, and writes mlperf_storage_report.json, .csv and .html into
/// `output_folder`, which is created if need be. Files of those names are replaced if feedbench wrote them,
/// and are otherwise kept under numbered names.
///
/// `edition` names the MLPerf rules to apply; if it is empty, each result is judged by the edition that its
/// runs followed. The result of the `run --runs` series with the id `series_id` comes first.
///
/// Throws an Error when no run can be reported or a file cannot be written. Each file is replaced in one
/// step, but a failure may leave some of the three new and others old.
Printed write_report(const Registry& registry, const std::string& results_folder, const std::string& edition,
                     const std::string& output_folder, const std::string& series_id = {},
                     HistoryFile history_file = HistoryFile::kLeftOut);

/// The exit status of `compare --fail-below` when it has found a loss.
constexpr int kExitRegression = 4;

/// The name of the page that `compare` writes.
constexpr const char* kComparisonPage = "comparison.html";

/// What a comparison is asked, besides which system is better.
struct Questions {
  std::optional<double> fail_below;  ///< The threshold of the gate.
  std::optional<uint64_t> need;      ///< The accelerators that a system must feed.
};

/// Compares each result and search of the `folders` with its partner in the first folder, and writes
/// comparison.html into `output_folder`. There must be at least two `folders`.
///
/// With `fail_below`, the output has an error unless the gate of docs/compare.md is passed: `kExitRegression`
/// for a loss, and a usage error where it cannot judge. Throws an Error when a folder has nothing that can be
/// reported, or the page cannot be written.
Printed write_comparison(const Registry& registry, const Strings& folders, const std::string& output_folder,
                         const Questions& questions = {});

}  // namespace feedbench
