// CRC-32C on two units of the CPU at once: the vector unit's carry-less multiply, and the `crc32`
// instruction. ISA-L uses only one of them.
//
// A CRC is the remainder of the data, taken as a polynomial, by a fixed one, P. So a part of the data can be
// carried n bits onward by multiplying it by x^n mod P, and added there with an exclusive or. A block has
// these parts, which one loop works through side by side:
//
//     | the vectors' part | stream 0 | stream 1 | ... |
//
// Each round of the loop folds the vectors onto the next bytes of their part, and takes the next 64 bytes of
// each stream into that stream's own remainder. At the end each remainder is carried onto the next.
//
// As in the instruction, a remainder has the coefficient of x^0 in its highest bit.

#ifdef __x86_64__

#include <immintrin.h>

#include <algorithm>
#include <array>

#include "crc_methods.hpp"

#define FEEDBENCH_CLMUL_256 gnu::target("avx2,pclmul,vpclmulqdq")
#define FEEDBENCH_CLMUL_512 gnu::target("avx512f,pclmul,vpclmulqdq")

namespace feedbench {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kStreamBytesARound = 64;
/// Below this, joining the parts of a block costs more than the loop has saved.
constexpr size_t kLeastRounds = 16;
constexpr size_t kMostRounds = 512;

/// `remainder` × x^bits mod P.
constexpr uint32_t times_power_of_x(uint32_t remainder, size_t bits) {
  constexpr uint32_t kCastagnoli = 0x82f63b78;
  for (size_t bit = 0; bit < bits; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) * kCastagnoli);
  return remainder;
}

/// The factor that carries a remainder over that many bytes. A product of two remainders stands 33 bits too
/// high once it is reduced, for which the factor makes up.
constexpr uint32_t carry_factor(size_t bytes) {
  constexpr uint32_t kOne = 0x80000000;
  return times_power_of_x(kOne, (8 * bytes) - 33);
}

/// The factor that carries a remainder over one stream of a block with that many rounds.
uint32_t stream_factor(size_t rounds) {
  static const auto factors = [] {
    std::array<uint32_t, kMostRounds> by_rounds{carry_factor(kStreamBytesARound)};
    for (size_t i = 1; i < by_rounds.size(); ++i)
      by_rounds[i] = times_power_of_x(by_rounds[i - 1], 8 * kStreamBytesARound);
    return by_rounds;
  }();
  return factors[rounds - 1];
}

/// Carries a remainder onward by a factor from above.
[[FEEDBENCH_CLMUL_256]] uint64_t carry(uint64_t remainder, uint32_t factor) {
  const __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128(remainder), _mm_cvtsi64_si128(factor), 0);
  return _mm_crc32_u64(0, _mm_cvtsi128_si64(product));
}

/// Bytes that the `crc32` instruction goes through.
struct CrcStream {
  const char* next = nullptr;
  uint64_t remainder = 0;

  [[FEEDBENCH_CLMUL_256]] void take_word() {
    remainder = _mm_crc32_u64(remainder, load<uint64_t>({next, kWordBytes}));
    next += kWordBytes;
  }
};

// A vector holds lanes of 16 bytes of the data. `fold` carries each lane `kDistance` bytes onward, and adds
// the bytes at `there`. The first half of a lane has 8 bytes further to go than the second.

/// Its counts keep both units equally busy on Zen 3, which runs one `crc32` in a cycle.
struct alignas(32) Folded256 {
  static constexpr size_t kVectors = 6;
  static constexpr size_t kStreams = 3;
  __m256i lanes;

  [[FEEDBENCH_CLMUL_256]] void start(const char* data, uint32_t remainder) {
    lanes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(data)) ^ __m256i { remainder };
  }

  template <size_t kDistance>
  [[FEEDBENCH_CLMUL_256]] void fold(const void* there) {
    constexpr int64_t kFirst = carry_factor(kDistance + 8);
    constexpr int64_t kSecond = carry_factor(kDistance);
    const __m256i factors = _mm256_set_epi64x(kSecond, kFirst, kSecond, kFirst);
    const __m256i first_halves = _mm256_clmulepi64_epi128(lanes, factors, 0x00);
    const __m256i second_halves = _mm256_clmulepi64_epi128(lanes, factors, 0x11);
    lanes = first_halves ^ second_halves ^ _mm256_loadu_si256(static_cast<const __m256i*>(there));
  }
};

/// Its counts are for Zen 5. With more streams, the loop runs out of registers.
struct alignas(64) Folded512 {
  static constexpr size_t kVectors = 6;
  static constexpr size_t kStreams = 6;
  __m512i lanes;

  [[FEEDBENCH_CLMUL_512]] void start(const char* data, uint32_t remainder) {
    lanes = _mm512_loadu_si512(data) ^ __m512i { remainder };
  }

