// AES-128-CTR with one block in each lane of a vector. Making the bytes is most of what a save, a verified
// load and `datagen` cost outside the kernel.

#ifdef __x86_64__

#include <immintrin.h>

#include <algorithm>

#include "counter_cipher.hpp"

#define FEEDBENCH_AES_256 gnu::target("avx2,aes,vaes")
#define FEEDBENCH_AES_512 gnu::target("avx512f,avx512bw,aes,vaes")

namespace feedbench {
namespace {

constexpr size_t kAesRounds = 10;

struct RoundKey {
  __m128i bits;
};
/// The first is added before the first round.
using RoundKeys = std::array<RoundKey, kAesRounds + 1>;

/// One step of the key expansion of FIPS 197.
template <int kRoundConstant>
[[FEEDBENCH_AES_256]] RoundKey next_round_key(const RoundKey& previous) {
  __m128i words = previous.bits;
  // Each word becomes the sum of all up to it.
  words ^= _mm_slli_si128(words, 4);
  words ^= _mm_slli_si128(words, 8);
  constexpr int kLastWordEverywhere = 0xff;
  const __m128i substituted = _mm_aeskeygenassist_si128(previous.bits, kRoundConstant);
  return {words ^ _mm_shuffle_epi32(substituted, kLastWordEverywhere)};
}

template <int... kRoundConstants>
RoundKeys expand_key(const AesKey& key) {
  RoundKeys keys{};
  std::memcpy(keys.data(), key.data(), key.size());
  RoundKey* latest = keys.data();
  ((latest[1] = next_round_key<kRoundConstants>(latest[0]), ++latest), ...);
  return keys;
}

// A vector of blocks. `count_from` gives its lanes the counters of consecutive blocks, plus the first key. A
// counter's high 8 bytes are always zero, and its low 8 are the block's number with its bytes reversed.

constexpr int64_t kZeroBytes = -1;
constexpr int64_t kFirstEightReversed = 0x0001020304050607;

struct alignas(32) Blocks256 {
  __m256i lanes;

  [[FEEDBENCH_AES_256]] void count_from(uint64_t block, const RoundKey& key) {
    const __m256i numbers = _mm256_set1_epi64x(static_cast<int64_t>(block)) + _mm256_set_epi64x(0, 1, 0, 0);
    const __m256i order = _mm256_set_epi64x(kFirstEightReversed, kZeroBytes, kFirstEightReversed, kZeroBytes);
    lanes = _mm256_shuffle_epi8(numbers, order) ^ _mm256_broadcastsi128_si256(key.bits);
  }
  [[FEEDBENCH_AES_256]] void round(const RoundKey& key) {
    lanes = _mm256_aesenc_epi128(lanes, _mm256_broadcastsi128_si256(key.bits));
  }
  [[FEEDBENCH_AES_256]] void last_round(const RoundKey& key, char* out) const {
    const __m256i encrypted = _mm256_aesenclast_epi128(lanes, _mm256_broadcastsi128_si256(key.bits));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), encrypted);
  }
};

struct alignas(64) Blocks512 {
  /// The masked broadcast with all lanes is the plain one, which draws a false warning from GCC 12.
  static constexpr __mmask16 kAllLanes = 0xffff;
  __m512i lanes;

  [[FEEDBENCH_AES_512]] void count_from(uint64_t block, const RoundKey& key) {
    const __m512i numbers =
        _mm512_set1_epi64(static_cast<int64_t>(block)) + _mm512_set_epi64(0, 3, 0, 2, 0, 1, 0, 0);
    const __m512i order = _mm512_set4_epi64(kFirstEightReversed, kZeroBytes, kFirstEightReversed, kZeroBytes);
    lanes = _mm512_shuffle_epi8(numbers, order) ^ _mm512_maskz_broadcast_i32x4(kAllLanes, key.bits);
  }
  [[FEEDBENCH_AES_512]] void round(const RoundKey& key) {
    lanes = _mm512_aesenc_epi128(lanes, _mm512_maskz_broadcast_i32x4(kAllLanes, key.bits));
  }
  [[FEEDBENCH_AES_512]] void last_round(const RoundKey& key, char* out) const {
    _mm512_storeu_si512(out,
                        _mm512_aesenclast_epi128(lanes, _mm512_maskz_broadcast_i32x4(kAllLanes, key.bits)));
  }
};

/// Writes `kCount` vectors of the stream, from its byte `offset` on, which is the start of a block.
template <class Vector, size_t kCount>
[[gnu::always_inline]] inline void encrypt_counters(const RoundKeys& keys, uint64_t offset, char* out) {
  std::array<Vector, kCount> vectors;
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i)
    vectors[i].count_from((offset / kAesBlockBytes) + (i * sizeof(Vector) / kAesBlockBytes), keys.front());
#pragma GCC unroll 16
  for (size_t round = 1; round < kAesRounds; ++round) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) vectors[i].round(keys[round]);
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) vectors[i].last_round(keys.back(), out + (i * sizeof(Vector)));
}

template <class Vector>
[[gnu::always_inline]] inline void fill_by_vectors(const RoundKeys& keys, uint64_t offset, Buffer out) {
  // A round takes up to four cycles, and two can begin in each.
  constexpr size_t kSideBySide = 8;
  while (!out.empty()) {
    const size_t in_block = offset % kAesBlockBytes;
    size_t made = 0;
    if (in_block == 0 && out.size() >= kSideBySide * sizeof(Vector)) {
      encrypt_counters<Vector, kSideBySide>(keys, offset, out.data());
      made = kSideBySide * sizeof(Vector);
    } else if (in_block == 0 && out.size() >= sizeof(Vector)) {
      encrypt_counters<Vector, 1>(keys, offset, out.data());
      made = sizeof(Vector);
    } else {
      std::array<char, sizeof(Vector)> whole{};
      encrypt_counters<Vector, 1>(keys, offset - in_block, whole.data());
      made = std::min(out.size(), whole.size() - in_block);
      std::memcpy(out.data(), &whole[in_block], made);
    }
    offset += made;
    out = out.subspan(made);
  }
}

// Only within these can the compiler inline the vectors' methods, and so keep the vectors in registers.

[[FEEDBENCH_AES_256, gnu::flatten]] void fill_with_avx2(const RoundKeys& keys, uint64_t offset, Buffer out) {
  fill_by_vectors<Blocks256>(keys, offset, out);
}

[[FEEDBENCH_AES_512, gnu::flatten]] void fill_with_avx512(const RoundKeys& keys, uint64_t offset,
                                                          Buffer out) {
  fill_by_vectors<Blocks512>(keys, offset, out);
}

template <auto kFill>
class VectorCipher final : public CounterCipher {
 public:
  explicit VectorCipher(const AesKey& key)
      : keys_(expand_key<0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36>(key)) {}

  void fill(uint64_t offset, Buffer out) override { kFill(keys_, offset, out); }

 private:
  RoundKeys keys_;
};

}  // namespace

std::unique_ptr<CounterCipher> avx2_cipher(const AesKey& key) {
  return std::make_unique<VectorCipher<fill_with_avx2>>(key);
}

std::unique_ptr<CounterCipher> avx512_cipher(const AesKey& key) {
  return std::make_unique<VectorCipher<fill_with_avx512>>(key);
}

}  // namespace feedbench

#endif
