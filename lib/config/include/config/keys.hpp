#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "config/workload.hpp"

namespace feedbench {

/// One workload key, declared once. Parsing, overrides, suggestions and `configview --keys` all read this
/// table.
struct Key {
  enum class Effect : uint8_t {
    kHonoured,
    kNone,     ///< Steers only the Python benchmark: accepted, with a note.
    kRefused,  ///< Would change what storage sees in a way that feedbench does not emulate.
  };

  std::string name;  ///< A final '*' matches any ending, and a first '*' any beginning.
  std::string fallback;
  std::string help;
  /// Parses `text` into the workload, and returns the value's plain spelling as a YAML scalar.
  std::function<std::string(Workload&, std::string_view text)> assign;
  Strings older_spellings;
  Effect effect = Effect::kHonoured;
  bool secret = false;  ///< Its value is never shown or stored.
};

const std::vector<Key>& key_table();
/// The key that is spelled so, now or in an older way. Null when there is none.
const Key* find_key(std::string_view spelling);
/// The reference page of all keys, in Markdown.
std::string key_reference();

/// The key that someone who typed `spelling` most likely meant.
std::string nearest_key(std::string_view spelling);

}  // namespace feedbench
