#pragma once

#include <set>
#include <string>

#include "bench/labels.hpp"

namespace feedbench {

/// A cell of text in quotes. An apostrophe in front keeps a spreadsheet from taking the text for a formula.
std::string csv_text(const std::string& text);

/// A column for each label that any row of a table has, in order of name.
class LabelColumns {
 public:
  /// Takes in the labels of a row. All rows must be added before the first is written.
  void add(const Labels& labels);
  /// The cell "label NAME" for each column, each after a comma.
  [[nodiscard]] std::string heading() const;
  /// A row's cells, each after a comma.
  [[nodiscard]] std::string cells(const Labels& labels) const;

 private:
  std::set<std::string> names_;
};

}  // namespace feedbench
