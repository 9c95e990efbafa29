#pragma once

// The one place that says what a secret is, and takes it out of what is shown or stored.

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace feedbench {

/// What stands in place of a secret.
constexpr std::string_view kRedacted = "REDACTED";

/// Whether the name of a key, variable or option says that its value is a secret.
bool is_secret_name(std::string_view name);

/// The secrets in a word or a line that a user has typed, as views of it: the values in NAME=VALUE,
/// NAME:VALUE and NAME VALUE with such a name, and the password of a URL. A part of a path is no name.
std::vector<std::string_view> find_secrets(std::string_view typed);

/// That text without them. Call it before the text is quoted or cut.
std::string redacted(std::string_view typed);

/// Takes the secrets that it was given out of a text, such as the output of another program. A secret may be
/// an ordinary word, so results and advice do not pass through it.
class Redactor {
 public:
  /// Knows the values of this process's variables that have a secret's name.
  static Redactor of_environment();

  /// A value of a few characters is passed over, since it would be found in ordinary words.
  void add(std::string_view secret);
  /// Adds those that `find_secrets` finds.
  void add_from(std::string_view typed);

  [[nodiscard]] std::string operator()(std::string_view text) const;

 private:
  Strings secrets_;
};

/// For a log whose secrets nobody knows: the rest of each line is blanked after the first that is found.
std::string log_without_secrets(std::string_view text);
/// The same for config.yaml or overrides.yaml, which stays valid. A plain value is never taken for a name.
std::string yaml_without_secrets(std::string_view text);

}  // namespace feedbench
