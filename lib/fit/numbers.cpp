#include "numbers.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numeric>

namespace feedbench::fit {
namespace {

/// The value of sorted values at a percent, where each stands in the middle of its equal share.
double value_at_percent(const Numbers& sorted, double percent) {
  const auto last = static_cast<double>(sorted.size() - 1);
  const double place = std::clamp((percent / 100 * (last + 1)) - 0.5, 0.0, last);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

/// The area between the values and a straight line from one percent to another.
double error_between(const Numbers& sorted, double low, double high) {
  constexpr int kPoints = 16;
  double error = 0;
  for (int point = 1; point < kPoints; ++point) {
    const double way = static_cast<double>(point) / kPoints;
    const double on_line = std::lerp(value_at_percent(sorted, low), value_at_percent(sorted, high), way);
    error += std::abs(on_line - value_at_percent(sorted, std::lerp(low, high, way)));
  }
  return error * (high - low) / kPoints;
}

}  // namespace

double sum_of(const Numbers& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

double mean_of(const Numbers& values) { return ratio(sum_of(values), static_cast<double>(values.size())); }

double spread_of(const Numbers& values) {
  const double mean = mean_of(values);
  const Numbers squares = numbers_of(values, [&](double value) { return (value - mean) * (value - mean); });
  return ratio(std::sqrt(mean_of(squares)), mean);
}

double quantile_of(Numbers values, double share) {
  if (values.empty()) return 0;
  const auto place =
      std::min(static_cast<size_t>(share * static_cast<double>(values.size())), values.size() - 1);
  std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(place));
  return values[place];
}

Mode mode_of(Numbers values) {
  std::ranges::sort(values);
  Mode mode;
  for (auto first = values.begin(); first != values.end();) {
    const auto end = std::upper_bound(first, values.end(), *first);
    const double share = static_cast<double>(end - first) / static_cast<double>(values.size());
    if (share >= mode.share) mode = {.value = *first, .share = share};
    first = end;
  }
  return mode;
}

double with_digits(double value, int digits) {
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

uint64_t count_near(double value, double most) {
  return static_cast<uint64_t>(std::clamp(std::round(value), 1.0, std::max(most, 1.0)));
}

Quantiles table_of(Numbers values, double most) {
  constexpr size_t kMostRows = 20;
  constexpr double kCloseEnough = 0.1;  // In percent of the sum of the values, for each pair of rows.
  std::ranges::sort(values);
  const double mean = mean_of(values);
  // Rows are added where a straight line fits worst.
  Numbers percents{0, 100};
  while (percents.size() < kMostRows) {
    Numbers errors;
    for (size_t row = 1; row < percents.size(); ++row)
      errors.push_back(error_between(values, percents[row - 1], percents[row]));
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    const double middle = std::round(50 * (percents[worst] + percents[worst + 1])) / 100;
    if (errors[worst] <= kCloseEnough * mean || middle <= percents[worst] || middle >= percents[worst + 1])
      break;
    percents.insert(percents.begin() + worst + 1, middle);
  }
  SizeDistribution drawn;
  for (const double percent : percents) drawn.table.emplace_back(percent, value_at_percent(values, percent));
  const double correction = ratio(mean, drawn.expected());
  for (auto& row : drawn.table) row.second = static_cast<double>(count_near(row.second * correction, most));
  return drawn.table;
}

double estimate_population(double distinct, double draws) {
  constexpr double kLeastRepeats = 0.05;
  if (distinct < 1 || distinct > (1 - kLeastRepeats) * draws) return 0;
  // n draws from a population P are expected to meet P (1 - e^(-n/P)) of it.
  double population = distinct;
  for (int round = 0; round < 200; ++round) population = distinct / -std::expm1(-draws / population);
  return population;
}

uint64_t overlap_of(const std::vector<Span>& spans, double share_of_time) {
  std::vector<std::pair<uint64_t, int>> changes;
  for (const Span& span : spans) {
    if (span.end <= span.start) continue;
    changes.emplace_back(span.start, 1);
    changes.emplace_back(span.end, -1);
  }
  std::ranges::sort(changes);
  std::map<int64_t, double, std::greater<>> time_by_overlap;
  double all_time = 0;
  int64_t overlap = 0;
  for (size_t change = 0; change + 1 < changes.size(); ++change) {
    overlap += changes[change].second;
    if (overlap == 0) continue;
    const auto time = static_cast<double>(changes[change + 1].first - changes[change].first);
    time_by_overlap[overlap] += time;
    all_time += time;
  }
  double time_so_far = 0;
  for (const auto& [count, time] : time_by_overlap) {
    time_so_far += time;
    if (time_so_far >= share_of_time * all_time) return count;
  }
  return 0;
}

}  // namespace feedbench::fit
