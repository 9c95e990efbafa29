#include "python_random.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace feedbench::kvcache {
namespace {

constexpr unsigned kWordBits = 32;

/// A seed sequence with the state of Matsumoto and Nishimura's `init_by_array`, for an array of one word. The
/// standard library seeds the Mersenne Twister in other ways.
struct ArraySeed {
  using result_type = uint32_t;
  uint32_t key = 0;

  void generate(auto* first, auto* /*last*/) const {
    constexpr uint32_t kWords = std::mt19937::state_size;
    std::array<uint32_t, kWords> state{19650218};
    const auto folded = [&](uint32_t index) { return state[index] ^ (state[index] >> 30U); };
    for (uint32_t index = 1; index < kWords; ++index) state[index] = (1812433253 * folded(index - 1)) + index;

    uint32_t index = 1;
    const auto advance = [&] {
      ++index;
      if (index < kWords) return;
      state.front() = state.back();
      index = 1;
    };
    for (uint32_t step = 0; step < kWords; ++step) {
      state[index] = (state[index] ^ (folded(index - 1) * 1664525)) + key;
      advance();
    }
    for (uint32_t step = 1; step < kWords; ++step) {
      state[index] = (state[index] ^ (folded(index - 1) * 1566083941)) - index;
      advance();
    }
    state.front() = 1U << (kWordBits - 1);
    std::ranges::copy(state, first);
  }
};

}  // namespace

PythonRandom::PythonRandom(uint32_t seed) {
  ArraySeed sequence{.key = seed};
  twister_.seed(sequence);
}

double PythonRandom::fraction() {
  // A double has 53 bits: 27 from one word, and 26 from the next.
  const auto high = static_cast<double>(twister_() >> 5U);
  const auto low = static_cast<double>(twister_() >> 6U);
  return ((high * 0x1p26) + low) / 0x1p53;
}

uint32_t PythonRandom::integer(uint32_t low, uint32_t high) {
  const uint32_t values = high - low + 1;
  const unsigned unused_bits = kWordBits - std::bit_width(values);
  for (;;) {
    const auto drawn = static_cast<uint32_t>(twister_() >> unused_bits);
    if (drawn < values) return low + drawn;
  }
}

}  // namespace feedbench::kvcache
