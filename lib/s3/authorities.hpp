#pragma once

// The certificate authorities that TLS connections trust.

#include <curl/curl.h>

#include <string>

namespace feedbench {

/// Whether libcurl's TLS library is the OpenSSL that this program links, so that the two can share its
/// objects.
bool curl_uses_our_openssl();

/// Makes a handle verify servers against the authorities in `ca_file`, or the system's if that is empty, and
/// against the system's folder of authorities. The file is parsed once in a process, at the first call. One
/// that cannot be read fails the handle's transfers with `CURLE_SSL_CACERT_BADFILE`. Any thread may call it.
void trust_authorities(CURL* handle, const std::string& ca_file);

}  // namespace feedbench
