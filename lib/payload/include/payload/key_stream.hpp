#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace feedbench {

class CounterCipher;

/// An endless stream of incompressible bytes that depends only on a name. It is the AES-128-CTR key stream
/// from a zero counter, and the key is the first half of the name's SHA-256. One thread uses a KeyStream at a
/// time.
class KeyStream {
 public:
  /// What runs the cipher. All give the same bytes.
  enum class Method : uint8_t { kOpenSsl, kAvx2, kAvx512 };
  /// The methods that this CPU can run, the fastest last.
  static const std::vector<Method>& methods();

  /// `method` is one of `methods()`. Throws an Error if OpenSSL does not provide the cipher or the digest.
  explicit KeyStream(std::string_view name, Method method = methods().back());
  KeyStream(KeyStream&&) noexcept;
  KeyStream& operator=(KeyStream&&) noexcept;
  ~KeyStream();

  /// Fills `out` with the stream's bytes from the byte `offset` on. Any offset works, and continuing where
  /// the last call ended is the cheapest. Throws an Error if OpenSSL fails; do not use the KeyStream after
  /// that.
  void fill(uint64_t offset, Buffer out);

 private:
  std::unique_ptr<CounterCipher> cipher_;
};

}  // namespace feedbench
