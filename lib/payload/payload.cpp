#include "payload/payload.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "base/error.hpp"

namespace feedbench {
namespace {

constexpr size_t kBlock = 16;

void check(int result) {
  if (result != 1) throw failure("OpenSSL cannot run AES-128-CTR", "check this host's OpenSSL configuration");
}

}  // namespace

Payload::Payload(std::string_view name) : cipher_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  if (!cipher_) throw std::bad_alloc();
  std::array<unsigned char, SHA256_DIGEST_LENGTH> key{};
  check(EVP_Digest(name.data(), name.size(), key.data(), nullptr, EVP_sha256(), nullptr));
  const std::array<unsigned char, kBlock> counter{};
  check(EVP_EncryptInit_ex(cipher_.get(), EVP_aes_128_ctr(), nullptr, key.data(), counter.data()));
}

void Payload::fill(uint64_t offset, Buffer out) {
  if (offset != position_) {
    std::array<unsigned char, kBlock> counter{};
    for (size_t i = 0; i < sizeof offset; ++i)
      counter[kBlock - 1 - i] = static_cast<unsigned char>((offset / kBlock) >> (8 * i));
    check(EVP_EncryptInit_ex(cipher_.get(), nullptr, nullptr, nullptr, counter.data()));
    std::array<char, kBlock> skipped{};
    encrypt_zeros(Buffer(skipped).first(offset % kBlock));
  }
  encrypt_zeros(out);
  position_ = offset + out.size();
}

void Payload::encrypt_zeros(Buffer out) {
  // Small enough to stay in the first-level cache.
  static constexpr std::array<unsigned char, 16 * kKiB> kZeros{};
  while (!out.empty()) {
    int written = 0;
    check(EVP_EncryptUpdate(cipher_.get(), reinterpret_cast<unsigned char*>(out.data()), &written,
                            kZeros.data(), static_cast<int>(std::min(out.size(), kZeros.size()))));
    out = out.subspan(written);
  }
}

}  // namespace feedbench
