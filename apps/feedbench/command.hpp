#pragma once

// What every command of feedbench has. A command declares its flags to CLI11 once, and --help, the man page
// and the bash completion are all made from those declarations.

#include <CLI/CLI.hpp>
#include <functional>
#include <string>
#include <vector>

namespace feedbench {

/// One command, such as `feedbench run`.
struct Subcommand {
  CLI::App* parser = nullptr;  ///< The program's parser owns it.
  /// Does the work, once `parser` has parsed. Returns the exit status, or throws an Error. It owns the
  /// options that the command's flags write to, so it must outlive the parsing.
  std::function<int()> run;
  /// For a command that runs another: gets the words after "--" as they were typed. CLI11 would split some.
  std::vector<std::string>* wrapped_command = nullptr;
  /// For a command that takes another program's flags: gets each flag that it lacks, and throws a usage error
  /// for one that the other program has.
  void (*refuse_known_flag)(const std::string& flag) = nullptr;
};

/// Adds a command to the program's parser, and returns the command's own parser. `example` is what follows
/// the command's name on a typical command line.
CLI::App& add_command(CLI::App& program, const std::string& name, const std::string& help,
                      const std::string& example);

/// The command line that ends a command's help: "  feedbench NAME ...".
std::string example_of(const CLI::App& command);

/// The parser of each command, in the order in which they were added.
std::vector<const CLI::App*> commands_of(const CLI::App& program);

/// A command's flags and positional arguments, in the order in which they were added, without --help.
std::vector<const CLI::Option*> flags_of(const CLI::App& command);

/// Every spelling of a flag, short ones first: {"-w", "--workload"}. A positional argument has its name.
std::vector<std::string> spellings_of(const CLI::Option& flag);

/// Every spelling of every flag of a command.
std::vector<std::string> flag_spellings_of(const CLI::App& command);

}  // namespace feedbench
