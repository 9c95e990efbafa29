#include "command.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kExampleHeading = "Example:\n";

}  // namespace

CLI::App& add_command(CLI::App& program, const std::string& name, const std::string& help,
                      const std::string& example) {
  CLI::App* command = program.add_subcommand(name, help);
  command->footer(fmt::format("{}  feedbench {} {}", kExampleHeading, name, example));
  return *command;
}

std::string example_of(const CLI::App& command) {
  return command.get_footer().substr(kExampleHeading.size());
}

std::vector<const CLI::App*> commands_of(const CLI::App& program) {
  return program.get_subcommands([](const CLI::App*) { return true; });
}

std::vector<const CLI::Option*> flags_of(const CLI::App& command) {
  return command.get_options([&](const CLI::Option* flag) { return flag != command.get_help_ptr(); });
}

Strings spellings_of(const CLI::Option& flag) {
  return split(flag.get_name(/*positional=*/true, /*all_options=*/true), ",");
}

Strings flag_spellings_of(const CLI::App& command) {
  Strings all;
  for (const CLI::Option* flag : flags_of(command)) {
    for (const std::string& spelling : spellings_of(*flag)) all.push_back(spelling);
  }
  return all;
}

}  // namespace feedbench
