#pragma once

#include <cstdint>
#include <limits>

namespace feedbench {

/// Spreads every bit of `x` over the result (the SplitMix64 finalizer).
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

/// An independent seed for each `label` under one `seed`.
constexpr uint64_t derive_seed(uint64_t seed, uint64_t label) {
  return mix(mix(seed) + ((label + 1) * 0x9e3779b97f4a7c15U));
}

/// A seed that differs at every call.
uint64_t fresh_seed();

/// A small generator for the standard distributions, cheap enough to make one for a single draw.
class Random {
 public:
  using result_type = uint64_t;
  explicit Random(uint64_t seed) : seed_(seed) {}
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return std::numeric_limits<uint64_t>::max(); }
  uint64_t operator()() { return derive_seed(seed_, draws_++); }

 private:
  uint64_t seed_;
  uint64_t draws_ = 0;
};

/// A shuffle of 0 … size-1 that is computed on demand, so it takes no memory however large it is.
class Permutation {
 public:
  Permutation(uint64_t size, uint64_t key);
  uint64_t operator()(uint64_t position) const;

 private:
  uint64_t size_;
  uint64_t key_;
  unsigned half_bits_;
};

}  // namespace feedbench
