#pragma once

// OpenSSL takes each record of 16 KiB from the socket in two calls, and the kernel answers most of them with
// an acknowledgement. A buffer between the two makes one call of many. OpenSSL's own read-ahead gains little,
// since it moves its whole buffer after each record.
//
// libcurl does not know of the buffer, and would wait for the socket while the end of a response lies there.

#include <curl/curl.h>

#include <cstddef>

namespace feedbench {

/// Gives the connection of a transfer that is under way such a buffer, for as long as it stays open. It does
/// nothing if there is one already, without TLS, and if libcurl has another TLS library than this program.
void start_tls_read_ahead(CURL* handle);

/// The bytes that wait in that buffer, or 0 if the transfer has none.
size_t tls_bytes_read_ahead(CURL* handle);

}  // namespace feedbench
