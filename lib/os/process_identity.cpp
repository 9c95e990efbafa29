// A process is known by its machine's boot, its namespaces, its id and the time of its start.

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "os/facts.hpp"

namespace feedbench {
namespace {

/// The boot, the namespaces and the user of this process. Processes for which these are equal see the same
/// process ids and start times, and may look at each other.
std::string process_scope() {
  std::error_code ignored;
  return fmt::format("{}/{}/{}/{}", boot_id(),
                     std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string(),
                     std::filesystem::read_symlink("/proc/self/ns/time", ignored).string(), getuid());
}

/// When a process started, in clock ticks since the boot. Empty for a process that has ended.
std::string start_time_of(const std::string& pid) {
  // These count from the end of the program's name, which is in parentheses and may hold anything. In proc(5)
  // they are the fields 3 and 22.
  constexpr size_t kStateField = 0;
  constexpr size_t kStartTimeField = 19;
  const std::string status = read_file("/proc/" + pid + "/stat").value_or("");
  const Strings fields = split(status.substr(status.rfind(')') + 1));
  if (fields.size() <= kStartTimeField) return "";
  const bool is_zombie = fields[kStateField] == "Z";
  return is_zombie ? "" : fields[kStartTimeField];
}

}  // namespace

std::string process_identity() {
  return fmt::format("{} {} {}", process_scope(), getpid(), start_time_of("self"));
}

std::optional<bool> is_running(const std::string& identity) {
  const Strings parts = split(identity);
  if (parts.size() != 3) return std::nullopt;
  const std::string& scope = parts[0];
  const std::string& pid = parts[1];
  const std::string& start_time = parts[2];
  if (scope != process_scope() || !parse_digits(pid)) return std::nullopt;
  return start_time_of(pid) == start_time;
}

}  // namespace feedbench
