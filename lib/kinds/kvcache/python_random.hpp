#pragma once

#include <cstdint>
#include <random>

namespace feedbench::kvcache {

/// The numbers that Python's module `random` draws after `random.seed(seed)`. MLPerf's users are drawn with
/// it, and they decide the load. One thread uses it at a time.
class PythonRandom {
 public:
  explicit PythonRandom(uint32_t seed);

  /// `random()`: at least 0, and below 1.
  double fraction();
  /// `uniform(low, high)`
  double uniform(double low, double high) { return low + ((high - low) * fraction()); }
  /// `randint(low, high)`, which may give either bound. There must be fewer than 2^31 values.
  uint32_t integer(uint32_t low, uint32_t high);

 private:
  std::mt19937 twister_;
};

}  // namespace feedbench::kvcache
