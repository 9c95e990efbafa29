// CRC-32 with almost no multiplies, whose rate is what limits ISA-L. x86 has no instruction for this CRC.
//
// A CRC is the remainder of the data, taken as a polynomial, by a fixed one, P. So the data may first be
// divided by any multiple of P. One multiple has only five terms:
//
//     x^300 + x^155 + x^117 + x^89 + 1
//
// Squaring it doubles each exponent and leaves a multiple of P, so x may stand for a whole vector in place of
// one bit. Long division then takes four exclusive ors a vector: each vector of the quotient is that of the
// data, plus those of the quotient that are 145, 183, 211 and 300 places back. A ring keeps the last 300.
// What remains is 300 vectors with the same CRC as all the data, and ISA-L takes those.

#ifdef __x86_64__

#include <algorithm>
#include <array>

#include "crc_methods.hpp"

namespace feedbench {
namespace {

/// The CRC for vectors of `kWidth` bytes. Its code takes the instructions of the function that it is part of.
template <size_t kWidth>
class SparseCrc {
 public:
  [[gnu::always_inline]] static uint32_t extend(uint32_t crc, Bytes bytes) {
    // A load that spans two cache lines costs twice as much.
    const size_t unaligned = -reinterpret_cast<uintptr_t>(bytes.data()) % kWidth;
    crc = library_crc32(crc, bytes.substr(0, unaligned));
    bytes.remove_prefix(unaligned);
    const size_t vectors = bytes.size() / kWidth;

    // The first turn begins so far into the ring that the last one is whole.
    const size_t first = (kDegree - (vectors % kDegree)) % kDegree;
    SparseCrc division(bytes);
    division.ring_[first].words[0] = ~crc;
    division.divide_from(first);
    for (size_t done = kDegree - first; done + kDegree < vectors; done += kDegree) division.divide_from(0);
    division.leave_remainder();

    constexpr uint32_t kOfRemainderZero = ~uint32_t{0};
    crc = library_crc32(kOfRemainderZero, {reinterpret_cast<const char*>(&division.ring_), sizeof ring_});
    return library_crc32(crc, bytes.substr(vectors * kWidth));
  }

  /// `extend` needs at least two turns of the ring, and beats ISA-L from about this length.
  static constexpr size_t kLeastBytes = 5 * 300 * kWidth;

 private:
  static constexpr size_t kDegree = 300;
  /// The exponents of the middle terms. In the ring, these many places on is 145, 183 and 211 places back.
  static constexpr size_t kHigh = 155;
  static constexpr size_t kMiddle = 117;
  static constexpr size_t kLow = 89;

  struct alignas(kWidth) [[gnu::may_alias]] Vector {
    uint32_t words [[gnu::vector_size(kWidth)]];
  };

  explicit SparseCrc(Bytes data) : data_(reinterpret_cast<const Vector*>(data.data())) {}

  /// Adds the next vectors of the data to the places from `begin` up to `end`, and to each place the ring's
  /// vectors that are `kSteps` places on from it.
  template <size_t... kSteps>
  [[gnu::always_inline]] void add(size_t begin, size_t end) {
#pragma GCC unroll 4
    for (size_t place = begin; place < end; ++place) {
      ring_[place].words ^= (data_->words ^ ... ^ ring_[place + kSteps].words);
      ++data_;
    }
  }

  /// One turn of the division. It is cut wherever a term passes the ring's end, and goes on at its start.
  [[gnu::always_inline]] void divide_from(size_t first) {
    add<kHigh, kMiddle, kLow>(first, kDegree - kHigh);
    add<kHigh - kDegree, kMiddle, kLow>(std::max(first, kDegree - kHigh), kDegree - kMiddle);
    add<kHigh - kDegree, kMiddle - kDegree, kLow>(std::max(first, kDegree - kMiddle), kDegree - kLow);
    add<kHigh - kDegree, kMiddle - kDegree, kLow - kDegree>(std::max(first, kDegree - kLow), kDegree);
  }

  /// The last turn. What it writes is remainder and no quotient, so a term ends at the ring's end.
  [[gnu::always_inline]] void leave_remainder() {
    add<kHigh, kMiddle, kLow>(0, kDegree - kHigh);
    add<kMiddle, kLow>(kDegree - kHigh, kDegree - kMiddle);
    add<kLow>(kDegree - kMiddle, kDegree - kLow);
    add<>(kDegree - kLow, kDegree);
  }

  const Vector* data_;  ///< The next vector.
  std::array<Vector, kDegree> ring_{};
};

}  // namespace

[[gnu::target("avx2")]] uint32_t crc32_avx2(uint32_t crc, Bytes bytes) {
  return bytes.size() < SparseCrc<32>::kLeastBytes ? library_crc32(crc, bytes)
                                                   : SparseCrc<32>::extend(crc, bytes);
}

[[gnu::target("avx512f")]] uint32_t crc32_avx512(uint32_t crc, Bytes bytes) {
  return bytes.size() < SparseCrc<64>::kLeastBytes ? library_crc32(crc, bytes)
                                                   : SparseCrc<64>::extend(crc, bytes);
}

}  // namespace feedbench

#endif
