#include "bench/arrivals.hpp"

#include <cmath>

namespace feedbench {

double Arrivals::next() {
  const double seconds = next_seconds_;
  // The gaps of a Poisson process are exponential. The standard library's draws differ between compilers.
  const double mean_gaps = process_ == Process::kEven ? 1 : -std::log(unit_fraction(random_()));
  next_seconds_ += mean_gaps / rate_;
  return seconds;
}

}  // namespace feedbench
