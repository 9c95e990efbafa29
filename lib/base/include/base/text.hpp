#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedbench {

using Strings = std::vector<std::string>;

// Searching, splitting and joining.

/// A view of `text` without the blanks, tabs and line endings at its two ends.
std::string_view trim(std::string_view text);
/// A view of `text` without the UTF-8 byte order mark that some editors put first.
std::string_view without_bom(std::string_view text);
/// `text` with its ASCII letters in lower case.
std::string lower(std::string_view text);
/// The non-empty pieces between any of the characters in `separators`.
Strings split(std::string_view text, std::string_view separators = " \t\r\n");
/// The pieces, with `separator` between each two.
std::string join(const Strings& pieces, std::string_view separator);
/// Whether `part` occurs in `text`.
bool contains(std::string_view text, std::string_view part);
/// Whether an element of `list` equals `item`.
bool has(const Strings& list, std::string_view item);
/// The value of a string of decimal digits. Nothing if it is empty, has any other character or exceeds 64
/// bits.
std::optional<uint64_t> parse_digits(std::string_view text);
/// The fewest insertions, deletions and replacements of one byte that turn `a` into `b` (Levenshtein
/// distance).
size_t edit_distance(std::string_view a, std::string_view b);

// Command lines.

/// A word as a POSIX shell would need it typed. It is quoted only if it has to be.
std::string shell_quote(std::string_view word);
/// The words as one line for a POSIX shell, each quoted by `shell_quote`.
std::string shell_line(const Strings& words);
/// Splits at blanks as a shell does, honouring quotes and backslashes but expanding nothing. Throws a usage
/// error for a quote that is not closed.
Strings shell_split(std::string_view line);

// Text for people to read.

/// `text` with "?" for each control character other than newline and tab, so that it cannot steer a terminal.
std::string printable(std::string text);
/// The items as a sentence lists them: "a, b or c", where `conjunction` is "or".
std::string listed(const Strings& items, std::string_view conjunction);
/// A size in the largest binary unit that it fills: "512 B", "1.50 GiB", "12.5 TiB".
std::string format_bytes(double bytes);
/// A time in units that suit its length: "250 us", "1.5 s", "3 min 20 s".
std::string format_duration(double seconds);
/// A regular noun's plural, whose ending comes before any "per": "files", "queries per second".
std::string plural(std::string_view noun);
/// A count and its noun, which is in the plural unless the count is 1: "2 files".
std::string counted(uint64_t count, std::string_view noun);
/// A line for each row, with the columns aligned left as a terminal shows them. Rows may differ in length.
std::string format_table(const std::vector<Strings>& rows);

/// The value of an environment variable, or the empty string if it is not set.
std::string environment(const char* name);

}  // namespace feedbench
