#include "launch/launcher.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/redactor.hpp"
#include "cluster/mpi.hpp"
#include "open_mpi_options.hpp"

namespace feedbench {
namespace {

void append_words(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
}

/// The word after `name` among the user's arguments, or else the value of an environment variable.
std::string user_setting(const Launcher& launcher, std::string_view name, const char* variable) {
  const Strings& arguments = launcher.user_arguments;
  for (size_t i = 0; i + 1 < arguments.size(); ++i) {
    if (arguments[i] == name) return arguments[i + 1];
  }
  return environment(variable);
}

/// Whether the user's arguments have one of these options, which launchers take with one dash or two.
bool user_gives_option(const Launcher& launcher, const Strings& names_without_dashes) {
  return std::ranges::any_of(launcher.user_arguments, [&](const std::string& word) {
    const size_t name_start = word.find_first_not_of('-');
    const bool is_option = word.starts_with('-') && name_start != std::string::npos;
    return is_option && has(names_without_dashes, word.substr(name_start));
  });
}

/// An option that gives the ranks an environment variable with a value.
struct ExportOption {
  bool is_open_mpi = false;  ///< Whose syntax it has.
  std::string name;
  std::string value;
  size_t word_count = 0;  ///< With the option's own word.
};

/// The export that begins at `words[index]`, if one does. Open MPI takes "-x NAME=VALUE". Hydra takes
/// "-genv NAME=VALUE" and "-genv NAME VALUE", and the same with -env.
std::optional<ExportOption> parse_export(const Strings& words, size_t index) {
  const bool is_open_mpi = has({"-x", "--x"}, words[index]);
  const bool is_hydra = has({"-genv", "-env", "--genv", "--env"}, words[index]);
  if ((!is_open_mpi && !is_hydra) || index + 1 >= words.size()) return std::nullopt;
  const std::string& variable = words[index + 1];
  const size_t equals = variable.find('=');
  if (equals != std::string::npos) {
    return ExportOption{.is_open_mpi = is_open_mpi,
                        .name = variable.substr(0, equals),
                        .value = variable.substr(equals + 1),
                        .word_count = 2};
  }
  if (is_hydra && index + 2 < words.size())
    return ExportOption{
        .is_open_mpi = is_open_mpi, .name = variable, .value = words[index + 2], .word_count = 3};
  return std::nullopt;
}

/// The name by which the launcher is told of a host.
std::string name_for_launcher(const Launcher& launcher, const Host& host) {
  if (!host.is_local) return launcher.is_open_mpi() ? host.machine() : host.name;
  // In an allocation the launcher knows the nodes by Slurm's names alone.
  if (in_slurm_allocation() && !host.name.starts_with("127.")) return host.name;
  if (launcher.type == LauncherType::kHydra && !launcher.local_address.empty()) return launcher.local_address;
  return "localhost";
}

bool have_equal_ranks(const Hosts& hosts) {
  return std::ranges::all_of(hosts, [&](const Host& host) { return host.ranks == hosts.front().ranks; });
}

/// The options that put each host's ranks there.
Strings placement_options(const Launcher& launcher, const Hosts& hosts) {
  Strings with_counts;
  Strings by_rank;
  for (const Host& host : hosts) {
    const std::string name = name_for_launcher(launcher, host);
    with_counts.push_back(fmt::format("{}:{}", name, host.ranks));
    by_rank.insert(by_rank.end(), host.ranks, name);
  }
  if (!launcher.is_open_mpi()) return {"-hosts", join(with_counts, ",")};
  const bool is_mapped_by_user = user_gives_option(launcher, {"map-by", "npernode", "N", "rankfile", "rf"});
  if (!in_slurm_allocation() || hosts.size() == 1 || is_mapped_by_user)
    return {"--host", join(with_counts, ",")};

  // In an allocation Open MPI goes by Slurm's counts of tasks, unless it is told exactly where ranks go.
  if (have_equal_ranks(hosts))
    return {"--host", join(with_counts, ","), "--map-by", fmt::format("ppr:{}:node", hosts.front().ranks)};
  return {"--host", join(by_rank, ","), "--map-by", "seq"};
}

void add_open_mpi_options(const Launcher& launcher, const Hosts& hosts, Command& command) {
  command.variables = open_mpi_variables(launcher, hosts);
  command.words.emplace_back("--allow-run-as-root");
  if (!user_gives_option(launcher, {"oversubscribe"})) command.words.emplace_back("--oversubscribe");
  // Otherwise Open MPI 5 holds back each unfinished line, and may finish it with the text of another stream.
  if (launcher.has_prrte() && !user_gives_option(launcher, {"output"}))
    append_words(command.words, {"--output", ":raw"});
  // PMIx's faster store must be mapped at one address in all ranks, which sometimes fails.
  if (launcher.has_prrte() && environment("PMIX_MCA_gds").empty()) command.variables["PMIX_MCA_gds"] = "hash";
  // With that store, Open MPI 4 tells each host another's number of ranks, and fails if that is too small.
  if (!launcher.has_prrte() && environment("PMIX_MCA_gds") == "hash" && !have_equal_ranks(hosts))
    command.withheld_variables.emplace_back("PMIX_MCA_gds");
  if (!are_all_local(hosts) && !environment("LD_LIBRARY_PATH").empty())
    append_words(command.words, {"-x", "LD_LIBRARY_PATH"});
}

void add_hydra_options(const Launcher& launcher, Command& command) {
  // The other hosts connect back to the launcher, and may be unable to resolve this machine's name.
  if (!launcher.local_address.empty() && !user_gives_option(launcher, {"localhost", "iface"}))
    append_words(command.words, {"-localhost", launcher.local_address});
}

/// For a command that was typed in a shell of srun's. That shell is itself a step of the Slurm job, and
/// perhaps a rank in the eyes of PMI. The launcher must take over neither role.
void leave_slurm_step(Command& command) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('='));
    const bool is_of_pmi = name.starts_with("PMI_") || name.starts_with("PMIX_");
    const bool is_setting = name.starts_with("PMIX_MCA_") || name.ends_with("_PREFIX");
    if (is_of_pmi && !is_setting) command.withheld_variables.emplace_back(name);
  }
  // The launcher's daemons are a step too, which would wait for the CPUs that the shell's step holds.
  command.variables["SLURM_OVERLAP"] = "1";
}

