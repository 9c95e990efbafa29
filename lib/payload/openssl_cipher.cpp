#include "payload/key_stream.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"

namespace feedbench {
namespace {

constexpr size_t kAesBlockBytes = 16;

/// The number of a block in the stream, as a big-endian integer.
using AesCounter = std::array<unsigned char, kAesBlockBytes>;

AesCounter counter_of(uint64_t block) {
  AesCounter counter{};
  for (auto byte = counter.rbegin(); block != 0; ++byte) {
    *byte = static_cast<unsigned char>(block);
    block >>= CHAR_BIT;
  }
  return counter;
}

/// OpenSSL's calls return 1 on success.
void check_openssl(int result) {
  if (result != 1) throw failure("OpenSSL cannot run AES-128-CTR", "check this host's OpenSSL configuration");
}

}  // namespace

KeyStream::KeyStream(std::string_view name) : cipher_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  if (!cipher_) throw std::bad_alloc();
  // The cipher takes the first 16 bytes of the digest as its key.
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  check_openssl(EVP_Digest(name.data(), name.size(), digest.data(), nullptr, EVP_sha256(), nullptr));
  const AesCounter counter = counter_of(0);
  check_openssl(EVP_EncryptInit_ex(cipher_.get(), EVP_aes_128_ctr(), nullptr, digest.data(), counter.data()));
}

void KeyStream::fill(uint64_t offset, Buffer out) {
  if (offset != position_) seek(offset);
  encrypt_zeros(out);
  position_ = offset + out.size();
}

void KeyStream::seek(uint64_t offset) {
  // With null for the cipher and the key, OpenSSL keeps both and sets only the counter.
  const AesCounter counter = counter_of(offset / kAesBlockBytes);
  check_openssl(EVP_EncryptInit_ex(cipher_.get(), nullptr, nullptr, nullptr, counter.data()));
  // The counter leads to the start of a block, so the block's bytes before `offset` are made and dropped.
  std::array<char, kAesBlockBytes> dropped{};
  encrypt_zeros(Buffer(dropped).first(offset % kAesBlockBytes));
}

void KeyStream::encrypt_zeros(Buffer out) {
  // The zeros are few enough to stay in the CPU's first-level cache.
  static constexpr std::array<unsigned char, 16 * kKiB> kZeros{};
  while (!out.empty()) {
    auto* const destination = reinterpret_cast<unsigned char*>(out.data());
    const auto length = static_cast<int>(std::min(out.size(), kZeros.size()));
    int written = 0;
    check_openssl(EVP_EncryptUpdate(cipher_.get(), destination, &written, kZeros.data(), length));
    out = out.subspan(written);
  }
}

}  // namespace feedbench
