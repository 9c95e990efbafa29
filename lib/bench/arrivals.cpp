#include "bench/arrivals.hpp"

#include <algorithm>
#include <cmath>

namespace feedbench {
namespace {

/// More than any job lives to see, and few enough for an integer.
constexpr double kMostArrivalsPerPeriod = 1e15;

}  // namespace

Arrivals::Arrivals(Process process, double rate, double seconds, uint64_t seed)
    : process_(process),
      rate_(rate),
      per_period_(std::llround(std::clamp(rate * seconds, 1.0, kMostArrivalsPerPeriod))),
      random_(seed) {}

double Arrivals::next() {
  const uint64_t left_in_period = per_period_ - (arrived_ % per_period_);
  if (process_ == Process::kEven || left_in_period == per_period_) {
    last_seconds_ = static_cast<double>(arrived_) / rate_;
  } else {
    // Given their number, the arrivals of a Poisson process lie uniformly at random. This is the earliest of
    // those that are left.
    const double period_end = static_cast<double>(arrived_ + left_in_period) / rate_;
    const double share =
        -std::expm1(std::log(unit_fraction(random_())) / static_cast<double>(left_in_period));
    last_seconds_ += share * (period_end - last_seconds_);
  }
  ++arrived_;
  return last_seconds_;
}

}  // namespace feedbench