/// The program and options with which the launcher will reach other hosts.
Strings remote_shell(const Launcher& launcher) {
  const bool is_open_mpi = launcher.is_open_mpi();
  const std::string agents = is_open_mpi ? chosen_mca_parameter(launcher, "plm_rsh_agent")
                                         : user_setting(launcher, "-launcher-exec", "HYDRA_LAUNCHER_EXEC");
  const std::string options =
      is_open_mpi ? chosen_mca_parameter(launcher, "plm_rsh_args") : environment("HYDRA_LAUNCHER_EXTRA_ARGS");
  // Open MPI takes a list of alternatives, such as "ssh : rsh".
  const std::string first_agent = agents.substr(0, agents.find(" : "));
  Strings words = split(agents.empty() ? "ssh" : first_agent);
  append_words(words, split(options));
  const bool is_ssh = words[0] == "ssh" || words[0].ends_with("/ssh");
  if (is_ssh) append_words(words, split(kSshOptions));
  return words;
}

/// The variables that the launcher will give the ranks and that may decide which libraries they find, as
/// NAME=VALUE.
Strings rank_variables(const Launcher& launcher) {
  Strings assignments;
  const std::string library_path = environment("LD_LIBRARY_PATH");
  if (!library_path.empty()) assignments.push_back("LD_LIBRARY_PATH=" + library_path);
  const Strings& arguments = launcher.user_arguments;
  for (size_t i = 0; i + 1 < arguments.size(); ++i) {
    if (arguments[i] == "-x" && contains(arguments[i + 1], "=")) assignments.push_back(arguments[i + 1]);
  }
  return assignments;
}

}  // namespace

LauncherType own_launcher_type() {
  const MpiBuild build = mpi_build();
  if (!build.open_mpi) return LauncherType::kHydra;
  return build.has_prrte ? LauncherType::kOpenMpi5 : LauncherType::kOpenMpi4;
}

void Launcher::add_user_arguments(const Strings& words) {
  size_t index = 0;
  while (index < words.size()) {
    const std::optional<ExportOption> option = parse_export(words, index);
    const bool is_secret = option && (is_secret_name(option->name) || !find_secrets(option->value).empty());
    if (!is_secret) {
      user_arguments.push_back(words[index]);
      ++index;
      continue;
    }
    secret_variables[option->name] = option->value;
    // Open MPI passes on only the variables that it is told of. Hydra passes on all.
    if (option->is_open_mpi) append_words(user_arguments, {"-x", option->name});
    index += option->word_count;
  }
}

Command Launcher::command(const Hosts& hosts, const Strings& words) const {
  uint64_t ranks = 0;
  for (const Host& host : hosts) ranks += host.ranks;
  Command command{.words = {program, "-n", std::to_string(ranks)}, .secret_variables = secret_variables};
  append_words(command.words, placement_options(*this, hosts));
  // A launcher gives up on a host that lacks the current folder, and the job has only absolute paths anyway.
  if (!are_all_local(hosts) && !user_gives_option(*this, {"wdir", "wd"}))
    append_words(command.words, {"-wdir", "/"});
  // Binding would put all of a rank's read threads on one core.
  if (!user_gives_option(*this, {"bind-to"}))
    append_words(command.words, {is_open_mpi() ? "--bind-to" : "-bind-to", "none"});
  if (is_open_mpi()) {
    add_open_mpi_options(*this, hosts, command);
  } else {
    add_hydra_options(*this, command);
  }
  if (!environment("SLURM_STEP_ID").empty()) leave_slurm_step(command);
  append_words(command.words, user_arguments);
  append_words(command.words, words);
  return command;
}

Command Launcher::ssh_command(const Host& host, const Strings& words) const {
  Strings remote_words{"env"};
  append_words(remote_words, rank_variables(*this));
  append_words(remote_words, words);
  Command command{.words = remote_shell(*this)};
  // ssh hands its last argument to a shell on the host.
  append_words(command.words, {host.name, shell_line(remote_words)});
  return command;
}

}  // namespace feedbench
