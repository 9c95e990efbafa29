#pragma once

#include <string>

namespace feedbench {

/// A cell of text in quotes. An apostrophe in front keeps a spreadsheet from taking the text for a formula.
std::string csv_text(const std::string& text);

}  // namespace feedbench
