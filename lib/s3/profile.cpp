// The INI library inih cannot read these files. It cuts a line at 200 bytes, whereas a session token has over
// 1,000, and only Debian's build lets a program raise that limit. It also cuts a section's name at 49 bytes,
// takes an indented setting for more of the value above it, and does not report a section that is empty.

#include "profile.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/input_file.hpp"

namespace feedbench {
namespace {

/// The text of the file that `variable` names, or else of ~/.aws/`usual_name`. As in botocore, a file that
/// cannot be opened counts as empty.
std::string read_profile_file(const char* variable, const std::string& usual_name) {
  std::string path = first_set({environment(variable), "~/.aws/" + usual_name});
  if (path.starts_with("~/")) path.replace(0, 1, environment("HOME"));
  try {
    return read_text_input(path, {.what = "AWS profile file",
                                  .limit = 16 * kMiB,
                                  .fix = "check AWS_CONFIG_FILE and AWS_SHARED_CREDENTIALS_FILE"});
  } catch (const Error& error) {
    if (error.code == ErrorCode::kUsage) throw;
    return "";
  }
}

/// The name in a line such as `[ profile  "my lab" ]`, without quotes and with one blank between its words.
std::string section_name(std::string_view line) {
  const std::string_view in_brackets = line.substr(1, line.find(']') - 1);
  Strings words = split(in_brackets);
  const bool may_be_quoted = words.size() > 1 && has({"profile", "services"}, words.front());
  if (!may_be_quoted) return join(words, " ");
  try {
    return join(shell_split(in_brackets), " ");
  } catch (const Error&) {
    return join(words, " ");  // The quote is not closed, so it is a part of the name.
  }
}

/// Collects the lines of a section. A setting without a value begins a block of those that are indented more.
class SectionReader {
 public:
  explicit SectionReader(AwsSettings& settings) : settings_(settings) {}

  void add_line(std::string_view whole_line) {
    const std::string_view line = trim(whole_line);
    const size_t separator = line.find_first_of("=:");
    if (separator == std::string_view::npos || line.starts_with('#') || line.starts_with(';')) return;
    const std::string name = lower(trim(line.substr(0, separator)));
    const std::string_view value = trim(line.substr(separator + 1));
    const size_t indent = whole_line.find_first_not_of(" \t");
    if (!block_.empty() && indent > block_indent_) {
      settings_.values[block_ + "." + name] = value;
      return;
    }
    settings_.values[name] = value;
    block_ = value.empty() ? name : "";
    block_indent_ = indent;
  }
  void end_block() { block_.clear(); }

 private:
  AwsSettings& settings_;
  std::string block_;
  size_t block_indent_ = 0;
};

/// Adds the settings of the sections with these names to `settings`. Returns whether there is such a section.
bool add_sections(std::string_view text, const Strings& names, AwsSettings& settings) {
  SectionReader reader(settings);
  bool is_in_section = false;
  bool found = false;
  for_each_line(text, [&](std::string_view whole_line, size_t /*number*/) {
    const std::string_view line = trim(whole_line);
    if (line.starts_with('[')) {
      is_in_section = has(names, section_name(line));
      found = found || is_in_section;
      reader.end_block();
    } else if (is_in_section) {
      reader.add_line(whole_line);
    }
  });
  return found;
}

/// Like `add_sections`. As in Python's configparser, a section that exists inherits from `[DEFAULT]`.
bool add_profile(std::string_view text, const Strings& names, AwsSettings& settings) {
  AwsSettings own;
  add_sections(text, {"DEFAULT"}, own);
  if (!add_sections(text, names, own)) return false;
  for (const auto& [name, value] : own.values) settings.values[name] = value;
  return true;
}

/// Lets a setting below `s3 =` or `s3api =` stand for one that the profile itself lacks. botocore does not,
/// but that is where the AWS command's endpoint plug-in has its `endpoint_url`.
void lift_s3_settings(AwsSettings& settings) {
  const AwsSettings written = settings;
  for (const auto& [name, value] : written.values) {
    if (name.starts_with("s3.") || name.starts_with("s3api."))
      settings.values.emplace(name.substr(name.find('.') + 1), value);
  }
}

}  // namespace

std::string first_set(const Strings& candidates) {
  const auto found =
      std::ranges::find_if(candidates, [](const std::string& value) { return !value.empty(); });
  return found == candidates.end() ? "" : *found;
}

std::string AwsSettings::operator[](const std::string& name) const {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

bool AwsProfile::is_on(const char* variable, const std::string& setting) const {
  return lower(first_set({environment(variable), settings[setting]})) == "true";
}

AwsProfile read_aws_profile() {
  const char* variable = environment("AWS_PROFILE").empty() ? "AWS_DEFAULT_PROFILE" : "AWS_PROFILE";
  const std::string chosen = environment(variable);
  AwsProfile profile{.name = first_set({chosen, "default"})};
  Strings config_sections{"profile " + profile.name};
  if (profile.name == "default") config_sections.push_back(profile.name);
  const std::string config = read_profile_file("AWS_CONFIG_FILE", "config");
  const std::string credentials = read_profile_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");

  const bool is_in_config = add_profile(config, config_sections, profile.settings);
  const bool is_in_credentials = add_profile(credentials, {profile.name}, profile.of_credentials_file);
  if (!chosen.empty() && !is_in_config && !is_in_credentials) {
    throw usage_error(fmt::format("{} names {}, which no profile file has", variable, profile.name),
                      fmt::format("correct it, or unset it; the section is [profile {0}] in the config file, "
                                  "and [{0}] in the credentials file",
                                  profile.name));
  }
  for (const auto& [name, value] : profile.of_credentials_file.values) profile.settings.values[name] = value;
  lift_s3_settings(profile.settings);

  AwsSettings services;
  const bool has_services = add_sections(config, {"services " + profile.settings["services"]}, services);
  if (has_services) profile.services = services;
  return profile;
}

}  // namespace feedbench
