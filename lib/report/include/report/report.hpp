#pragma once

// What is made of finished results: feedbench's, DLIO's or MLPerf Storage's. An empty `edition` takes each
// result's own. Nothing here writes into the results that it reads.

#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace feedbench {

class Registry;

/// What a command shows, for people and for scripts.
struct Printed {
  std::string text;
  std::string json;
  Strings warnings;
  std::optional<Error> error;  ///< To end with, after the rest has been shown.
};

/// Writes mlperf_storage_report.json, .csv and .html. The result of the series with that id leads.
Printed write_report(const Registry& registry, const std::string& results, const std::string& edition,
                     const std::string& output_folder, const std::string& series = {});

/// Writes comparison.html for the leading result of each folder.
Printed write_comparison(const Registry& registry, const Strings& folders, const std::string& output_folder);

}  // namespace feedbench
