// Line charts as inline SVG.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/html.hpp"

namespace feedbench::html {
namespace {

// Positions in SVG units, from the top left corner of the picture.
constexpr int kWidth = 470;
constexpr int kHeight = 226;
constexpr double kPlotLeft = 56;
constexpr double kPlotRight = 448;
constexpr double kPlotTop = 24;
constexpr double kPlotBottom = 186;
constexpr double kYLabelBaseline = 12;
constexpr double kXLabelBaseline = 222;
constexpr double kXTickBaseline = kPlotBottom + 18;
constexpr double kYTickRight = kPlotLeft - 8;
constexpr double kYTickDrop = 4;        ///< Centres a tick's number on its grid line.
constexpr double kTargetLabelRise = 5;  ///< Lifts the word "target" off its line.

/// A longer line is averaged down, so that a long run does not make a larger page.
constexpr size_t kMostPoints = 300;
/// A line with more points than this gets no dots, which would run together.
constexpr size_t kMostDots = 24;
constexpr std::array kColours{"#2f6fd0", "#e08a1e", "#1f9d73", "#b857b0", "#7d8896", "#d1493f"};

/// The least number that is not below `step` and is 1, 2 or 5 times a power of ten.
double round_step_up(double step) {
  const double power = std::pow(10, std::floor(std::log10(step)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (step <= factor * power) return factor * power;
  }
  return 10 * power;
}

/// A range of values that is divided into equal steps at round numbers.
struct Axis {
  Axis(double least, double most, double smallest_step) {
    constexpr double kWantedSteps = 5;
    constexpr double kMostSteps = 10;
    step = round_step_up(std::max((most - least) / kWantedSteps, smallest_step));
    low = std::floor(least / step) * step;
    steps = static_cast<int>(std::clamp(std::ceil((most - low) / step), 1.0, kMostSteps));
  }

  /// The value at a tick, from 0 up to and including `steps`.
  [[nodiscard]] double tick(int index) const { return low + (step * index); }
  /// The position of `value` when the axis is drawn between the positions `from` and `to`.
  [[nodiscard]] double position(double value, double from, double to) const {
    return from + ((to - from) * (value - low) / (step * steps));
  }

  double low;
  double step;
  int steps;
};

/// Turns a chart's values into positions in the picture.
struct Plot {
  [[nodiscard]] double left_of(double value) const { return x.position(value, kPlotLeft, kPlotRight); }
  [[nodiscard]] double top_of(double value) const { return y.position(value, kPlotBottom, kPlotTop); }

  Axis x;
  Axis y;
};

/// Axes that take in all points and the target. Nothing for a chart without points.
std::optional<Plot> fit_axes(const Chart& chart) {
  constexpr double kSmallestXStep = 1;  // The x values are counts.
  constexpr double kSmallestYStep = 1e-3;
  constexpr double kPercentMargin = 2;  // Percentage points below the lowest value.
  const double always_shown = chart.percent ? 100 : 0;
  std::vector<double> xs;
  std::vector<double> ys{chart.target.value_or(always_shown), always_shown};
  for (const Line& line : chart.lines) {
    for (const Point& point : line.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  if (xs.empty()) return std::nullopt;
  const double least_y = chart.percent ? std::max(std::ranges::min(ys) - kPercentMargin, 0.0) : 0;
  return Plot{.x = Axis(std::ranges::min(xs), std::ranges::max(xs), kSmallestXStep),
              .y = Axis(least_y, std::ranges::max(ys), kSmallestYStep)};
}

/// Replaces each group of neighbouring points with its mean, which leaves at most `kMostPoints`.
std::vector<Point> downsample(const std::vector<Point>& points) {
  const size_t group_size = (points.size() / kMostPoints) + 1;
  std::vector<Point> means;
  for (size_t begin = 0; begin < points.size(); begin += group_size) {
    const size_t end = std::min(begin + group_size, points.size());
    const auto count = static_cast<double>(end - begin);
    Point mean;
    for (size_t i = begin; i < end; ++i) {
      mean.x += points[i].x / count;
      mean.y += points[i].y / count;
    }
    means.push_back(mean);
  }
  return means;
}

std::string draw_text(double left, double baseline, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", left, baseline, anchor,
                     escape(text));
}

std::string draw_horizontal_line(double top, const char* style) {
  return fmt::format(R"(<path d="M{} {:.1f}H{}" style="{}"/>)", kPlotLeft, top, kPlotRight, style);
}

std::string x_tick_text(const Chart& chart, double value) {
  if (chart.x_names.empty()) return fmt::format("{:g}", value);
  const auto index = static_cast<size_t>(std::lround(value));
  return index < chart.x_names.size() ? chart.x_names[index] : "";
}

std::string draw_axes(const Chart& chart, const Plot& plot) {
  std::string out = draw_text(0, kYLabelBaseline, "start", chart.y_label);
  out += draw_text((kPlotLeft + kPlotRight) / 2, kXLabelBaseline, "middle", chart.x_label);
  for (int i = 0; i <= plot.y.steps; ++i) {
    const double value = plot.y.tick(i);
    const double top = plot.top_of(value);
    out += draw_horizontal_line(top, "stroke:var(--rule)");
    out += draw_text(kYTickRight, top + kYTickDrop, "end", fmt::format("{:g}", value));
  }
  for (int i = 0; i <= plot.x.steps; ++i) {
    const double value = plot.x.tick(i);
    out += draw_text(plot.left_of(value), kXTickBaseline, "middle", x_tick_text(chart, value));
  }
  return out;
}

std::string draw_target(double target, const Plot& plot) {
  const double top = plot.top_of(target);
  return draw_horizontal_line(top, "stroke:var(--bad);stroke-dasharray:5 4") +
         draw_text(kPlotRight, top - kTargetLabelRise, "end", "target");
}

/// The labels of neighbouring marks stand at different heights, on the side that has more room.
std::string draw_marks(const std::vector<Mark>& marks, const Plot& plot) {
  constexpr size_t kHeights = 5;
  constexpr double kLineHeight = 14;
  constexpr double kGap = 5;
  std::string out;
  for (size_t i = 0; i < marks.size(); ++i) {
    const double left = plot.left_of(marks[i].x);
    const double baseline = kPlotBottom - kGap - (kLineHeight * static_cast<double>(i % kHeights));
    const bool is_on_the_right = left > (kPlotLeft + kPlotRight) / 2;
    out += fmt::format(R"svg(<path d="M{:.1f} {}V{}" style="stroke:var(--bad);stroke-dasharray:5 4"/>)svg",
                       left, kPlotTop, kPlotBottom);
    out += is_on_the_right ? draw_text(left - kGap, baseline, "end", marks[i].label)
                           : draw_text(left + kGap, baseline, "start", marks[i].label);
  }
  return out;
}

std::string draw_line(const Line& line, const char* colour, const Plot& plot) {
  const std::vector<Point> points = downsample(line.points);
  std::string dots;
  std::string path;
  for (const Point& point : points) {
    const double left = plot.left_of(point.x);
    const double top = plot.top_of(point.y);
    path += fmt::format("{:.1f},{:.1f} ", left, top);
    if (points.size() <= kMostDots)
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)", left, top, colour);
  }
  return dots +
         fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.6"/>)", path, colour);
}

/// The legend of a chart of which the first `drawn` lines are drawn.
std::string legend(const std::vector<Line>& lines, size_t drawn) {
  std::string keys;
  for (size_t i = 0; i < drawn; ++i) {
    keys += fmt::format(R"(<span class="key"><span style="color:{}">●</span>&nbsp;{}</span> )", kColours[i],
                        escape(lines[i].label));
  }
  if (lines.size() > drawn)
    keys += element("span", fmt::format("and {} more, not drawn", lines.size() - drawn), "key");
  return "<p>" + keys + "</p>";
}

}  // namespace

std::string svg(const Chart& chart) {
  const std::optional<Plot> plot = fit_axes(chart);
  if (!plot) return {};
  std::string out = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} by {}">)", kWidth,
                                kHeight, escape(chart.y_label), escape(chart.x_label));
  out += draw_axes(chart, *plot);
  if (chart.target) out += draw_target(*chart.target, *plot);
  out += draw_marks(chart.marks, *plot);
  const size_t drawn = std::min(chart.lines.size(), kColours.size());
  for (size_t i = 0; i < drawn; ++i) out += draw_line(chart.lines[i], kColours[i], *plot);
  out += "</svg>";
  if (chart.lines.size() > 1) out += legend(chart.lines, drawn);
  return out;
}

}  // namespace feedbench::html
