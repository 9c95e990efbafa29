#include "secrets.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text.hpp"

namespace feedbench {
namespace {

bool is_part_of_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_.-", {&c, 1});
}

/// The position of the first '=' or ':' that follows the name of a secret.
std::optional<size_t> separator_before_secret(std::string_view line) {
  for (size_t at = line.find_first_of("=:"); at != std::string_view::npos;
       at = line.find_first_of("=:", at + 1)) {
    size_t end = at;
    while (end > 0 && contains("'\"", line.substr(end - 1, 1))) --end;
    size_t begin = end;
    while (begin > 0 && is_part_of_name(line[begin - 1])) --begin;
    const bool is_in_path = begin > 0 && line[begin - 1] == '/';
    if (!is_in_path && is_secret_name(line.substr(begin, end - begin))) return at;
  }
  return std::nullopt;
}

/// What closes the braces and the quote that are open at the end of `text`.
std::string closers_for(std::string_view text) {
  std::string closers;
  for (const char c : text) {
    const bool is_quoted = closers.starts_with('\'') || closers.starts_with('"');
    if (closers.starts_with(c)) {
      closers.erase(0, 1);
    } else if (!is_quoted && contains("'\"{", {&c, 1})) {
      closers.insert(0, 1, c == '{' ? '}' : c);
    }
  }
  return closers;
}

std::string blank_secrets(std::string_view text, bool is_yaml) {
  std::string out;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const auto separator = separator_before_secret(line);
    const std::string_view kept = separator ? line.substr(0, *separator + 1) : line;
    // Only a map in braces and the query of a URL have names inside a value.
    const bool is_in_plain_value = is_yaml && separator != line.find_first_of("=:") &&
                                   kept.find_first_of("{?") == std::string_view::npos;
    if (!separator || is_in_plain_value) {
      out += line;
      continue;
    }
    out += kept;
    if (kept.ends_with(':')) out += ' ';
    out += kRedacted;
    out += is_yaml ? closers_for(kept) : "";
    out += '\n';
  }
  return out;
}

}  // namespace

bool is_secret_name(std::string_view name) {
  static const Strings words{"access_key",    "secret",  "password", "passwd",
                             "session_token", "api_key", "api_token"};
  const std::string plain = lower(name);
  return std::ranges::any_of(words, [&](const std::string& word) { return contains(plain, word); });
}

std::string log_without_secrets(std::string_view text) { return blank_secrets(text, false); }

std::string yaml_without_secrets(std::string_view text) { return blank_secrets(text, true); }

}  // namespace feedbench
