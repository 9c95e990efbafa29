#pragma once

// Building blocks for HTML pages that need no network and no script. Every function returns HTML. Every
// argument is plain text and is escaped, except for tags, classes and arguments whose name ends in "_html".

#include <optional>

#include "base/text.hpp"

namespace feedbench::html {

/// Words from the footer of every page, by which a file is known to be feedbench's.
constexpr std::string_view kSignature = "Made by feedbench";

/// Replaces the characters that HTML gives a meaning with numeric character references.
std::string escape(std::string_view text);

/// `text` inside one element, such as <p class="soft">text</p>.
std::string element(std::string_view tag, std::string_view text, std::string_view css_class = {});

/// A paragraph for each text.
std::string paragraphs(const Strings& texts, std::string_view css_class = {});

/// For each distinct text, a paragraph that begins with "Warning: " in red.
std::string warnings(const Strings& texts);

/// The box with which a page begins. Its paragraphs may have the classes "name" and "lead".
std::string answer(std::string_view body_html);

/// A command line, which a reader can copy.
std::string command(std::string_view line);

/// A whole document, with the style sheet, a heading, and a footer that names this version. If the body
/// speaks of AU, its `answer` ends by saying what that is.
std::string page(std::string_view title, std::string_view body_html);

enum class CardWidth : uint8_t { kOneColumn, kWholeRow };

/// A box with a heading, for a page's grid. Empty if the body is empty.
std::string card(std::string_view heading, std::string_view body_html,
                 CardWidth width = CardWidth::kOneColumn);

/// A table whose first row is the heading. Empty if there is no other row.
std::string table(const std::vector<Strings>& rows_html);

/// A table of plain text whose first row is the heading. Empty if there is no other row.
std::string text_table(std::vector<Strings> rows);

/// Like `table`, for a few rows that must be read whole. On a narrow screen each row becomes a block, in
/// which each cell but the first has its column's heading.
std::string stacking_table(const Strings& headings, const std::vector<Strings>& rows_html);

/// `text` on top of a horizontal bar, which is empty at a `share` of 0 and full at 1.
std::string bar(std::string_view text, double share);

/// A point of a chart, in the units of the chart's axes.
struct Point {
  double x = 0;
  double y = 0;

  auto operator<=>(const Point&) const = default;
};

/// Points that a chart joins in their order.
struct Line {
  std::string label;  ///< For the legend.
  std::vector<Point> points;
};

/// An x value that a chart marks with a dashed line.
struct Mark {
  double x = 0;
  std::string label;
};

/// A line chart.
struct Chart {
  std::string x_label;
  std::string y_label;
  std::vector<Line> lines;
  std::optional<double> target;  ///< A y value that is marked with a dashed line.
  bool percent = false;  ///< The y axis then reaches 100, and starts near the lowest value and not at 0.
  Strings x_names;       ///< If there are any, the x axis shows them in place of 0, 1, 2, …
  std::vector<Mark> marks;
};

/// Draws a chart as inline SVG, with a legend if it has several lines. Only the first six lines are drawn,
/// and a long line is averaged down to at most 300 points. Empty if the chart has no point.
std::string svg(const Chart& chart);

}  // namespace feedbench::html
