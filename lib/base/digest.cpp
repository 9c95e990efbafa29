#include "base/digest.hpp"

#include <openssl/evp.h>

#include "base/error.hpp"

namespace feedbench {

std::string to_hex(Bytes bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  for (const unsigned char byte : bytes) out += {kDigits[byte >> 4U], kDigits[byte & 15U]};
  return out;
}

std::string sha256_hex(Bytes bytes) {
  std::string digest(32, 0);
  if (EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
                 EVP_sha256(), nullptr) != 1) {
    throw failure("OpenSSL cannot run SHA-256", "check this host's OpenSSL configuration");
  }
  return to_hex(digest);
}

}  // namespace feedbench
