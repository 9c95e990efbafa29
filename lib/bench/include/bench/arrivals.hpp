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

  /// `rate` is the mean number a second, and above 0. Each period of about `seconds` has exactly that rate,
  /// so that chance gives a run of that length no lighter load than it states. Equal seeds give equal times.
  Arrivals(Process process, double rate, double seconds, uint64_t seed);

  /// The seconds from the first arrival to the next one. The first call gives 0.
  double next();

 private:
  Process process_;
  double rate_;
  uint64_t per_period_;
  Random random_;
  uint64_t arrived_ = 0;
  double last_seconds_ = 0;
};

}  // namespace feedbench
