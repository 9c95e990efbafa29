#include "report/publish.hpp"

#include <filesystem>

#include "base/ownership.hpp"
#include "results/json_input.hpp"

namespace feedbench {

void publish_report_file(const std::string& path, const std::string& text, std::string_view signature) {
  if (std::filesystem::is_symlink(path) || !stored_file_contains(path, signature)) keep_earlier(path);
  publish_file(path, text);
}

}  // namespace feedbench
