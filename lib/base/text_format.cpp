// Lists, sizes, times and tables as people read them.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"

namespace feedbench {
namespace {

/// The terminal columns that `text` takes. fmt has no public function for this, but it pads by that measure.
/// No text takes more columns than bytes, so the padding up to its number of bytes is the difference.
size_t display_width(std::string_view text) {
  const size_t padded_bytes = fmt::formatted_size("{:<{}}", text, text.size());
  const size_t padding = padded_bytes - text.size();
  return text.size() - padding;
}

}  // namespace

std::string printable(std::string text) {
  const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\n' && c != '\t'; };
  std::ranges::replace_if(text, is_control, '?');
  return text;
}

std::string listed(const Strings& items, std::string_view conjunction) {
  if (items.size() < 2) return join(items, "");
  return fmt::format("{} {} {}", fmt::join(items.begin(), items.end() - 1, ", "), conjunction, items.back());
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  constexpr double kUnitRatio = 1024;
  double amount = bytes;
  size_t unit = 0;
  while (amount >= kUnitRatio && unit + 1 < kUnits.size()) {
    amount /= kUnitRatio;
    ++unit;
  }
  if (unit == 0) return fmt::format("{:.0f} {}", amount, kUnits[unit]);
  const int decimals = amount < 10 ? 2 : 1;
  return fmt::format("{:.{}f} {}", amount, decimals, kUnits[unit]);
}

std::string format_duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.0f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.1f} ms", seconds * 1e3);
  if (seconds < 60) return fmt::format("{:.1f} s", seconds);
  const auto whole_seconds = std::llround(seconds);
  const auto whole_minutes = whole_seconds / 60;
  if (whole_minutes < 60) return fmt::format("{} min {} s", whole_minutes, whole_seconds % 60);
  return fmt::format("{} h {} min", whole_minutes / 60, whole_minutes % 60);
}

std::string plural(std::string_view noun) {
  const size_t end = std::min(noun.find(" per "), noun.size());
  const std::string_view word = noun.substr(0, end);
  if (word.ends_with("ry")) return fmt::format("{}ies{}", word.substr(0, end - 1), noun.substr(end));
  return fmt::format("{}s{}", word, noun.substr(end));
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}", count, count == 1 ? std::string(noun) : plural(noun));
}

std::string format_table(const std::vector<Strings>& rows) {
  constexpr size_t kColumnGap = 2;
  std::vector<size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], display_width(row[column]));
  }
  std::string table;
  for (const Strings& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column)
      table += fmt::format("{:<{}}", row[column], widths[column] + kColumnGap);
    // The last cell is not padded, so that no line ends in blanks.
    if (!row.empty()) table += row.back();
    table += '\n';
  }
  return table;
}

}  // namespace feedbench
