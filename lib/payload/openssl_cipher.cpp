#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"
#include "counter_cipher.hpp"

namespace feedbench {
namespace {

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

class OpenSslCipher final : public CounterCipher {
 public:
  explicit OpenSslCipher(const AesKey& key) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
    if (!context_) throw std::bad_alloc();
    const AesCounter counter = counter_of(0);
    check_openssl(EVP_EncryptInit_ex(context_.get(), EVP_aes_128_ctr(), nullptr, key.data(), counter.data()));
  }

  void fill(uint64_t offset, Buffer out) override {
    if (offset != position_) seek(offset);
    encrypt_zeros(out);
    position_ = offset + out.size();
  }

 private:
  /// Makes the cipher continue at the byte `offset` of the stream.
  void seek(uint64_t offset) {
    // With null for the cipher and the key, OpenSSL keeps both and sets only the counter.
    const AesCounter counter = counter_of(offset / kAesBlockBytes);
    check_openssl(EVP_EncryptInit_ex(context_.get(), nullptr, nullptr, nullptr, counter.data()));
    // The counter leads to the start of a block, so the block's bytes before `offset` are made and dropped.
    std::array<char, kAesBlockBytes> dropped{};
    encrypt_zeros(Buffer(dropped).first(offset % kAesBlockBytes));
  }

  /// Writes the cipher's next bytes to `out`: in counter mode, encrypted zeros are the key stream itself.
  void encrypt_zeros(Buffer out) {
    // The zeros are few enough to stay in the CPU's first-level cache.
    static constexpr std::array<unsigned char, 16 * kKiB> kZeros{};
    while (!out.empty()) {
      auto* const destination = reinterpret_cast<unsigned char*>(out.data());
      const auto length = static_cast<int>(std::min(out.size(), kZeros.size()));
      int written = 0;
      check_openssl(EVP_EncryptUpdate(context_.get(), destination, &written, kZeros.data(), length));
      out = out.subspan(written);
    }
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_;
  uint64_t position_ = 0;  ///< The offset at which the last `fill` ended.
};

}  // namespace

void check_openssl(int result) {
  if (result != 1) throw failure("OpenSSL cannot run AES-128-CTR", "check this host's OpenSSL configuration");
}

std::unique_ptr<CounterCipher> openssl_cipher(const AesKey& key) {
  return std::make_unique<OpenSslCipher>(key);
}

}  // namespace feedbench
