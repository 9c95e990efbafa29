#pragma once

// The quotes, escapes and brackets that Hydra's overrides and OmegaConf's interpolations share.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedbench {

/// How deep maps in an override, or interpolations, may lie in one another.
constexpr size_t kDeepestBrackets = 16;

struct Bracketed {
  std::vector<std::string_view> items;  ///< What its commas separate. At least one, which may be empty.
  size_t length = 0;                    ///< With both brackets.
};

/// The {…} or […] with which `text` begins. Nothing when it is not closed.
std::optional<Bracketed> leading_bracket(std::string_view text);

/// Without the blanks around it, but for one that a backslash keeps.
std::string_view without_padding(std::string_view text);
bool is_quoted(std::string_view word);
/// Whether it is `null`, in any letter case and without quotes.
bool is_null_word(std::string_view word);
/// What a word stands for, without its quotes or escapes. Interpolations stay as they are.
std::string unquoted(std::string_view word);
/// The word in quotes that stands for `text`.
std::string in_quotes(std::string_view text);
/// How many backslashes `text` ends with.
size_t final_backslashes(std::string_view text);

}  // namespace feedbench
