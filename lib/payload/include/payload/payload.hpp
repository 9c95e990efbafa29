#pragma once

#include <memory>
#include <string_view>

#include "base/bytes.hpp"

struct evp_cipher_ctx_st;

namespace feedbench {

/// An endless stream of incompressible bytes that depends on a name alone: AES-128-CTR from a zero counter,
/// under the first half of the name's SHA-256. One thread uses it at a time.
class Payload {
 public:
  explicit Payload(std::string_view name);
  /// Copies the stream from `offset` on. Any offset works.
  void fill(uint64_t offset, Buffer out);

 private:
  void encrypt_zeros(Buffer out);

  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> cipher_;
  uint64_t position_ = 0;
};

}  // namespace feedbench
