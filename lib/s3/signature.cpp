#include "s3/signature.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <memory>

#include "base/digest.hpp"
#include "base/error.hpp"

namespace feedbench {
namespace {

/// The length of the date, YYYYMMDD, with which the value of x-amz-date begins.
constexpr size_t kDateLength = 8;

/// Percent-encodes every byte but letters, digits and "-._~", in upper case, which is what SigV4 asks for.
/// libcurl's other encoder, CURLU_URLENCODE, writes lower case in some releases, and so cannot be used.
std::string percent_encode(std::string_view text) {
  // For a length of 0, libcurl would look for a null character.
  if (text.empty()) return "";
  const std::unique_ptr<char, decltype(&curl_free)> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

/// The digest as raw bytes.
std::string hmac_sha256(const std::string& key, std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, 0);
  const unsigned char* result = HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                                     reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                                     reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  if (result == nullptr)
    throw failure("OpenSSL cannot run HMAC-SHA256", "check this host's OpenSSL configuration");
  return digest;
}

/// Derives the key for a scope, DATE/REGION/s3/aws4_request, by hashing each of its parts in turn. The key
/// changes only once a day, so each thread keeps its latest. The reference lasts until the thread's next
/// call.
const std::string& signing_key(const std::string& secret, const std::string& scope) {
  thread_local std::string derived_from;
  thread_local std::string key;
  if (derived_from != secret + scope) {
    key = "AWS4" + secret;
    for (const std::string& part : split(scope, "/")) key = hmac_sha256(key, part);
    derived_from = secret + scope;
  }
  return key;
}

}  // namespace

std::string canonical_path(std::string_view path) {
  std::string encoded;
  for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/')) {
    encoded += percent_encode(path.substr(0, slash));
    encoded += '/';
    path.remove_prefix(slash + 1);
  }
  encoded += percent_encode(path);
  return encoded;
}

std::string canonical_query(const Fields& query) {
  Strings pairs;
  for (const auto& [name, value] : query) pairs.push_back(percent_encode(name) + "=" + percent_encode(value));
  return join(pairs, "&");
}

std::string authorization(const S3Credentials& credentials, const std::string& region,
                          std::string_view method, std::string_view path, std::string_view query,
                          const Fields& headers) {
  std::string canonical_headers;
  Strings names;
  for (const auto& [name, value] : headers) {
    canonical_headers += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string signed_headers = join(names, ";");
  const std::string canonical_request =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", method, path, query, canonical_headers, signed_headers,
                  headers.at("x-amz-content-sha256"));

  const std::string& timestamp = headers.at("x-amz-date");
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", timestamp.substr(0, kDateLength), region);
  const std::string string_to_sign =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", timestamp, scope, sha256_hex(canonical_request));
  const std::string signature = to_hex(hmac_sha256(signing_key(credentials.secret, scope), string_to_sign));
  return fmt::format("AWS4-HMAC-SHA256 Credential={}/{},SignedHeaders={},Signature={}", credentials.key_id,
                     scope, signed_headers, signature);
}

}  // namespace feedbench
