#pragma once

// Readers for /proc and /sys. A file or folder that is missing or unreadable reads as empty.

#include <optional>
#include <string>

#include "base/text.hpp"
#include "os/facts.hpp"

namespace feedbench {

/// The lines of a file that are not empty.
Strings lines_of(const std::string& path);
/// The value of a file that holds one unsigned number. Nothing for other content, such as "max" or "-1".
std::optional<uint64_t> number_in(const std::string& path);
/// The "name: value" lines of a file. A name that repeats keeps its first place and its last value.
Properties properties_in(const std::string& path);
/// The value in bytes of a property such as "123 kB". Nothing if it is missing or is no number.
std::optional<uint64_t> bytes_of(const Properties& properties, std::string_view name);
/// The names of a folder's entries, in no order.
Strings names_in(const std::string& folder);

}  // namespace feedbench
