// Quotes and splits command lines by the rules of a POSIX shell.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/redactor.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

bool needs_no_quotes(char c) {
  constexpr std::string_view kPlainPunctuation = "_-+=:,./@%";
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(kPlainPunctuation, {&c, 1});
}

}  // namespace

std::string shell_quote(std::string_view word) {
  if (!word.empty() && std::ranges::all_of(word, needs_no_quotes)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) {
    if (c == '\'') {
      // Nothing can be escaped between single quotes, so they are closed and opened again around this one.
      quoted += R"('\'')";
    } else {
      quoted += c;
    }
  }
  return quoted + "'";
}

std::string shell_line(const Strings& words) {
  Strings quoted;
  for (const auto& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

// wordexp(3) cannot do this job: it always expands variables, "~" and globs.
Strings shell_split(std::string_view line) {
  constexpr char kNoQuote = 0;
  Strings words;
  bool in_word = false;
  char open_quote = kNoQuote;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (open_quote == kNoQuote && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    const bool opens_quote = open_quote == kNoQuote && (c == '\'' || c == '"');
    const bool escapes_next = c == '\\' && open_quote != '\'' && i + 1 < line.size();
    if (c == open_quote) {
      open_quote = kNoQuote;
    } else if (opens_quote) {
      open_quote = c;
    } else if (escapes_next) {
      ++i;
      words.back() += line[i];
    } else {
      words.back() += c;
    }
  }
  if (open_quote != kNoQuote)
    throw usage_error(fmt::format("a quote is not closed in: {}", redacted(line)), "add the closing quote");
  return words;
}

}  // namespace feedbench
