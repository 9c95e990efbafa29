#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "html.hpp"

namespace feedbench {
namespace {

constexpr double kLeft = 56;
constexpr double kRight = 448;
constexpr double kTop = 24;
constexpr double kBottom = 186;
constexpr size_t kMostPoints = 300;
constexpr std::array kColours{"#2f6fd0", "#e08a1e", "#1f9d73", "#b857b0", "#7d8896", "#d1493f"};

/// A range that ends on round numbers.
struct Axis {
  Axis(double least, double most, double smallest_step) {
    const double rough = std::max((most - least) / 5, smallest_step);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    low = std::floor(least / step) * step;
    ticks = static_cast<int>(std::clamp(std::ceil((most - low) / step), 1.0, 10.0));
  }

  [[nodiscard]] double tick(int index) const { return low + (step * index); }
  [[nodiscard]] double place(double value, double from, double to) const {
    return from + ((to - from) * (value - low) / (step * ticks));
  }

  double low;
  double step;
  int ticks;
};

/// Means of neighbours, so that a long run gives no larger a page.
std::vector<std::pair<double, double>> thinned(const std::vector<std::pair<double, double>>& points) {
  const size_t width = (points.size() / kMostPoints) + 1;
  std::vector<std::pair<double, double>> out((points.size() + width - 1) / width);
  for (size_t i = 0; i < points.size(); ++i) {
    const auto share = static_cast<double>(std::min(width, points.size() - (i / width * width)));
    out[i / width].first += points[i].first / share;
    out[i / width].second += points[i].second / share;
  }
  return out;
}

}  // namespace

std::string svg(const Chart& chart) {
  std::vector<double> xs;
  std::vector<double> ys{chart.target.value_or(chart.percent ? 100 : 0), chart.percent ? 100.0 : 0.0};
  for (const Line& line : chart.lines) {
    for (const auto& [x, y] : line.points) {
      xs.push_back(x);
      ys.push_back(y);
    }
  }
  if (xs.empty()) return {};
  const Axis x(std::ranges::min(xs), std::ranges::max(xs), 1);
  const Axis y(chart.percent ? std::max(std::ranges::min(ys) - 2, 0.0) : 0, std::ranges::max(ys), 1e-3);
  const auto across = [&](double value) { return x.place(value, kLeft, kRight); };
  const auto up = [&](double value) { return y.place(value, kBottom, kTop); };
  const auto text = [](double left, double top, const char* anchor, const std::string& words) {
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", left, top, anchor,
                       escape(words));
  };
  const auto rule = [&](double value, const char* style) {
    return fmt::format(R"(<path d="M{} {:.1f}H{}" style="{}"/>)", kLeft, up(value), kRight, style);
  };

  std::string out = fmt::format(R"(<svg viewBox="0 0 470 226" role="img" aria-label="{} by {}">)",
                                escape(chart.y_label), escape(chart.x_label));
  out += text(0, 12, "start", chart.y_label) + text((kLeft + kRight) / 2, 222, "middle", chart.x_label);
  for (int i = 0; i <= y.ticks; ++i)
    out += rule(y.tick(i), "stroke:var(--rule)") +
           text(kLeft - 8, up(y.tick(i)) + 4, "end", fmt::format("{:g}", y.tick(i)));
  for (int i = 0; i <= x.ticks; ++i)
    out += text(across(x.tick(i)), kBottom + 18, "middle", fmt::format("{:g}", x.tick(i)));
  if (chart.target)
    out += rule(*chart.target, "stroke:var(--bad);stroke-dasharray:5 4") +
           text(kRight, up(*chart.target) - 5, "end", "target");
  std::string legend;
  for (size_t i = 0; i < std::min(chart.lines.size(), kColours.size()); ++i) {
    const auto points = thinned(chart.lines[i].points);
    std::string path;
    for (const auto& [px, py] : points) {
      path += fmt::format("{:.1f},{:.1f} ", across(px), up(py));
      if (points.size() <= 24)
        out += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)", across(px), up(py),
                           kColours[i]);
    }
    out += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.6"/>)", path,
                       kColours[i]);
    legend += fmt::format(R"(<span class="key"><span style="color:{}">●</span>&nbsp;{}</span> )", kColours[i],
                          escape(chart.lines[i].label));
  }
  if (chart.lines.size() > kColours.size())
    legend +=
        element("span", fmt::format("and {} more, not drawn", chart.lines.size() - kColours.size()), "key");
  return out + "</svg>" + (chart.lines.size() > 1 ? "<p>" + legend + "</p>" : "");
}

}  // namespace feedbench
