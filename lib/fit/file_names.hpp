#pragma once

// What a file's path says of its part in a job.

#include <cstdint>
#include <string>
#include <string_view>

namespace feedbench::fit {

/// The `family_of` all usual pictures, which one dataset may mix.
constexpr std::string_view kPictures = "picture";

/// Stands for a path, with all its bits evenly spread.
uint64_t hash_of(std::string_view path);
/// Whether it belongs to the operating system, to a library or to the job's processes among themselves.
bool is_system_file(std::string_view path);
/// In lower case, without its first dot and without digits, which number shards: "tar.gz", "h", or nothing.
std::string ending_of(std::string_view path);
/// What files of that ending are grouped under.
std::string family_of(const std::string& ending);
/// Whether a written file is a log, a plot or the like, and so no checkpoint.
bool is_log_file(std::string_view path);

}  // namespace feedbench::fit