  template <size_t kDistance>
  [[FEEDBENCH_CLMUL_512]] void fold(const void* there) {
    constexpr int64_t kFirst = carry_factor(kDistance + 8);
    constexpr int64_t kSecond = carry_factor(kDistance);
    constexpr int kExclusiveOrOfThree = 0x96;
    const __m512i factors = _mm512_set4_epi64(kSecond, kFirst, kSecond, kFirst);
    const __m512i first_halves = _mm512_clmulepi64_epi128(lanes, factors, 0x00);
    const __m512i second_halves = _mm512_clmulepi64_epi128(lanes, factors, 0x11);
    lanes = _mm512_ternarylogic_epi64(first_halves, second_halves, _mm512_loadu_si512(there),
                                      kExclusiveOrOfThree);
  }
};

/// The CRC for one width of vector.
template <class Vector>
class FusedCrc {
 public:
  [[FEEDBENCH_CLMUL_256, gnu::always_inline]] static uint32_t extend(uint32_t crc, Bytes bytes) {
    if (bytes.size() < sizeof(Vector) + block_bytes(kLeastRounds)) return library_crc32c(crc, bytes);
    // A load that spans two cache lines costs twice as much.
    const size_t unaligned = -reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(Vector);
    crc = library_crc32c(crc, bytes.substr(0, unaligned));
    bytes.remove_prefix(unaligned);
    while (bytes.size() >= block_bytes(kLeastRounds)) {
      const size_t rounds = std::min((bytes.size() - kVectorBytesARound) / kBytesARound, kMostRounds);
      crc = ~block_remainder(~crc, &bytes.front(), rounds);
      bytes.remove_prefix(block_bytes(rounds));
    }
    return library_crc32c(crc, bytes);
  }

 private:
  static constexpr size_t kVectors = Vector::kVectors;
  static constexpr size_t kStreams = Vector::kStreams;
  static_assert(kVectors <= kStreamBytesARound / kWordBytes, "a round folds one vector for each word");
  static constexpr size_t kVectorBytesARound = kVectors * sizeof(Vector);
  static constexpr size_t kBytesARound = kVectorBytesARound + (kStreams * kStreamBytesARound);

  /// The vectors are filled once before the first round.
  static constexpr size_t block_bytes(size_t rounds) { return kVectorBytesARound + (rounds * kBytesARound); }

  /// Extends the remainder `before` over one block.
  [[FEEDBENCH_CLMUL_256, gnu::always_inline]] static uint32_t block_remainder(uint32_t before,
                                                                              const char* block,
                                                                              size_t rounds) {
    const size_t stream_bytes = rounds * kStreamBytesARound;
    const char* in_vectors = block;
    std::array<Vector, kVectors> vectors;
    std::array<CrcStream, kStreams> streams;
#pragma GCC unroll 8
    for (size_t i = 0; i < kStreams; ++i)
      streams[i] = {.next = block + ((rounds + 1) * kVectorBytesARound) + (i * stream_bytes)};
#pragma GCC unroll 8
    for (size_t i = 0; i < kVectors; ++i)
      vectors[i].start(in_vectors + (i * sizeof(Vector)), i == 0 ? before : 0);

    for (size_t round = 0; round < rounds; ++round) {
      in_vectors += kVectorBytesARound;
      // The instructions of each kind are spread evenly, since the CPU's queue for either is short.
#pragma GCC unroll 8
      for (size_t word = 0; word < kStreamBytesARound / kWordBytes; ++word) {
        if (word < kVectors)
          vectors[word].template fold<kVectorBytesARound>(in_vectors + (word * sizeof(Vector)));
#pragma GCC unroll 8
        for (size_t i = 0; i < kStreams; ++i) streams[i].take_word();
      }
    }

    Vector last = vectors.front();
#pragma GCC unroll 8
    for (size_t i = 1; i < kVectors; ++i) last.template fold<sizeof(Vector)>(&vectors[i]);
    CrcStream of_vectors{.next = reinterpret_cast<const char*>(&last)};
    for (size_t word = 0; word < sizeof last / kWordBytes; ++word) of_vectors.take_word();
    uint64_t remainder = of_vectors.remainder;
    const uint32_t factor = stream_factor(rounds);
#pragma GCC unroll 8
    for (size_t i = 0; i < kStreams; ++i) remainder = carry(remainder, factor) ^ streams[i].remainder;
    return remainder;
  }
};

}  // namespace

// Only within these can the compiler inline the vectors' methods, and so keep the vectors in registers.

[[FEEDBENCH_CLMUL_256, gnu::flatten]] uint32_t crc32c_avx2(uint32_t crc, Bytes bytes) {
  return FusedCrc<Folded256>::extend(crc, bytes);
}

[[FEEDBENCH_CLMUL_512, gnu::flatten]] uint32_t crc32c_avx512(uint32_t crc, Bytes bytes) {
  return FusedCrc<Folded512>::extend(crc, bytes);
}

}  // namespace feedbench

#endif
