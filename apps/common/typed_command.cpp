#include "typed_command.hpp"

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"

namespace feedbench {

std::string typed_command() {
  constexpr const char* kLeftOut = "...";
  const Strings private_flags{"--before-epoch", "--between-phases", "--after-run", "--mpi-params"};
  // `run_program` has overwritten the secrets there.
  Strings words = split(read_file("/proc/self/cmdline").value_or(""), std::string_view("\0", 1));
  if (words.empty()) return {};
  words.front() = std::filesystem::path(words.front()).filename();
  for (size_t at = 1; at < words.size(); ++at) {
    const std::string flag = words[at].substr(0, words[at].find_first_of("=:"));
    if (has(private_flags, words[at - 1])) {
      words[at] = kLeftOut;
    } else if (has(private_flags, flag) && flag != words[at]) {
      words[at] = flag + "=" + kLeftOut;
    } else if (contains(words[at], "endpoint") && contains(words[at], "@")) {
      // An endpoint need not have the form of a URL, and an "@" in it can only follow credentials.
      words[at] = flag + "=" + kLeftOut + words[at].substr(words[at].rfind('@'));
    }
  }
  return shell_line(words);
}

}  // namespace feedbench
