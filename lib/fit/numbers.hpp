#pragma once

// The statistics that fitting needs. Each gives 0 for no values.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "formats/size_distribution.hpp"

namespace feedbench::fit {

using Numbers = std::vector<double>;

constexpr double kNanosecondsPerSecond = 1e9;

/// What `get`, a function or a member, gives for each item.
Numbers numbers_of(const auto& items, const auto& get) {
  Numbers numbers;
  for (const auto& item : items) numbers.push_back(static_cast<double>(std::invoke(get, item)));
  return numbers;
}

double sum_of(const Numbers& values);
double mean_of(const Numbers& values);
/// The standard deviation over the mean.
double spread_of(const Numbers& values);
/// The value that this share of them lie below.
double quantile_of(Numbers values, double share);
inline double median_of(Numbers values) { return quantile_of(std::move(values), 0.5); }

/// The commonest value, and the share of all values that equal it.
struct Mode {
  double value = 0;
  double share = 0;
};
Mode mode_of(Numbers values);

/// `part / whole`, or 0 where `whole` is not above 0.
inline double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
/// Rounded to so many significant digits.
double with_digits(double value, int digits);
/// Rounded to a whole number from 1 to `most`.
uint64_t count_near(double value, double most = 1e10);

/// A short table of whole numbers from 1 to `most` that has the values' shape and mean. There must be a
/// value.
Quantiles table_of(Numbers values, double most);

/// How many things there are, where `draws` at random have met `distinct` of them. 0 if too few have repeated
/// to tell.
double estimate_population(double distinct, double draws);

/// A time in which something was under way.
struct Span {
  uint64_t start = 0;
  uint64_t end = 0;
};
/// How many spans overlap for at least this share of the time in which any is under way.
uint64_t overlap_of(const std::vector<Span>& spans, double share_of_time);

}  // namespace feedbench::fit
