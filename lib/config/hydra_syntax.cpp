#include "hydra_syntax.hpp"

#include "base/text.hpp"

namespace feedbench {
namespace {

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

/// In quotes, backslashes are escapes only directly before a quote of the same sort.
std::string without_quotes(std::string_view word) {
  const char quote = word[0];
  std::string text;
  for (const char c : word.substr(1)) {
    if (c == quote) text.resize(text.size() - ((final_backslashes(text) + 1) / 2));
    text += c;
  }
  text.pop_back();
  return text;
}

}  // namespace

std::optional<Bracketed> leading_bracket(std::string_view text) {
  Bracketed found;
  size_t depth = 0;
  size_t item_start = 1;
  char quote = 0;
  char previous = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') {
      ++at;
    } else if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (is_one_of(c, "'\"") && is_one_of(previous, "{[,:")) {
      quote = c;
    } else if (is_one_of(c, "{[")) {
      ++depth;
    } else if (depth == 1 && is_one_of(c, ",]}")) {
      found.items.push_back(text.substr(item_start, at - item_start));
      item_start = at + 1;
      found.length = at + 1;
      if (c != ',') return found;
    } else if (is_one_of(c, "]}")) {
      --depth;
    }
    if (!is_one_of(c, " \t")) previous = c;
  }
  return std::nullopt;
}

std::string_view without_padding(std::string_view text) {
  const std::string_view trimmed = trim(text);
  if (final_backslashes(trimmed) % 2 == 0) return trimmed;
  return text.substr(trimmed.data() - text.data(), trimmed.size() + 1);
}

bool is_quoted(std::string_view word) {
  return word.size() > 1 && word.front() == word.back() && is_one_of(word[0], "'\"");
}

bool is_null_word(std::string_view word) { return lower(word) == "null"; }

std::string unquoted(std::string_view word) {
  if (is_quoted(word)) return without_quotes(word);
  std::string text;
  while (!word.empty()) {
    size_t length = 1;
    if (word.starts_with("${")) {
      const auto braces = leading_bracket(word.substr(1));
      length = braces ? 1 + braces->length : word.size();
    } else if (word.size() > 1 && word[0] == '\\' && is_one_of(word[1], "\\()[]{}:=, \t")) {
      word.remove_prefix(1);
    }
    text += word.substr(0, length);
    word.remove_prefix(length);
  }
  return text;
}

std::string in_quotes(std::string_view text) {
  std::string word = "'";
  for (const char c : text) {
    if (c == '\'') word.append(final_backslashes(word) + 1, '\\');
    word += c;
  }
  word.append(final_backslashes(word), '\\');
  return word + "'";
}

size_t final_backslashes(std::string_view text) { return text.size() - (text.find_last_not_of('\\') + 1); }

}  // namespace feedbench
