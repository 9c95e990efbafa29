#include "s3/signature.hpp"

#include <fmt/core.h>
#include <openssl/hmac.h>

#include "base/digest.hpp"
#include "base/error.hpp"

namespace feedbench {
namespace {

std::string hmac(const std::string& key, std::string_view text) {
  std::string out(32, 0);
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(),
           reinterpret_cast<unsigned char*>(out.data()), nullptr) == nullptr) {
    throw failure("OpenSSL cannot run HMAC-SHA256", "check this host's OpenSSL configuration");
  }
  return out;
}

/// It changes once a day, so each thread keeps the last.
const std::string& signing_key(const std::string& secret, const std::string& scope) {
  thread_local std::string made_for;
  thread_local std::string key;
  if (made_for != secret + scope) {
    key = "AWS4" + secret;
    for (const auto& part : split(scope, "/")) key = hmac(key, part);
    made_for = secret + scope;
  }
  return key;
}

}  // namespace

std::string uri_encode(std::string_view text, bool is_path) {
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain =
        (byte < 128 && std::isalnum(byte) != 0) || contains(is_path ? "-._~/" : "-._~", {&c, 1});
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return out;
}

std::string canonical_query(const Fields& query) {
  Strings pairs;
  for (const auto& [name, value] : query)
    pairs.push_back(uri_encode(name, false) + "=" + uri_encode(value, false));
  return join(pairs, "&");
}

std::string authorization(const S3Credentials& credentials, const std::string& region,
                          std::string_view method, std::string_view path, std::string_view query,
                          const Fields& headers) {
  std::string lines;
  Strings names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string& time = headers.at("x-amz-date");
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", time.substr(0, 8), region);
  const std::string signed_names = join(names, ";");
  const std::string request = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", method, path, query, lines, signed_names,
                                          headers.at("x-amz-content-sha256"));
  const std::string to_sign = fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, sha256_hex(request));
  return fmt::format("AWS4-HMAC-SHA256 Credential={}/{},SignedHeaders={},Signature={}", credentials.key_id,
                     scope, signed_names, to_hex(hmac(signing_key(credentials.secret, scope), to_sign)));
}

}  // namespace feedbench
