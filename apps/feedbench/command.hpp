#pragma once

// The command line as data. The parser, the man page and the bash completion all come from it.

#include <functional>

#include "base/text.hpp"

namespace feedbench {

class Registry;

struct Flag {
  enum class Takes : uint8_t { kNothing, kOne, kOneEachTime, kMany };

  std::string names;  ///< "-w,--workload", or a word without dashes for a positional argument.
  std::string value;  ///< How help shows it.
  std::string help;
  std::function<void(const std::string&)> set;  ///< Throws a usage error.
  Takes takes = Takes::kOne;
  bool required = false;
};
using Flags = std::vector<Flag>;

/// A command, with options of its own: its flags write to them, and `run` owns them.
struct Subcommand {
  std::string name;
  std::string help;
  std::string example;
  Flags flags;
  std::function<int()> run;  ///< Returns the exit status, or throws an Error.
};

constexpr const char* kPurpose =
    "How many accelerators can this storage keep fed? feedbench emulates training to find out.";
constexpr const char* kExitStatuses =
    "0 complete, 1 failed, 2 bad usage, 3 AU missed under --require-au, 128+N signal N.";

std::string man_page(const std::vector<Subcommand>& table);
std::string bash_completion(const std::vector<Subcommand>& table);

}  // namespace feedbench
