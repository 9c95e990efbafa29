#pragma once

// How `bundle` and `bundle --check` show a result or a search.

#include "base/json.hpp"
#include "report/result.hpp"

namespace feedbench {

struct SearchFiles;

/// A result or a search, as a list shows it.
struct ListedItem {
  std::string heading;  ///< What was run, how often, when, and with which labels.
  Strings details;      ///< Lines with its figures, and with whether it counts.
  Strings workloads;    ///< The names by which a selection may call its workload.
  Labels labels;
  Json json;  ///< The same as an object, for --json.

  /// "3. HEADING" and the details below it. It ends with a newline, and cannot steer a terminal.
  [[nodiscard]] std::string text(size_t number) const;
};

/// `folder` says where the result lies.
ListedItem list_result(const Result& result, const std::string& folder);
/// `folder` says where the search lies.
ListedItem list_search(const SearchFiles& search, const std::string& folder);

/// `text` on one line, without control characters.
std::string on_one_line(std::string text);

}  // namespace feedbench
