// A process is known by its machine's boot, its namespaces, its id and the time of its start.

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "os/facts.hpp"

namespace feedbench {
namespace {

/// Equal for processes that see the same ids and start times, and may look at each other.
std::string process_space() {
  std::error_code ignored;
  return fmt::format("{}/{}/{}/{}", boot_id(),
                     std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string(),
                     std::filesystem::read_symlink("/proc/self/ns/time", ignored).string(), getuid());
}

/// In clock ticks since the boot. Empty for a process that has ended.
std::string start_time_of(const std::string& pid) {
  constexpr size_t kStartTime = 19;
  const std::string status = read_file("/proc/" + pid + "/stat").value_or("");
  const Strings fields = split(status.substr(status.rfind(')') + 1));
  return fields.size() > kStartTime && fields[0] != "Z" ? fields[kStartTime] : "";
}

}  // namespace

std::string process_identity() {
  return fmt::format("{} {} {}", process_space(), getpid(), start_time_of("self"));
}

std::optional<bool> is_running(const std::string& identity) {
  const Strings parts = split(identity);
  if (parts.size() != 3 || parts[0] != process_space() || !parse_digits(parts[1])) return std::nullopt;
  return start_time_of(parts[1]) == parts[2];
}

}  // namespace feedbench
