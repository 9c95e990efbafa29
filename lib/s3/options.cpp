#include "s3/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "credentials.hpp"
#include "endpoints.hpp"
#include "profile.hpp"
#include "url.hpp"

namespace feedbench {
namespace {

constexpr const char* kDefaultRegion = "us-east-1";

/// A region becomes a part of host names and of the Authorization header, so it must be a plain word.
void check_region(const std::string& region) {
  constexpr const char* kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
  if (region.find_first_not_of(kAllowed) != std::string::npos)
    throw usage_error(region + " is no S3 region", "write it as us-east-1");
}

uint64_t configured_attempts(const AwsProfile& profile) {
  const std::string text = first_set({environment("AWS_MAX_ATTEMPTS"), profile.settings["max_attempts"]});
  const std::optional<uint64_t> attempts = parse_digits(text);
  return attempts ? std::clamp<uint64_t>(*attempts, 1, kMostS3Attempts) : 0;
}

AddressingStyle configured_style(const AwsProfile& profile) {
  const std::string style = profile.settings["s3.addressing_style"];
  if (style.empty() || style == "auto") return AddressingStyle::kAuto;
  if (style == "path") return AddressingStyle::kPath;
  if (style == "virtual") return AddressingStyle::kVirtualHost;
  throw usage_error(fmt::format("the AWS profile {} has the addressing_style {}", profile.name, style),
                    "write auto, path or virtual");
}

/// The endpoints as whole URLs. A URL's own scheme wins over `secure`, as it does in MLCommons' DLIO.
Strings checked_urls(const NamedEndpoints& named, std::optional<bool> secure) {
  if (!secure && named.secure_by_default) secure = true;
  Strings urls;
  for (const std::string& written : named.urls) {
    std::string scheme;
    if (secure && !contains(written, "://")) scheme = *secure ? "https://" : "http://";
    try {
      urls.push_back(parse_endpoint(scheme + written).url);
    } catch (const Error& error) {
      throw usage_error(fmt::format("{}, in {}", error.cause, named.source), error.fix);
    }
  }
  return urls;
}

}  // namespace

S3Options complete_s3_options(S3Options given) {
  const AwsProfile profile = read_aws_profile();
  S3Options options = std::move(given);
  choose_credentials(options, profile);

  options.region = first_set({options.region, environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"),
                              profile.settings["region"]});
  check_region(options.region);

  options.ca_file = first_set({options.ca_file, environment("AWS_CA_BUNDLE"), profile.settings["ca_bundle"]});
  if (!options.ca_file.empty()) options.ca_file = absolute_path(options.ca_file);
  if (options.attempts == 0) options.attempts = configured_attempts(profile);

  NamedEndpoints named{.urls = options.endpoints, .source = "storage.storage_options.endpoint_url"};
  if (named.urls.empty()) named = configured_endpoints(profile);
  const bool is_amazon = named.urls.empty();
  if (is_amazon && options.region.empty()) {
    throw usage_error("no S3 endpoint is named",
                      "pass " + as_overrides({"storage.storage_options.endpoint_url=URL"}) +
                          " or set AWS_ENDPOINT_URL; for "
                          "Amazon S3, name the region instead");
  }
  if (is_amazon) named = {.urls = {amazon_endpoint(options.region, profile)}, .source = "the region"};
  options.endpoints = checked_urls(named, options.secure);
  options.notes.insert(options.notes.end(), named.notes.begin(), named.notes.end());
  if (is_amazon && lower(profile.settings["s3.use_accelerate_endpoint"]) == "true") {
    options.notes.emplace_back(
        "the AWS profile's use_accelerate_endpoint has no effect; to measure Transfer Acceleration, name "
        "its endpoint");
  }

  if (options.region.empty()) options.region = kDefaultRegion;
  if (options.style == AddressingStyle::kAuto) options.style = configured_style(profile);
  if (options.style == AddressingStyle::kAuto)
    options.style = is_amazon ? AddressingStyle::kVirtualHost : AddressingStyle::kPath;
  return options;
}

void check_bucket_is_supported(const std::string& url, const S3Options& options) {
  const std::string bucket = parse_object_name(url).bucket;
  const auto refuse = [&](const char* what, const char* fix) {
    return usage_error(fmt::format("{} names {}, which feedbench does not support", url, what), fix);
  };
  if (bucket.starts_with("arn:"))
    throw refuse("an ARN", "name the bucket, or the access point's alias, which ends in -s3alias");
  // Elsewhere these endings mean nothing.
  const auto is_amazon = [](const std::string& endpoint) { return contains(endpoint, ".amazonaws.com"); };
  if (std::ranges::none_of(options.endpoints, is_amazon)) return;
  constexpr const char* kUsePlainBucket = "use a general purpose bucket";
  if (bucket.ends_with("--x-s3") || bucket.ends_with("--xa-s3"))
    throw refuse("a directory bucket (S3 Express One Zone)", kUsePlainBucket);
  if (bucket.ends_with(".mrap")) throw refuse("a Multi-Region Access Point", "name one of its buckets");
  if (bucket.ends_with("--op-s3")) throw refuse("a bucket on Outposts", kUsePlainBucket);
}

}  // namespace feedbench
