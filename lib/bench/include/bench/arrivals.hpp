#pragma once

#include "base/random.hpp"

namespace feedbench {

/// The times at which requests arrive that do not wait for each other's answers. One thread uses it at a
/// time.
class Arrivals {
 public:
  enum class Process : uint8_t {
    kPoisson,  ///< Each arrives independently of the others.
    kEven,     ///< All gaps are equal.
  };

  /// `rate` is the mean number a second, and above 0. Equal seeds give equal times.
  Arrivals(Process process, double rate, uint64_t seed) : process_(process), rate_(rate), random_(seed) {}

  /// The seconds from the first arrival to the next one. The first call gives 0.
  double next();

 private:
  Process process_;
  double rate_;
  Random random_;
  double next_seconds_ = 0;
};

}  // namespace feedbench
