#pragma once

// A suite file lists the workloads that `suite` measures. docs/suite.md describes it.

#include <optional>

#include "config/list_text.hpp"

namespace feedbench {

/// One workload of a suite.
struct SuitePart {
  std::string name;      ///< For people, and for pairing the parts of two suites. No other part has it.
  std::string workload;  ///< The name of a built-in workload, or the path of a file.
  Record params;         ///< Workload keys and their texts.
};

/// What a suite file says.
struct SuiteFile {
  std::vector<SuitePart> parts;       ///< At least one.
  std::optional<double> most_bytes;   ///< That a part may have on storage.
  std::optional<double> run_seconds;  ///< Of each timed run, in place of what follows from the budget.
};

/// The suite of a command that names no file.
SuiteFile usual_suite();

/// Reads a suite file, whose workloads' paths start at its own folder. Throws a usage error for a fault in
/// it. The workloads and their keys are not checked here.
SuiteFile read_suite_file(const std::string& path);

}  // namespace feedbench
