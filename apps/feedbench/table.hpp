#pragma once

// The command line as data. The parser, the man page and the bash completion all come from it.
#pragma once

#include "app.hpp"

namespace feedbench {

struct Flag {
  enum class Takes : uint8_t { kNothing, kOne, kOneEachTime, kMany };

  std::string names;  ///< "-w,--workload", or a word without dashes for a positional argument.
  std::string value;  ///< How help shows it.
  std::string help;
  std::function<void(const std::string&)> set;  ///< Throws a usage error.
  Takes takes = Takes::kOne;
  bool required = false;
};

struct Subcommand {
  std::string name;
  int (*function)(const Options&);
  std::string help;
  std::string example;
  std::vector<Flag> flags;
};

/// The flags write to `options`, which must outlive them.
std::vector<Subcommand> command_table(Options& options);

constexpr const char* kPurpose =
    "How many accelerators can this storage keep fed? feedbench emulates training to find out.";
constexpr const char* kExitStatuses =
    "0 complete, 1 failed, 2 bad usage, 3 AU missed under --require-au, 128+N signal N.";

std::string man_page(const std::vector<Subcommand>& table);
std::string bash_completion(const std::vector<Subcommand>& table);

}  // namespace feedbench
