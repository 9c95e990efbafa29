// Hands the command table to CLI11, which only this file includes because it is slow to compile.

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/version.hpp"
#include "cluster/mpi.hpp"
#include "command_line.hpp"
#include "commands.hpp"
#include "start.hpp"

namespace feedbench {
namespace {

void add_flag(CLI::App& app, const Flag& flag) {
  const auto set = [&flag](const std::string& typed) {
    try {
      flag.set(typed);
    } catch (Error& error) {
      error.cause = fmt::format("{} {} {}", split(flag.names, ",").back(), typed, error.cause);
      throw;
    }
  };
  if (flag.takes == Flag::Takes::kNothing) {
    app.add_flag_callback(flag.names, [set] { set(""); }, flag.help);
    return;
  }
  CLI::Option* option =
      flag.takes == Flag::Takes::kOne
          ? app.add_option_function<std::string>(flag.names, set, flag.help)
          : app.add_option_function<Strings>(
                flag.names, [set](const Strings& all) { std::ranges::for_each(all, set); }, flag.help);
  if (flag.takes == Flag::Takes::kOneEachTime) option->allow_extra_args(false);
  option->type_name(flag.value)->required(flag.required);
}

std::vector<Subcommand> command_table(const Registry& registry) {
  std::vector<Subcommand> table;
  for (const auto make :
       {workloads_command, datasize_command, datagen_command, run_workload_command, find_max_command,
        checkpoint_command, verify_command, describe_command, configview_command, doctor_command,
        reportgen_command, compare_command, bundle_command})
    table.push_back(make(registry));
  return table;
}

int run_command_line(const Registry& registry, const Strings& words) {
  const std::vector<Subcommand> table = command_table(registry);
  if (words == Strings{"--man-page"} || words == Strings{"--bash-completion"}) {
    fmt::print("{}", words[0] == "--man-page" ? man_page(table) : bash_completion(table));
    return 0;
  }
  CLI::App app(kPurpose, "feedbench");
  app.set_version_flag("--version",
                       [] { return fmt::format("feedbench {} with {}", version(), mpi_build().name); });
  app.get_formatter()->column_width(44);
  app.require_subcommand(0, 1);
  const Subcommand* chosen = nullptr;
  std::string examples;
  for (const Subcommand& command : table) {
    const std::string example = fmt::format("  feedbench {} {}", command.name, command.example);
    if (has({"datasize", "datagen", "run"}, command.name)) examples += example + "\n";
    CLI::App* parser =
        app.add_subcommand(command.name, command.help)->footer("Example:\n" + example)->callback([&] {
          chosen = &command;
        });
    for (const Flag& flag : command.flags) add_flag(*parser, flag);
  }
  app.footer(fmt::format("Example:\n{}\nExit status: {}", examples, kExitStatuses));
  try {
    app.parse(Strings(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const auto given = app.get_subcommands();
    const std::string cause = error.what();
    const size_t secret = lower(cause).find("access_key");
    throw usage_error(
        secret == std::string::npos ? cause : cause.substr(0, secret) + "…",
        fmt::format("see `feedbench {}--help`", given.empty() ? "" : given[0]->get_name() + " "));
  }
  if (chosen != nullptr) return chosen->run();
  fmt::print(stderr, "{}", app.help());
  return kExitUsage;
}

}  // namespace

int run_feedbench(int argc, char** argv, Tables tables) {
  return run_program(argc, argv, std::move(tables), run_command_line);
}

}  // namespace feedbench
