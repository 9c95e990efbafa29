#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace feedbench {

/// No key has a longer spelling.
constexpr size_t kLongestKey = 200;

/// How the text of a key is checked, and the field that it fills. config/value_types.hpp makes them.
struct ValueType {
  /// Checks `text`, and returns its plain spelling as a YAML scalar. Throws a usage error.
  std::function<std::string(std::string_view text)> spell;
  /// Parses text that has been checked into the field. Empty in a key that is only declared.
  std::function<void(std::string_view text)> store;
  /// For paths: text that means the same on every host and in any current folder. Otherwise empty.
  std::function<std::string(std::string_view text, const std::string& base_folder)> resolve;
  bool takes_urls = false;
  bool is_name = false;  ///< Of one file or folder, so blanks count and a list is refused.
};

/// One workload key. Parsing, overrides, suggestions and `configview --keys` all read this declaration.
struct Key {
  enum class Effect : uint8_t {
    kHonoured,
    kNone,     ///< Steers only the Python benchmark: accepted, with a note.
    kRefused,  ///< Would change what storage sees in a way that feedbench does not emulate.
  };

  std::string name;  ///< A final '*' matches any ending, and a first '*' any beginning.
  std::string fallback;
  std::string help;
  ValueType value;  ///< Empty unless the key is honoured.
  Strings older_spellings;
  Effect effect = Effect::kHonoured;
  bool secret = false;  ///< Its value is never shown or stored.
};
using Keys = std::vector<Key>;

/// The keys of one list, then those of the other.
Keys operator+(Keys first, const Keys& second);
/// The same keys, tied to no field, so that they can outlive the settings that declared them.
Keys without_fields(Keys keys);
Strings names_of(const Keys& keys);

/// The keys that a struct of settings declares in its member `Keys keys()`.
template <class TypedSettings>
Keys keys_of() {
  TypedSettings settings;
  return without_fields(settings.keys());
}

/// Every key that a program accepts. It is filled at start-up, and only read afterwards.
class KeyTable {
 public:
  /// Descriptors may share a key, but a different one with the same name is a std::logic_error. Keys are kept
  /// by section, in the order in which they came.
  void add(const Keys& keys);
  /// Lets a key take only these words, in any letter case. A "{}" in its help becomes their list.
  void set_choices(const std::string& name, const Strings& choices);
  /// Says why a word is not among a key's choices, in the error that refuses it.
  void explain_refusal(const std::string& name, const std::string& word, const std::string& reason);
  /// Lets every key that takes URLs take only those with these schemes. `fix` is for any other.
  void set_url_schemes(const Strings& schemes, const std::string& fix);
  /// Replaces a "{}" in the help of a key.
  void complete_help(const std::string& name, const std::string& text);
  /// Accepts `older`.KEY for every `section`.KEY.
  void add_section_spelling(const std::string& older, const std::string& section);

  [[nodiscard]] const Keys& keys() const { return keys_; }
  /// The key that is spelled so, now or in an older way. Null when there is none.
  [[nodiscard]] const Key* find(std::string_view spelling) const;
  /// The key that someone who typed `spelling` most likely meant.
  [[nodiscard]] std::string nearest(std::string_view spelling) const;
  /// The reference page of all keys, in Markdown.
  [[nodiscard]] std::string reference() const;

 private:
  /// Null for a key that no descriptor in the tables has declared.
  Key* declared(const std::string& name);

  Keys keys_;
  std::map<std::string, std::string> sections_;  ///< By older spelling.
};

}  // namespace feedbench
