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
    const std::string flag = words[at].substr(0, words[at].find('='));
    if (has(private_flags, words[at - 1])) {
      words[at] = kLeftOut;
    } else if (has(private_flags, flag) && flag != words[at]) {
      words[at] = flag + "=" + kLeftOut;
    }
  }
  return shell_line(words);
}

}  // namespace feedbench
