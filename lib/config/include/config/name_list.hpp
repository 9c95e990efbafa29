#pragma once

// The text of a key that takes one file or folder name, or a list of them. A list is written as in Hydra:
// [a, 'b,c']. One name that would read as a list has "./" in front, which names the same folder.

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace feedbench {

/// The text of these names, of which there must be at least one. A single name stands without brackets.
std::string text_of_names(const Strings& names);
/// The names in such a text: at least one. An entry of a list that is null, a list or a map gives an empty
/// name.
Strings names_in_text(std::string_view text);

}  // namespace feedbench
