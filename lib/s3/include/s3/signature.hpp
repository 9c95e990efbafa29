#pragma once

// AWS Signature Version 4, for S3.
#pragma once

#include <map>
#include <string>

#include "s3/options.hpp"

namespace feedbench {

using Fields = std::map<std::string, std::string>;

/// Percent-encodes all but letters, digits, "-._~" and, in a path, "/".
std::string uri_encode(std::string_view text, bool is_path);
std::string canonical_query(const Fields& query);

/// The value of the Authorization header. `path` and `query` are encoded. All `headers`, with names in lower
/// case, are signed, and x-amz-date and x-amz-content-sha256 are among them.
std::string authorization(const S3Credentials& credentials, const std::string& region,
                          std::string_view method, std::string_view path, std::string_view query,
                          const Fields& headers);

}  // namespace feedbench
