#pragma once

#include <string>
#include <string_view>

namespace feedbench {

/// Writes `text` to `path` in one step. A file there is replaced if it contains `signature`, which shows that
/// feedbench wrote it. Anything else is kept under a numbered name, since another program's report cannot be
/// made again. Throws an Error when the file cannot be written.
void publish_report_file(const std::string& path, const std::string& text, std::string_view signature);

}  // namespace feedbench
