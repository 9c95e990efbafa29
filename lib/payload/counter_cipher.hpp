#pragma once

#include <array>
#include <memory>

#include "base/bytes.hpp"

namespace feedbench {

constexpr size_t kAesBlockBytes = 16;
using AesKey = std::array<unsigned char, kAesBlockBytes>;

/// AES-128 in counter mode, where the counter is a block's number as a big-endian integer.
class CounterCipher {
 public:
  virtual ~CounterCipher() = default;
  /// As `KeyStream::fill`.
  virtual void fill(uint64_t offset, Buffer out) = 0;
};

/// Throws an Error unless `result` is that of a call of OpenSSL that has succeeded.
void check_openssl(int result);

/// Runs anywhere. OpenSSL 3.0 encrypts one block in an instruction.
std::unique_ptr<CounterCipher> openssl_cipher(const AesKey& key);

#ifdef __x86_64__
/// Two blocks in an instruction. It needs AVX2 and VAES.
std::unique_ptr<CounterCipher> avx2_cipher(const AesKey& key);
/// Four. It needs AVX-512 too.
std::unique_ptr<CounterCipher> avx512_cipher(const AesKey& key);
#endif

}  // namespace feedbench
