#include "config/keys.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/value_types.hpp"
#include "config/values.hpp"

namespace feedbench {
namespace {

bool matches(std::string_view pattern, std::string_view name) {
  if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
  return pattern.starts_with('*') ? name.ends_with(pattern.substr(1)) : name == pattern;
}

std::string_view section_of(std::string_view name) { return name.substr(0, name.find('.')); }
std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// SCHEME:/NAME and SCHEME//NAME would be folders on the local disk.
void refuse_mistyped_url(std::string_view text, const Strings& schemes) {
  const std::string start = lower(trim(text));
  for (const auto& scheme : schemes) {
    if (is_url(text) || !(start.starts_with(scheme + ":") || start.starts_with(scheme + "//"))) continue;
    throw usage_error("looks like a mistyped URL",
                      "begin it with " + scheme + "://, or with ./ for a folder of that name");
  }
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
    if (const Key* earlier = declared(key.name)) {
      if (earlier->fallback != key.fallback || earlier->help != key.help)
        throw std::logic_error("two different keys have the name " + key.name);
      continue;
    }
    const auto last_of_section = std::find_if(keys_.rbegin(), keys_.rend(), [&](const Key& other) {
      return section_of(other.name) == section_of(key.name);
    });
    keys_.insert(last_of_section == keys_.rend() ? keys_.end() : last_of_section.base(), key);
  }
}

Key* KeyTable::declared(const std::string& name) {
  const auto found = std::ranges::find(keys_, name, &Key::name);
  return found == keys_.end() ? nullptr : &*found;
}

void KeyTable::set_choices(const std::string& name, const Strings& choices) {
  std::string unused;
  if (Key* key = declared(name)) key->value.spell = choice(unused, choices).spell;
  complete_help(name, listed(choices, "or"));
}

void KeyTable::explain_refusal(const std::string& name, const std::string& word, const std::string& reason) {
  Key* key = declared(name);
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
    key.value.spell = [spell = key.value.spell, schemes, fix](std::string_view text) {
      if (is_url(text) && !has(schemes, lower(url_scheme(text))))
        throw usage_error("is an address of a kind that feedbench cannot read", fix);
      refuse_mistyped_url(text, schemes);
      return spell(text);
    };
  }
}

void KeyTable::complete_help(const std::string& name, const std::string& text) {
  constexpr std::string_view kGap = "{}";
  Key* key = declared(name);
  if (key != nullptr && contains(key->help, kGap)) key->help.replace(key->help.find(kGap), kGap.size(), text);
}

void KeyTable::add_section_spelling(const std::string& older, const std::string& section) {
  sections_[older] = section;
}

const Key* KeyTable::find(std::string_view spelling) const {
  std::string name = lower(spelling);
  if (const auto older = sections_.find(std::string(section_of(name))); older != sections_.end())
    name.replace(0, older->first.size(), older->second);
  const auto found = std::ranges::find_if(
      keys_, [&](const Key& key) { return matches(key.name, name) || has(key.older_spellings, name); });
  return found == keys_.end() ? nullptr : &*found;
}

std::string KeyTable::nearest(std::string_view spelling) const {
  const std::string typed = lower(spelling.substr(0, 200));
  std::pair<size_t, std::string> best{SIZE_MAX, ""};
  for (const Key& key : keys_) {
    if (key.effect != Key::Effect::kHonoured) continue;
    Strings spellings = key.older_spellings;
    spellings.push_back(key.name);
    for (const auto& name : spellings) {
      // The right name in the wrong section, or in none, is as near as a slip of two letters.
      const size_t distance =
          std::min(edit_distance(typed, name), 2 + edit_distance(last_part(typed), last_part(name)));
      if (distance < best.first) best = {distance, name};
    }
  }
  return best.second;
}

const std::string& Values::text(const std::string& key) const {
  const auto found = texts_.find(key);
  if (found == texts_.end()) throw std::logic_error("no descriptor declares the key " + key);
  return found->second;
}

void Values::store(const Keys& keys) const {
  for (const Key& key : keys) key.value.store(text(key.name));
}

}  // namespace feedbench
