// libcurl parses the file of authorities for each connection, which for a system's takes tens of milliseconds
// and most of a megabyte. Its own cache does not help: it belongs to one multi handle, of which each of our
// connections has its own, and it is off where libcurl was built with a folder of authorities, as on Debian.

#include "authorities.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "base/files.hpp"

namespace feedbench {
namespace {

using CertificateStore = std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)>;

const curl_version_info_data& curl_build() { return *curl_version_info(CURLVERSION_NOW); }

/// The file of the system's authorities, or the empty string. A libcurl that has come in an archive does not
/// know where this system keeps that file.
std::string system_ca_file() {
  constexpr std::array kCaFiles{"/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL 8 and 9
                                "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // RHEL 10 and Fedora
                                "/etc/ssl/certs/ca-certificates.crt",                 // Debian and Ubuntu
                                "/etc/ssl/ca-bundle.pem"};                            // SUSE
  for (const char* file : kCaFiles) {
    if (path_exists(file)) return file;
  }
  return curl_build().cainfo != nullptr ? curl_build().cainfo : "";
}

/// Null if the file cannot be used.
CertificateStore load_store(const std::string& file) {
  CertificateStore store(X509_STORE_new(), X509_STORE_free);
  if (!store) throw std::bad_alloc();
  // libcurl trusts its folder beside any file. Certificates are read from there only when they are needed.
  const bool is_loaded = X509_STORE_load_locations(store.get(), file.c_str(), curl_build().capath) == 1;
  ERR_clear_error();
  // As in libcurl, the file may hold an intermediate authority without its root.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (!is_loaded) store.reset();
  return store;
}

/// What the connections with one `ca_file` verify against.
struct Authorities {
  std::string file;
  CertificateStore store{nullptr, X509_STORE_free};  ///< Null where the file is left to libcurl.
};

/// The result lasts as long as the process.
const Authorities& shared_authorities(const std::string& ca_file) {
  static std::mutex mutex;
  static std::map<std::string, Authorities> by_ca_file;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = by_ca_file.try_emplace(ca_file);
  Authorities& authorities = entry->second;
  if (!is_new) return authorities;
  authorities.file = ca_file.empty() ? system_ca_file() : ca_file;
  if (!authorities.file.empty() && curl_uses_our_openssl()) authorities.store = load_store(authorities.file);
  return authorities;
}

/// libcurl calls this for each new connection. The store goes in as the one for verifying, and not as the
/// context's own, which libcurl goes on to change without a lock.
CURLcode use_store(CURL* /*handle*/, void* context, void* store) {
  const long was_set = SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(context), store);
  return was_set == 1 ? CURLE_OK : CURLE_OUT_OF_MEMORY;
}

}  // namespace

bool curl_uses_our_openssl() {
  const char* library = curl_build().ssl_version;
  const unsigned long major_version = OpenSSL_version_num() >> 28;
  return library != nullptr &&
         std::string_view(library).starts_with(fmt::format("OpenSSL/{}.", major_version));
}

void trust_authorities(CURL* handle, const std::string& ca_file) {
  const Authorities& authorities = shared_authorities(ca_file);
  if (!authorities.store) {
    if (!authorities.file.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, authorities.file.c_str());
    return;
  }
  curl_easy_setopt(handle, CURLOPT_CAINFO, nullptr);
  curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, use_store);
  curl_easy_setopt(handle, CURLOPT_SSL_CTX_DATA, authorities.store.get());
}

}  // namespace feedbench
