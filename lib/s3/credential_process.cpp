#include "s3/credential_process.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"
#include "credentials.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

constexpr size_t kMostProcessOutputBytes = kMiB;

Error process_error(const std::string& program, std::string_view fault) {
  return failure(ErrorCode::kDenied, fmt::format("the credential_process {} {}", program, fault),
                 "run the profile's command by hand on this host to see why; feedbench does not show its "
                 "output, which may hold secrets");
}

/// The standard output of a program that has succeeded.
std::string output_of(const Strings& words, double most_seconds, const std::function<bool()>& is_cancelled) {
  constexpr std::chrono::milliseconds kPollInterval(50);
  const std::string& program = words.front();
  const Instant deadline = Clock::now() + from_seconds(most_seconds);
  std::optional<Process> process;
  try {
    process.emplace(Command{.words = words});
  } catch (const Error& error) {
    throw failure(ErrorCode::kDenied, "the credential_process did not run: " + error.cause,
                  "install it on every host, or give its full path in the profile");
  }
  std::optional<int> status;
  while (!status) {
    if (Clock::now() > deadline || (is_cancelled && is_cancelled()))
      throw process_error(program, "has not ended after " + format_duration(most_seconds));
    process->pump(kPollInterval);
    process->errors.clear();
    if (process->output.size() > kMostProcessOutputBytes) throw process_error(program, "printed over 1 MiB");
    status = process->status();
  }
  if (*status != 0) throw process_error(program, fmt::format("ended with status {}", *status));
  return process->output;
}

S3Credentials parse_process_output(const std::string& output, const std::string& program) {
  const Json json = Json::parse(output, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) throw process_error(program, "printed no JSON object");
  const auto version = json.find("Version");
  if (version == json.end() || *version != 1) throw process_error(program, "did not print \"Version\": 1");
  const auto text_at = [&](const char* key) {
    const auto value = json.find(key);
    if (value == json.end() || value->is_null()) return std::string();
    if (!value->is_string()) throw process_error(program, fmt::format("printed no string as {}", key));
    return value->get<std::string>();
  };
  S3Credentials credentials{.key_id = text_at("AccessKeyId"),
                            .secret = text_at("SecretAccessKey"),
                            .token = text_at("SessionToken")};
  if (credentials.key_id.empty() || credentials.secret.empty())
    throw process_error(program, "did not print both AccessKeyId and SecretAccessKey");
  const std::string expiration = text_at("Expiration");
  if (!expiration.empty()) {
    credentials.expiry = parse_expiry(expiration);
    if (!credentials.expiry) throw process_error(program, "printed an Expiration that is no ISO 8601 time");
  }
  if (credentials.has_expired()) throw process_error(program, "printed credentials that have expired");
  check_credentials(credentials);
  return credentials;
}

}  // namespace

S3Credentials run_credential_process(const std::string& command_line, double most_seconds,
                                     const std::function<bool()>& is_cancelled) {
  Strings words;
  try {
    words = shell_split(command_line);
  } catch (const Error&) {
    words.clear();  // That error would quote the line.
  }
  if (words.empty())
    throw usage_error("the profile's credential_process is no command line", "check its quotes");
  return parse_process_output(output_of(words, most_seconds, is_cancelled), words.front());
}

double seconds_until_renewal(double seconds_left, double fraction) {
  // botocore begins to renew 15 minutes ahead, so programs that keep a cache give new credentials by then.
  constexpr double kLongestLeadSeconds = 15 * 60;
  constexpr double kShortestWaitSeconds = 1;
  const double longest_lead = std::min(kLongestLeadSeconds, seconds_left / 2);
  // The last third is left for further tries.
  const double lead = longest_lead * (1 - (fraction * 2 / 3));
  return std::max(seconds_left - lead, kShortestWaitSeconds);
}

}  // namespace feedbench
