// Puts the commands together, parses the arguments, and runs the command that they name.

#include "command_line.hpp"

#include <fmt/format.h>

#include "base/version.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "help_footer.hpp"
#include "manual.hpp"
#include "program.hpp"
#include "usage_errors.hpp"

namespace feedbench {
namespace {

constexpr const char* kPurpose =
    "How much AI work can this storage carry? feedbench emulates training and inference to find out.";

/// The commands under one heading of --help.
struct CommandGroup {
  const char* heading;
  std::vector<Subcommand (*)(CLI::App&, const Registry&)> commands;
};

/// In the order in which --help lists them.
std::vector<Subcommand> add_commands(CLI::App& program, const Registry& registry) {
  const std::vector<CommandGroup> groups{
      {"Choose between systems", {add_suite_command, add_compare_command}},
      {"Measure one workload",
       {add_run_command, add_find_max_command, add_sweep_command, add_checkpoint_command, add_kvcache_command,
        add_mix_command}},
      {"Prepare and remove data",
       {add_workloads_command, add_datasize_command, add_doctor_command, add_datagen_command,
        add_verify_command, add_clean_command}},
      {"Model your own data or job",
       {add_describe_command, add_record_command, add_fit_command, add_configview_command}},
      {"Hand on results", {add_reportgen_command, add_bundle_command}}};
  std::vector<Subcommand> commands;
  for (const CommandGroup& group : groups) {
    for (const auto add : group.commands) {
      commands.push_back(add(program, registry));
      commands.back().parser->group(group.heading);
    }
  }
  return commands;
}

std::string program_footer(const CLI::App& program) {
  std::string examples;
  for (const char* name : {"suite", "compare", "datasize", "datagen", "run"})
    examples += example_of(*program.get_subcommand(name)) + "\n";
  return fmt::format("Example:\n{}\nExit status: {}", examples, kExitStatuses);
}

/// Whether a word that follows the values of --param or --hosts can only be a folder.
bool can_only_be_folder(const std::string& flag, const std::string& word, const KeyTable& keys) {
  if (flag == "-s" || flag == "--hosts") return contains(word, "/");
  if (flag != "-p" && flag != "--param") return false;
  const std::string name = word.substr(0, word.find('='));
  if (contains(name, "/")) return true;
  const bool is_override = contains(word, "=") || word.starts_with('~') || word.starts_with('+');
  return !is_override && keys.find(word) == nullptr;
}

/// The place of a folder that follows the values of a flag, as in `verify -p KEY=VALUE /mnt/data`.
std::optional<size_t> find_folder_after_values(const Strings& words, const KeyTable& keys) {
  size_t flag_at = 1;
  for (size_t at = 2; at < words.size() && words[flag_at] != "--"; ++at) {
    if (words[at].starts_with('-')) flag_at = at;
    const size_t first_value_at = contains(words[flag_at], "=") ? flag_at : flag_at + 1;
    const bool is_last_value = at + 1 == words.size() || words[at + 1].starts_with('-');
    if (at <= first_value_at || !is_last_value) continue;
    // A word after a key is its value, typed with a blank, and may be a secret.
    const bool follows_key = keys.find(words[at - 1]) != nullptr || words[at - 1].ends_with('=');
    if (!follows_key && can_only_be_folder(name_in(words[flag_at]), words[at], keys)) return at;
  }
  return std::nullopt;
}

/// CLI11 gives every word after a flag with many values to that flag, and so also the command's folder. This
/// moves the folder in front of the flags.
Strings with_folder_first(Strings words, const CLI::App& program, const KeyTable& keys) {
  if (words.size() < 2 || !words[1].starts_with('-')) return words;
  const bool takes_folder = std::ranges::any_of(commands_of(program), [&](const CLI::App* command) {
    return command->get_name() == words[0] && has(flag_spellings_of(*command), "folder");
  });
  if (!takes_folder) return words;
  if (const auto at = find_folder_after_values(words, keys)) {
    const auto folder = words.begin() + static_cast<std::ptrdiff_t>(*at);
    std::rotate(words.begin() + 1, folder, folder + 1);
  }
  return words;
}

/// Gives a command that runs another the words after "--", and returns those that are feedbench's own.
Strings without_wrapped_command(const Strings& words, const std::vector<Subcommand>& commands) {
  const auto separator = std::ranges::find(words, "--");
  if (separator == words.end()) return words;
  for (const Subcommand& command : commands) {
    if (command.wrapped_command == nullptr || command.parser->get_name() != words[0]) continue;
    command.wrapped_command->assign(separator + 1, words.end());
    return {words.begin(), separator};
  }
  return words;
}

void refuse_known_flags(const std::vector<Subcommand>& commands) {
  for (const Subcommand& command : commands) {
    if (command.refuse_known_flag == nullptr) continue;
    for (const std::string& word : command.parser->remaining()) command.refuse_known_flag(name_in(word));
  }
}

int run_command_line(const Registry& registry, const Strings& words) {
  CLI::App program(kPurpose, "feedbench");
  program.set_version_flag("--version",
                           [] { return fmt::format("feedbench {} with {}", version(), mpi_build().name); });
  program.get_formatter()->column_width(44);
  keep_footers_as_written(program);
  program.require_subcommand(0, 1);
  const std::vector<Subcommand> commands = add_commands(program, registry);
  program.footer(program_footer(program));

  // These two are for the build, so --help leaves them out.
  if (words == Strings{"--man-page"} || words == Strings{"--bash-completion"}) {
    fmt::print("{}", words[0] == "--man-page" ? man_page(program) : bash_completion(program));
    return 0;
  }
  try {
    const Strings ordered =
        with_folder_first(without_wrapped_command(words, commands), program, registry.keys());
    // CLI11 takes the words from the back.
    program.parse(Strings(ordered.rbegin(), ordered.rend()));
  } catch (const CLI::Success& help_or_version) {
    return program.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    refuse_known_flags(commands);
    throw explain_parse_error(error, program, words);
  }
  for (const Subcommand& command : commands) {
    if (command.parser->parsed()) return command.run();
  }
  fmt::print(stderr, "{}", program.help());
  return kExitUsage;
}

}  // namespace

int run_feedbench(int argc, char** argv, Tables tables) {
  return run_program(argc, argv, std::move(tables), run_command_line);
}

}  // namespace feedbench
