#include "endpoints.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/input_file.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kMostTemplateEndpoints = 1024;
constexpr const char* kLastResortVariable = "S3_ENDPOINT";
constexpr const char* kBetweenEndpoints = ", \t\r\n";

/// The numbers that "1...8" stands for. They have the width of the first, as in "01...12".
Strings expand_range(std::string_view range) {
  constexpr std::string_view kDots = "...";
  const std::string_view first_digits = range.substr(0, range.find(kDots));
  const std::string_view last_digits =
      range.substr(std::min(first_digits.size() + kDots.size(), range.size()));
  const std::optional<uint64_t> first = parse_digits(first_digits);
  const std::optional<uint64_t> last = parse_digits(last_digits);
  if (!first || !last || *first > *last) {
    throw usage_error("S3_ENDPOINT_TEMPLATE has braces without a rising range in them",
                      "write it as http://10.0.0.{1...8}:9000, with three dots");
  }
  // One number too many is enough for the caller to refuse the template.
  const uint64_t steps = std::min(*last - *first, kMostTemplateEndpoints);
  Strings numbers;
  for (uint64_t step = 0; step <= steps; ++step)
    numbers.push_back(fmt::format("{:0{}}", *first + step, first_digits.size()));
  return numbers;
}

/// Adds a URL to `urls` for each combination of the numbers in the ranges of `pattern`.
void expand_pattern(std::string_view pattern, Strings& urls) {
  Strings beginnings{""};
  while (true) {
    const size_t open = pattern.find('{');
    const size_t close = pattern.find('}', open);
    const bool is_last_piece = close == std::string_view::npos;
    const std::string_view text = is_last_piece ? pattern : pattern.substr(0, open);
    const Strings numbers =
        is_last_piece ? Strings{""} : expand_range(pattern.substr(open + 1, close - open - 1));
    if (urls.size() + (beginnings.size() * numbers.size()) > kMostTemplateEndpoints) {
      throw usage_error(fmt::format("S3_ENDPOINT_TEMPLATE stands for over {} endpoints, which is the limit",
                                    kMostTemplateEndpoints),
                        "check its ranges");
    }
    Strings longer;
    for (const std::string& beginning : beginnings) {
      for (const std::string& number : numbers)
        longer.push_back(fmt::format("{}{}{}", beginning, text, number));
    }
    beginnings = std::move(longer);
    if (is_last_piece) break;
    pattern.remove_prefix(close + 1);
  }
  urls.insert(urls.end(), beginnings.begin(), beginnings.end());
}

Strings endpoints_of_list(const std::string& list) { return split(list, kBetweenEndpoints); }

Strings endpoints_of_template(const std::string& patterns) {
  Strings urls;
  for (const std::string& pattern : endpoints_of_list(patterns)) expand_pattern(pattern, urls);
  return urls;
}

Strings endpoints_of_file(const std::string& path) {
  const std::string text = read_text_input(
      path, {.what = "endpoint file", .limit = kMiB, .fix = "correct S3_ENDPOINT_FILE, or unset it"});
  Strings urls;
  for_each_line(text, [&](std::string_view line, size_t /*number*/) {
    const std::string_view url = trim(line.substr(0, line.find('#')));
    if (!url.empty()) urls.emplace_back(url);
  });
  return urls;
}

/// The endpoints of a variable, which must name some if it is set.
NamedEndpoints endpoints_of_variable(const char* name, Strings (*parse)(const std::string&)) {
  const std::string value = environment(name);
  if (trim(value).empty()) return {};
  Strings urls = parse(value);
  if (urls.empty()) throw usage_error(fmt::format("{} names no endpoint", name), "add one, or unset it");
  return {.urls = std::move(urls), .source = name};
}

NamedEndpoints endpoints_of_profile(const AwsProfile& profile) {
  const std::string section = profile.settings["services"];
  if (!section.empty() && !profile.services) {
    throw usage_error(fmt::format("the AWS profile {} names the services {}, which the config file lacks",
                                  profile.name, section),
                      fmt::format("add the section [services {}], or correct the name", section));
  }
  const std::string of_services = profile.services.value_or(AwsSettings())["s3.endpoint_url"];
  return {.urls = endpoints_of_list(first_set({of_services, profile.settings["endpoint_url"]})),
          .source = "the AWS profile " + profile.name};
}

NamedEndpoints endpoints_of_aws_settings(const AwsProfile& profile) {
  NamedEndpoints found = endpoints_of_variable("AWS_ENDPOINT_URL_S3", endpoints_of_list);
  if (found.urls.empty()) found = endpoints_of_variable("AWS_ENDPOINT_URL", endpoints_of_list);
  if (found.urls.empty()) found = endpoints_of_profile(profile);
  return found;
}

/// Other programs read this variable too, and take HOST:PORT alone. So it may be set for their sake.
NamedEndpoints endpoints_of_last_resort() {
  NamedEndpoints found = endpoints_of_variable(kLastResortVariable, endpoints_of_list);
  if (found.urls.empty()) return found;
  found.secure_by_default = true;
  found.notes.push_back(fmt::format("the endpoint is that of {}", kLastResortVariable));
  return found;
}

}  // namespace

NamedEndpoints configured_endpoints(const AwsProfile& profile) {
  NamedEndpoints found = endpoints_of_variable("S3_ENDPOINT_URIS", endpoints_of_list);
  if (found.urls.empty()) found = endpoints_of_variable("S3_ENDPOINT_TEMPLATE", endpoints_of_template);
  if (found.urls.empty()) found = endpoints_of_variable("S3_ENDPOINT_FILE", endpoints_of_file);
  if (found.urls.empty()) {
    found = endpoints_of_aws_settings(profile);
    // To honour it would send the requests, signed with this store's key, to Amazon.
    if (!found.urls.empty() &&
        profile.is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls")) {
      found.notes.push_back(fmt::format(
          "ignore_configured_endpoint_urls has no effect, so the endpoint is that of {}; remove it there to "
          "measure Amazon S3",
          found.source));
    }
  }
  if (found.urls.empty()) return endpoints_of_last_resort();
  const Strings passed_over = endpoints_of_list(environment(kLastResortVariable));
  if (!passed_over.empty() && passed_over != found.urls)
    found.notes.push_back(
        fmt::format("{} is not used, since {} comes first", kLastResortVariable, found.source));
  return found;
}

std::string amazon_endpoint(const std::string& region, const AwsProfile& profile) {
  const std::string dual_stack_of_s3 = lower(profile.settings["s3.use_dualstack_endpoint"]);
  const bool is_dual_stack = dual_stack_of_s3.empty()
                                 ? profile.is_on("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint")
                                 : dual_stack_of_s3 == "true";
  const bool is_fips = profile.is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
  const char* domain = region.starts_with("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
  return fmt::format("https://s3{}{}.{}.{}", is_fips ? "-fips" : "", is_dual_stack ? ".dualstack" : "",
                     region, domain);
}

}  // namespace feedbench
