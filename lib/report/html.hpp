#pragma once

// Pages that need no network and no script. Every argument is plain text, unless its name says that it is
// HTML.

#include <optional>

#include "base/text.hpp"

namespace feedbench {

std::string escape(std::string_view text);
std::string element(std::string_view tag, std::string_view text, std::string_view css_class = {});
std::string page(std::string_view title, std::string_view body_html);
std::string card(std::string_view heading, std::string_view body_html, bool wide = false);
/// The first row is the heading.
std::string table(const std::vector<Strings>& rows_html);
std::string text_table(std::vector<Strings> rows);
/// A figure with a bar beside it, which is full at a `share` of 1.
std::string bar(std::string_view text, double share);

struct Line {
  std::string label;
  std::vector<std::pair<double, double>> points;
};

struct Chart {
  std::string x_label;
  std::string y_label;
  std::vector<Line> lines;
  std::optional<double> target;
  bool percent = false;  ///< The axis then ends at 100, and starts near the lowest value.
};

std::string svg(const Chart& chart);

}  // namespace feedbench
