#include "credentials.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace feedbench {
namespace {

bool has_any_key(const S3Credentials& credentials) {
  return !credentials.key_id.empty() || !credentials.secret.empty();
}

S3Credentials credentials_of_environment() {
  return {.key_id = environment("AWS_ACCESS_KEY_ID"),
          .secret = environment("AWS_SECRET_ACCESS_KEY"),
          .token = first_set({environment("AWS_SESSION_TOKEN"), environment("AWS_SECURITY_TOKEN")}),
          .expiry = parse_expiry(environment("AWS_CREDENTIAL_EXPIRATION"))};
}

S3Credentials credentials_in(const AwsSettings& settings) {
  return {.key_id = settings["aws_access_key_id"],
          .secret = settings["aws_secret_access_key"],
          .token = first_set({settings["aws_session_token"], settings["aws_security_token"]})};
}

/// A source of credentials that takes requests to other services than S3.
struct UnsupportedSource {
  const char* setting;  ///< The profile's setting that asks for it.
  const char* what;
};

/// In words for a message, the first source that the profile asks for and that botocore prefers to its keys.
std::string source_before_keys(const AwsProfile& profile) {
  const std::vector<UnsupportedSource> sources{
      {.setting = "web_identity_token_file", .what = "a web identity"},
      {.setting = "role_arn", .what = "a role to assume"},
      {.setting = "sso_account_id", .what = "single sign-on"},
      {.setting = "sso_role_name", .what = "single sign-on"}};
  for (const auto& [setting, what] : sources) {
    if (!profile.settings[setting].empty())
      return fmt::format("{} in the AWS profile {} asks for {}", setting, profile.name, what);
  }
  return "";
}

/// The same for the sources that count only where the profile has no keys and no `credential_process`.
std::string source_after_keys(const AwsProfile& profile) {
  for (const char* setting : {"sso_session", "sso_start_url", "login_session"}) {
    if (!profile.settings[setting].empty())
      return fmt::format("{} in the AWS profile {} asks for a sign-in", setting, profile.name);
  }
  return "";
}

/// The same for a variable that asks for a web identity.
std::string web_identity_of_environment() {
  constexpr const char* kName = "AWS_WEB_IDENTITY_TOKEN_FILE";
  return environment(kName).empty() ? "" : fmt::format("{} asks for a web identity", kName);
}

/// The same for one that asks for a container's credentials, which count last of all.
std::string container_of_environment() {
  for (const char* name : {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"}) {
    if (!environment(name).empty()) return fmt::format("{} asks for a container's credentials", name);
  }
  return "";
}

Error unsupported_source_error(const std::string& source, const AwsProfile& profile) {
  return usage_error(source + ", which feedbench does not support",
                     fmt::format("set AWS_PROFILE to a new profile with `credential_process = aws configure "
                                 "export-credentials --profile {} --format process`, or for a short job set "
                                 "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN",
                                 shell_quote(profile.name)));
}

void choose_from_profile(S3Options& options, const AwsProfile& profile) {
  // The keys of one file are taken together, since parts from two places would not match.
  const S3Credentials of_credentials_file = credentials_in(profile.of_credentials_file);
  const bool file_has_both_keys = !of_credentials_file.key_id.empty() && !of_credentials_file.secret.empty();
  const std::string process = profile.settings["credential_process"];
  if (file_has_both_keys) {
    options.credentials = of_credentials_file;
  } else if (!process.empty()) {
    options.credential_process = process;
  } else {
    options.credentials = credentials_in(profile.settings);
  }

  const std::string preferred = first_set({source_before_keys(profile), web_identity_of_environment()});
  if (!has_any_key(options.credentials) && options.credential_process.empty()) {
    const std::string wanted = first_set({source_before_keys(profile), source_after_keys(profile)});
    if (!wanted.empty()) throw unsupported_source_error(wanted, profile);
    // A platform sets these variables for every program, also for one that reads a public bucket.
    const std::string offered = first_set({web_identity_of_environment(), container_of_environment()});
    if (offered.empty()) return;
    const Error unsupported = unsupported_source_error(offered, profile);
    options.notes.push_back(fmt::format("{}, so requests are not signed. Unless the bucket is public, {}",
                                        unsupported.cause, unsupported.fix));
  } else if (!preferred.empty()) {
    // Tools that sign in for a user write the keys that they get into such a profile.
    options.notes.push_back(preferred +
                            ", which feedbench does not support; it uses the profile's own credentials");
  }
}

/// libcurl sends a header's value as it is. A line break in it would end the header, and the rest would be
/// taken for another header or for the body. A null character would cut the value short.
void check_fits_in_header(const std::string& value, const char* what, const char* sources) {
  const auto ends_header = [](char c) { return c == '\r' || c == '\n' || c == '\0'; };
  if (std::ranges::none_of(value, ends_header)) return;
  throw usage_error(fmt::format("the S3 {} has a line break or a null character in it", what),
                    fmt::format("write it on one line, without a line ending, in {}", sources));
}

}  // namespace

bool S3Credentials::has_expired() const { return expiry && unix_time() >= *expiry; }

void choose_credentials(S3Options& options, const AwsProfile& profile) {
  if (!has_any_key(options.credentials)) options.credentials = credentials_of_environment();
  if (!has_any_key(options.credentials)) {
    options.credentials = {};
    choose_from_profile(options, profile);
  }
  check_credentials(options.credentials);
}

void check_credentials(const S3Credentials& credentials) {
  if (credentials.key_id.empty() != credentials.secret.empty()) {
    throw usage_error("only one half of the S3 credentials is set",
                      "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or both workload keys");
  }
  const bool signs_requests = !credentials.key_id.empty();
  if (!signs_requests) return;
  // The secret access key needs no such check, since it is never sent.
  check_fits_in_header(credentials.key_id, "access key ID", "AWS_ACCESS_KEY_ID, the profile or the workload");
  check_fits_in_header(credentials.token, "session token", "AWS_SESSION_TOKEN or the profile");
}

std::optional<double> parse_expiry(std::string text) {
  // Python prints a blank between the date and the time.
  constexpr size_t kDateLength = 10;
  if (text.size() > kDateLength && text[kDateLength] == ' ') text[kDateLength] = 'T';
  return parse_timestamp(text);
}

}  // namespace feedbench
