#include "base/redactor.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>

namespace feedbench {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_part_of_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_.-", {&c, 1});
}

/// Whether the '=', ':' or blank at that position stands between the name of a secret and its value.
bool precedes_secret(std::string_view line, size_t at) {
  size_t end = at;
  while (end > 0 && end + 3 > at && contains("'\"\\", line.substr(end - 1, 1))) --end;
  size_t begin = end;
  while (begin > 0 && is_part_of_name(line[begin - 1])) --begin;
  const std::string_view before = line.substr(0, begin);
  const std::string_view name = line.substr(begin, end - begin);
  if (name == "Bearer") return line[at] == ' ';
  if (before.ends_with('/') || !is_secret_name(name)) return false;
  // As in `--password VALUE`, `-genv NAME VALUE` and `configure set NAME VALUE`.
  const bool takes_next_word = name.starts_with('-') || before.ends_with("env ") ||
                               before.ends_with(" set ") || before.ends_with("mca ");
  return line[at] != ' ' || takes_next_word;
}

/// The position of the first separator, from `from` on, that precedes a secret.
size_t separator_before_secret(std::string_view line, size_t from = 0) {
  size_t at = line.find_first_of("=: ", from);
  while (at != kNowhere && !precedes_secret(line, at)) at = line.find_first_of("=: ", at + 1);
  return at;
}

/// The first word of `text`, or all between the quotes that it begins with.
std::string_view first_value(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  if (!text.starts_with('"') && !text.starts_with('\'')) return text.substr(0, text.find_first_of(" \t\r\n"));
  return text.substr(1, text.find(text.front(), 1) - 1);
}

/// The PASSWORD of each SCHEME://USER:PASSWORD@HOST.
std::vector<std::string_view> url_passwords(std::string_view text) {
  constexpr std::string_view kAfterScheme = "://";
  std::vector<std::string_view> passwords;
  for (size_t at = text.find(kAfterScheme); at != kNowhere; at = text.find(kAfterScheme, at + 1)) {
    const std::string_view rest = text.substr(at + kAfterScheme.size());
    const std::string_view word = rest.substr(0, rest.find_first_of(" ,\t\r\n"));
    const size_t colon = word.find(':');
    const size_t slash = word.find('/');
    const size_t host = word.rfind('@');
    if (host == kNowhere || colon > std::min(host, slash) || word.starts_with('[')) continue;
    // A password may hold a slash, and a path an @.
    const bool is_port = slash < host && parse_digits(word.substr(colon + 1, slash - colon - 1));
    if (!is_port) passwords.push_back(word.substr(colon + 1, host - colon - 1));
  }
  return passwords;
}

/// `secrets` are views of `text`, and may overlap.
std::string without(std::string_view text, std::vector<std::string_view> secrets) {
  std::ranges::sort(secrets, {}, [](std::string_view secret) { return secret.data(); });
  std::string out;
  size_t copied = 0;
  for (const std::string_view secret : secrets) {
    const auto start = static_cast<size_t>(secret.data() - text.data());
    if (start >= copied) out.append(text.substr(copied, start - copied)).append(kRedacted);
    copied = std::max(copied, start + secret.size());
  }
  return out.append(text.substr(copied));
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
    const size_t separator = separator_before_secret(line);
    const std::string_view kept = separator != kNowhere ? line.substr(0, separator + 1) : line;
    // Only a map in braces and the query of a URL have names inside a value.
    const bool is_in_plain_value = is_yaml && separator != line.find_first_of("=:") &&
                                   kept.find_first_of("{?") == std::string_view::npos;
    if (separator == kNowhere || is_in_plain_value) {
      out += line;
      continue;
    }
    out += kept;
    if (kept.ends_with(':')) out += ' ';
    out += kRedacted;
    out += is_yaml ? closers_for(kept) : "";
    out += '\n';
  }
  return without(out, url_passwords(out));
}

}  // namespace

bool is_secret_name(std::string_view name) {
  static const Strings words{"access_key",   "secret",         "password",      "passwd",
                             "passphrase",   "api_key",        "api_token",     "auth_token",
                             "access_token", "security_token", "session_token", "private_key"};
  std::string plain = lower(name);
  std::ranges::replace(plain, '-', '_');
  // Models have tokens too.
  const bool is_token =
      name.ends_with("TOKEN") || name.ends_with("_PASS") || name == "--token" || plain.ends_with(".token");
  return is_token ||
         std::ranges::any_of(words, [&](const std::string& word) { return contains(plain, word); });
}

std::vector<std::string_view> find_secrets(std::string_view typed) {
  std::vector<std::string_view> secrets = url_passwords(typed);
  for (size_t at = separator_before_secret(typed); at != kNowhere;
       at = separator_before_secret(typed, at + 1)) {
    const std::string_view value = first_value(typed.substr(at + 1));
    // A reference to a variable gives nothing away.
    if (!value.empty() && !value.starts_with("${")) secrets.push_back(value);
  }
  return secrets;
}

std::string redacted(std::string_view typed) { return without(typed, find_secrets(typed)); }

Redactor Redactor::of_environment() {
  Redactor redactor;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('='));
    const std::string_view value = variable.substr(std::min(name.size() + 1, variable.size()));
    if (is_secret_name(name)) redactor.add(value);
  }
  return redactor;
}

void Redactor::add(std::string_view secret) {
  constexpr size_t kShortest = 8;
  if (secret.size() >= kShortest && !has(secrets_, secret)) secrets_.emplace_back(secret);
}

void Redactor::add_from(std::string_view typed) {
  for (const std::string_view secret : find_secrets(typed)) add(secret);
}

std::string Redactor::operator()(std::string_view text) const {
  std::vector<std::string_view> found;
  for (const std::string& secret : secrets_) {
    for (size_t at = text.find(secret); at != kNowhere; at = text.find(secret, at + 1))
      found.push_back(text.substr(at, secret.size()));
  }
  return without(text, std::move(found));
}

std::string log_without_secrets(std::string_view text) { return blank_secrets(text, false); }

std::string yaml_without_secrets(std::string_view text) { return blank_secrets(text, true); }

}  // namespace feedbench
