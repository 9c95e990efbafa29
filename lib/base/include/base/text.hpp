#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedbench {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
/// Without the byte order mark that some editors put first.
std::string_view without_bom(std::string_view text);
std::string lower(std::string_view text);
/// The non-empty pieces between any of the `separators`.
Strings split(std::string_view text, std::string_view separators = " \t\r\n");
std::string join(const Strings& pieces, std::string_view separator);
/// "a, b or c", where `conjunction` is "or".
std::string listed(const Strings& items, std::string_view conjunction);
bool contains(std::string_view text, std::string_view part);
bool has(const Strings& list, std::string_view item);
/// The value of a string of decimal digits, and of nothing else.
std::optional<uint64_t> parse_digits(std::string_view text);
/// The number of single-character edits between two words.
size_t edit_distance(std::string_view a, std::string_view b);

/// A word as a POSIX shell would need it typed.
std::string shell_quote(std::string_view word);
std::string shell_line(const Strings& words);
/// Splits at blanks as a shell does, honouring quotes and backslashes but expanding nothing.
Strings shell_split(std::string_view line);

/// "1.50 GiB", "3 min 20 s", "2 files".
std::string format_bytes(double bytes);
std::string format_duration(double seconds);
std::string counted(uint64_t count, std::string_view noun);

/// Rows with their columns aligned, a line each.
std::string format_table(const std::vector<Strings>& rows);

/// An environment variable, or the empty string.
std::string environment(const char* name);

}  // namespace feedbench
