#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace feedbench {

/// Spreads every bit of `x` over the result (the SplitMix64 finalizer).
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

/// An independent seed for each `label` under one `seed`.
constexpr uint64_t derive_seed(uint64_t seed, uint64_t label) {
  constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15U;  // SplitMix64's step: 2^64 over the golden ratio.
  return mix(mix(seed) + ((label + 1) * kGoldenGamma));
}

/// A seed that depends only on a text, and is the same on every host.
constexpr uint64_t seed_of_text(std::string_view text) {
  uint64_t seed = 0;
  for (const char byte : text) seed = derive_seed(seed, static_cast<unsigned char>(byte));
  return seed;
}

/// Turns 64 random bits into a number above 0 and below 1.
constexpr double unit_fraction(uint64_t bits) { return (static_cast<double>(bits >> 12U) + 0.5) / 0x1p52; }

/// Turns the higher half of 64 random bits into a number below `size`, without a division.
constexpr uint32_t number_below(uint32_t size, uint64_t bits) {
  return static_cast<uint32_t>(((bits >> 32U) * size) >> 32U);
}

/// A seed from the system's source of entropy, which differs at every call.
uint64_t fresh_seed();

/// A small generator for the standard distributions, cheap enough to make one for a single draw.
/// One thread at a time may use it.
class Random {
 public:
  using result_type = uint64_t;
  /// Equal seeds give equal sequences.
  explicit Random(uint64_t seed) : seed_(seed) {}
  /// The least number that can be drawn.
  static constexpr uint64_t min() { return 0; }
  /// The greatest number that can be drawn.
  static constexpr uint64_t max() { return std::numeric_limits<uint64_t>::max(); }
  /// Draws the next number.
  uint64_t operator()() {
    const uint64_t number = derive_seed(seed_, draws_);
    ++draws_;
    return number;
  }

 private:
  uint64_t seed_;
  uint64_t draws_ = 0;
};

/// A shuffle of 0 … size-1 that is computed on demand, so it takes no memory however large it is.
/// It never changes, so threads may share it.
class Permutation {
 public:
  /// Equal sizes and keys give the same order on every host.
  Permutation(uint64_t size, uint64_t key);
  /// The number at `position` of the shuffled order. `position` must be below the size.
  uint64_t operator()(uint64_t position) const;

 private:
  uint64_t size_;
  uint64_t key_;
  unsigned half_bits_;  ///< The width of each half of a number in the Feistel network.
};

}  // namespace feedbench
