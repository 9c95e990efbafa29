#include "config/keys.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/name_list.hpp"
#include "config/parse.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::string_view section_of(std::string_view name) { return name.substr(0, name.find('.')); }
std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// Refuses SCHEME:/NAME and SCHEME//NAME, which would otherwise be taken for folders on the local disk.
void refuse_mistyped_url(std::string_view text, const Strings& schemes) {
  if (is_url(text)) return;
  const std::string typed = lower(trim(text));
  for (const auto& scheme : schemes) {
    if (typed.starts_with(scheme + ":") || typed.starts_with(scheme + "//")) {
      throw usage_error("looks like a mistyped URL",
                        "begin it with " + scheme + "://, or with ./ for a folder of that name");
    }
  }
}

void check_url_scheme(std::string_view text, const Strings& schemes, const std::string& fix) {
  const std::string scheme = lower(url_scheme(text));
  if (is_url(text) && scheme != kFileScheme && !has(schemes, scheme))
    throw usage_error("is an address of a kind that feedbench cannot read", fix);
  refuse_mistyped_url(text, schemes);
}

/// How many edits lie between what was typed and a key's spelling.
size_t distance_to_spelling(std::string_view typed, std::string_view spelling) {
  // The right name in the wrong section, or in none, counts as a slip of this many letters.
  constexpr size_t kEditsForWrongSection = 2;
  const size_t as_a_whole = edit_distance(typed, spelling);
  const size_t in_another_section =
      kEditsForWrongSection + edit_distance(last_part(typed), last_part(spelling));
  return std::min(as_a_whole, in_another_section);
}

}  // namespace

Keys operator+(Keys first, const Keys& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Keys without_fields(Keys keys) {
  for (Key& key : keys) key.value.store = nullptr;
  return keys;
}

Strings names_of(const Keys& keys) {
  Strings names;
  for (const Key& key : keys) names.push_back(key.name);
  return names;
}

void KeyTable::add(const Keys& keys) {
  for (const Key& key : keys) {
    if (const Key* earlier = find_by_name(key.name)) {
      if (earlier->fallback != key.fallback || earlier->help != key.help)
        throw std::logic_error("two different keys have the name " + key.name);
      continue;
    }
    const auto last_of_section = std::find_if(keys_.rbegin(), keys_.rend(), [&](const Key& other) {
      return section_of(other.name) == section_of(key.name);
    });
    const bool starts_section = last_of_section == keys_.rend();
    keys_.insert(starts_section ? keys_.end() : last_of_section.base(), key);
  }
}

Key* KeyTable::find_by_name(const std::string& name) {
  const auto found = std::ranges::find(keys_, name, &Key::name);
  return found == keys_.end() ? nullptr : &*found;
}

void KeyTable::set_choices(const std::string& name, const Strings& choices) {
  // Only the check is taken from `choice`, so nothing is ever stored in this field.
  std::string unused_field;
  if (Key* key = find_by_name(name)) key->value.spell = choice(unused_field, choices).spell;
  complete_help(name, listed(choices, "or"));
}

void KeyTable::explain_refusal(const std::string& name, const std::string& word, const std::string& reason) {
  Key* key = find_by_name(name);
  if (key == nullptr) return;
  key->value.spell = [spell = key->value.spell, word, reason](std::string_view text) {
    try {
      return spell(text);
    } catch (Error& error) {
      if (lower(text) == word) error.cause += ": " + reason;
      throw;
    }
  };
}

void KeyTable::set_url_schemes(const Strings& schemes, const std::string& fix) {
  for (Key& key : keys_) {
    if (!key.value.takes_urls) continue;
    key.value.spell = [type = key.value, schemes, fix](std::string_view text) {
      for (const std::string& name : type.takes_list ? names_in_text(text) : Strings{std::string(text)})
        check_url_scheme(name, schemes, fix);
      return type.spell(text);
    };
  }
}

void KeyTable::complete_help(const std::string& name, const std::string& text) {
  constexpr std::string_view kPlaceholder = "{}";
  Key* key = find_by_name(name);
  if (key == nullptr) return;
  const size_t position = key->help.find(kPlaceholder);
  if (position != std::string::npos) key->help.replace(position, kPlaceholder.size(), text);
}

void KeyTable::add_section_spelling(const std::string& older, const std::string& section) {
  section_by_older_spelling_[older] = section;
}

const Key* KeyTable::find(std::string_view spelling) const {
  std::string name = lower(spelling);
  const std::string section(section_of(name));
  if (section_by_older_spelling_.contains(section))
    name.replace(0, section.size(), section_by_older_spelling_.at(section));
  const auto found = std::ranges::find_if(
      keys_, [&](const Key& key) { return matches(key.name, name) || has(key.older_spellings, name); });
  return found == keys_.end() ? nullptr : &*found;
}

std::string KeyTable::nearest(std::string_view spelling) const {
  const std::string typed = lower(spelling.substr(0, kLongestKey));
  std::string best;
  size_t best_distance = SIZE_MAX;
  for (const Key& key : keys_) {
    if (key.effect != Key::Effect::kHonoured) continue;
    Strings spellings = key.older_spellings;
    spellings.push_back(key.name);
    for (const auto& name : spellings) {
      const size_t distance = distance_to_spelling(typed, name);
      if (distance < best_distance) {
        best = name;
        best_distance = distance;
      }
    }
  }
  return best;
}

}  // namespace feedbench
