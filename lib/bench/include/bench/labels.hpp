#pragma once

// Labels are what the user knows of a system and feedbench cannot see, such as its firmware.

#include <map>
#include <string>

namespace feedbench {

/// Values by name. Both are the user's own text, in UTF-8 and without control characters.
using Labels = std::map<std::string, std::string>;

/// The label by which reports call the storage.
constexpr const char* kNameLabel = "name";

/// Adds a label that was typed as NAME=VALUE. Throws a usage error whose cause goes on from the typed text.
void add_label(Labels& labels, const std::string& typed);

/// "firmware=4.2, rack=7". Empty for no labels.
std::string describe_labels(const Labels& labels);

}  // namespace feedbench
