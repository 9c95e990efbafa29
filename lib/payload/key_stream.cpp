#include "payload/key_stream.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/cpu.hpp"
#include "counter_cipher.hpp"

namespace feedbench {
namespace {

AesKey key_of(std::string_view name) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  check_openssl(EVP_Digest(name.data(), name.size(), digest.data(), nullptr, EVP_sha256(), nullptr));
  AesKey key{};
  std::copy_n(digest.begin(), key.size(), key.begin());
  return key;
}

std::vector<KeyStream::Method> methods_of(const CpuFeatures& cpu) {
  using enum KeyStream::Method;
  if (!cpu.avx2 || !cpu.vector_aes) return {kOpenSsl};
  if (!cpu.avx512) return {kOpenSsl, kAvx2};
  return {kOpenSsl, kAvx2, kAvx512};
}

std::unique_ptr<CounterCipher> make_cipher(const AesKey& key, [[maybe_unused]] KeyStream::Method method) {
#ifdef __x86_64__
  if (method == KeyStream::Method::kAvx512) return avx512_cipher(key);
  if (method == KeyStream::Method::kAvx2) return avx2_cipher(key);
#endif
  return openssl_cipher(key);
}

}  // namespace

const std::vector<KeyStream::Method>& KeyStream::methods() {
  static const std::vector<Method> of_this_cpu = methods_of(cpu_features());
  return of_this_cpu;
}

KeyStream::KeyStream(std::string_view name, Method method) : cipher_(make_cipher(key_of(name), method)) {}
KeyStream::KeyStream(KeyStream&&) noexcept = default;
KeyStream& KeyStream::operator=(KeyStream&&) noexcept = default;
KeyStream::~KeyStream() = default;

void KeyStream::fill(uint64_t offset, Buffer out) { cipher_->fill(offset, out); }

}  // namespace feedbench
