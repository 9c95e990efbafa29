#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "os/facts.hpp"

namespace feedbench {

/// Readers for /proc and /sys. A file that is missing reads as empty.
Strings lines_of(const std::string& path);
std::optional<uint64_t> number_in(const std::string& path);
/// A name that repeats keeps its first place and its last value.
Properties properties_in(const std::string& path);
/// A "123 kB" property, in bytes.
std::optional<uint64_t> bytes_of(const Properties& properties, std::string_view name);
Strings names_in(const std::string& folder);
/// The lowest value of `file` over this process's cgroup and those above it, in version 2 or in version 1.
std::optional<uint64_t> cgroup_limit(std::string_view controller, std::string_view file,
                                     std::string_view v1_file);

}  // namespace feedbench
