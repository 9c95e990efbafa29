#include "config/name_list.hpp"

#include "hydra_syntax.hpp"

namespace feedbench {
namespace {

/// The brackets, if the whole text is one list.
std::optional<Bracketed> whole_list(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  std::optional<Bracketed> list = leading_bracket(text);
  if (!list || list->length != text.size()) return std::nullopt;
  return list;
}

/// Quotes are added only if the bare name might be read as something else.
std::string list_entry(const std::string& name) {
  const bool has_syntax = name.find_first_of("[]{}(),:='\"\\ \t") != std::string::npos;
  return has_syntax || is_null_word(name) ? in_quotes(name) : name;
}

}  // namespace

std::string text_of_names(const Strings& names) {
  if (names.size() == 1) return whole_list(names.front()) ? "./" + names.front() : names.front();
  Strings entries;
  for (const std::string& name : names) entries.push_back(list_entry(name));
  return "[" + join(entries, ", ") + "]";
}

Strings names_in_text(std::string_view text) {
  const std::optional<Bracketed> list = whole_list(text);
  if (!list) return {std::string(text)};
  Strings names;
  for (const std::string_view item : list->items) {
    const std::string_view word = without_padding(item);
    const bool is_name = !is_null_word(word) && !word.starts_with('[') && !word.starts_with('{');
    names.push_back(is_name ? unquoted(word) : "");
  }
  return names;
}

}  // namespace feedbench
