#pragma once

#include <string>

#include "base/text.hpp"

namespace feedbench {

struct S3Credentials {
  std::string key_id;  ///< Empty for unsigned requests.
  std::string secret;
  std::string token;

  void serialize(auto& archive) { archive(key_id, secret, token); }
};

/// All that is needed to reach a store. It holds secrets: it travels to the ranks, and is never shown.
struct S3Options {
  Strings endpoints;  ///< "https://host:port"
  std::string region;
  S3Credentials credentials;
  std::string style;  ///< "true" for path style, "false" for virtual hosts, or "auto".
  std::string ca_file;
  uint64_t attempts = 0;

  void serialize(auto& archive) { archive(endpoints, region, credentials, style, ca_file, attempts); }
};

/// Fills in what `given` leaves empty from the AWS_* variables and then the profile files of this user, and
/// from nowhere else. Throws a usage error when they name neither an endpoint nor a region.
S3Options complete_s3_options(S3Options given);

}  // namespace feedbench
