#pragma once

// The one reader of files that a user names or another program has written.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace feedbench {

/// A sort of input file, as messages speak of it.
struct InputFile {
  std::string what;  ///< "host file"
  uint64_t limit;    ///< The most bytes that one may have.
  std::string fix;   ///< For one that cannot be read, or is too large.
};

/// The whole of a file, a pipe or a terminal, and never a part of it. A file above the limit is refused
/// before it is read, and so is a device that has anything to read. A pipe has 5 s to get a writer, which may
/// then be silent for 2 minutes at a time.
///
/// Every Error names the path and has the status `kExitUsage`. Its code is `kUsage` for these refusals, and
/// otherwise that of the system call that failed.
std::string read_input(const std::string& path, const InputFile& input);

/// The same for text, which a file with a zero byte is not. The result has no byte order mark.
std::string read_text_input(const std::string& path, const InputFile& input);

/// Visits each line without its end, which is LF, CRLF or CR. Lines are numbered from 1.
void for_each_line(std::string_view text, const std::function<void(std::string_view, size_t)>& visit);

}  // namespace feedbench
