#include "tls_read_ahead.hpp"

#include <openssl/ssl.h>

#include <new>

#include "authorities.hpp"
#include "base/bytes.hpp"

namespace feedbench {
namespace {

/// Null unless the transfer has a connection with TLS by this program's OpenSSL.
SSL* tls_of(CURL* handle) {
  static const bool is_our_openssl = curl_uses_our_openssl();
  curl_tlssessioninfo* session = nullptr;
  if (!is_our_openssl || curl_easy_getinfo(handle, CURLINFO_TLS_SSL_PTR, &session) != CURLE_OK)
    return nullptr;
  return static_cast<SSL*>(session->internals);
}

bool is_buffer(const BIO* source) { return source != nullptr && BIO_method_type(source) == BIO_TYPE_BUFFER; }

}  // namespace

void start_tls_read_ahead(CURL* handle) {
  constexpr long kReadAheadBytes = 512 * kKiB;
  SSL* const tls = tls_of(handle);
  if (tls == nullptr || is_buffer(SSL_get_rbio(tls))) return;
  BIO* const buffer = BIO_new(BIO_f_buffer());
  if (buffer == nullptr || BIO_set_read_buffer_size(buffer, kReadAheadBytes) != 1) {
    BIO_free(buffer);
    throw std::bad_alloc();
  }
  // The connection drops its reference to the socket's BIO when it gets another, so the buffer needs its own.
  BIO* const socket = SSL_get_rbio(tls);
  BIO_up_ref(socket);
  SSL_set0_rbio(tls, buffer);
  BIO_push(buffer, socket);
}

size_t tls_bytes_read_ahead(CURL* handle) {
  const SSL* const tls = tls_of(handle);
  if (tls == nullptr || !is_buffer(SSL_get_rbio(tls))) return 0;
  return BIO_ctrl_pending(SSL_get_rbio(tls));
}

}  // namespace feedbench
