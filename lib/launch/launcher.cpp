#include "launch/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/redactor.hpp"

namespace feedbench {
namespace {

/// These make ssh fail, rather than ask for a password or wait long for a host that is down.
constexpr const char* kSshOptions = "-o BatchMode=yes -o ConnectTimeout=8";

void append_words(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
}

/// The word after `name` among the user's arguments, or else the value of an environment variable.
std::string user_setting(const Launcher& launcher, std::string_view name, const std::string& variable) {
  const Strings& arguments = launcher.user_arguments;
  for (size_t i = 0; i + 1 < arguments.size(); ++i) {
    if (arguments[i] == name) return arguments[i + 1];
  }
  return environment(variable.c_str());
}

/// The user's value for one of Open MPI's MCA parameters. Empty if there is none.
std::string user_mca_parameter(const Launcher& launcher, const std::string& name) {
  return user_setting(launcher, name, "OMPI_MCA_" + name);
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
  LauncherType syntax;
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
  const LauncherType syntax = is_hydra ? LauncherType::kHydra : LauncherType::kOpenMpi;
  const std::string& variable = words[index + 1];
  const size_t equals = variable.find('=');
  if (equals != std::string::npos) {
    return ExportOption{.syntax = syntax,
                        .name = variable.substr(0, equals),
                        .value = variable.substr(equals + 1),
                        .word_count = 2};
  }
  if (is_hydra && index + 2 < words.size())
    return ExportOption{.syntax = syntax, .name = variable, .value = words[index + 2], .word_count = 3};
  return std::nullopt;
}

/// The name by which the launcher is told of a host.
std::string name_for_launcher(const Launcher& launcher, const Host& host) {
  if (!host.is_local) return host.name;
  // In an allocation the launcher knows the nodes by Slurm's names alone.
  if (in_slurm_allocation() && !host.name.starts_with("127.")) return host.name;
  if (launcher.type == LauncherType::kHydra && !launcher.local_address.empty()) return launcher.local_address;
  return "localhost";
}

void add_open_mpi_options(const Launcher& launcher, const Hosts& hosts, Command& command) {
  const auto set_default = [&](const std::string& parameter, const std::string& value) {
    if (user_mca_parameter(launcher, parameter).empty()) command.variables["OMPI_MCA_" + parameter] = value;
  };
  command.words.emplace_back("--allow-run-as-root");
  if (!user_gives_option(launcher, {"oversubscribe"})) command.words.emplace_back("--oversubscribe");
  // Ranks exchange a few bytes a step, for which shared memory and TCP are enough. Looking for fast fabrics
  // would only cost start-up time and memory.
  set_default("pml", "ob1");
  set_default("osc", "sm");
  set_default("btl", hosts.size() > 1 ? "self,vader,tcp" : "self,vader");
  set_default("mpi_yield_when_idle", "1");
  // By default the ranks of a stopped job get a second to save their state. These have nothing to save, since
  // the typed command writes the results.
  set_default("odls_base_sigkill_timeout", "0");
  // When a rank dies while others are being started, the launcher kills itself before its usual report. Its
  // state lines then tell which rank it was; see `take_state_lines`.
  set_default("state_base_verbose", "1");
  if (are_all_local(hosts)) return;

  // Only this machine is known to reach every host over ssh.
  set_default("plm_rsh_no_tree_spawn", "1");
  if (user_mca_parameter(launcher, "plm_rsh_agent").empty()) set_default("plm_rsh_args", kSshOptions);
  if (!environment("LD_LIBRARY_PATH").empty()) append_words(command.words, {"-x", "LD_LIBRARY_PATH"});
  if (launcher.network.empty()) return;
  // The ranks' messages go through "btl", and the launcher's own through "oob".
  for (const std::string layer : {"btl", "oob"}) {
    // Open MPI refuses to have both a list to include and one to exclude.
    const bool user_excludes_networks = !user_mca_parameter(launcher, layer + "_tcp_if_exclude").empty();
    if (!user_excludes_networks) set_default(layer + "_tcp_if_include", launcher.network);
  }
}

void add_hydra_options(const Launcher& launcher, Command& command) {
  // The other hosts connect back to the launcher, and may be unable to resolve this machine's name.
  if (!launcher.local_address.empty() && !user_gives_option(launcher, {"localhost", "iface"}))
    append_words(command.words, {"-localhost", launcher.local_address});
}

/// The program and options with which the launcher will reach other hosts.
Strings remote_shell(const Launcher& launcher) {
  const bool is_open_mpi = launcher.type == LauncherType::kOpenMpi;
  const std::string agents = is_open_mpi ? user_mca_parameter(launcher, "plm_rsh_agent")
                                         : user_setting(launcher, "-launcher-exec", "HYDRA_LAUNCHER_EXEC");
  const std::string options =
      is_open_mpi ? user_mca_parameter(launcher, "plm_rsh_args") : environment("HYDRA_LAUNCHER_EXTRA_ARGS");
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
    if (option->syntax == LauncherType::kOpenMpi) append_words(user_arguments, {"-x", option->name});
    index += option->word_count;
  }
}

Command Launcher::command(const Hosts& hosts, const Strings& words) const {
  Strings host_list;
  uint64_t ranks = 0;
  for (const Host& host : hosts) {
    host_list.push_back(fmt::format("{}:{}", name_for_launcher(*this, host), host.ranks));
    ranks += host.ranks;
  }
  const bool is_open_mpi = type == LauncherType::kOpenMpi;
  Command command{.words = {program, "-n", std::to_string(ranks)}, .secret_variables = secret_variables};
  append_words(command.words, {is_open_mpi ? "--host" : "-hosts", join(host_list, ",")});
  // A launcher gives up on a host that lacks the current folder, and the job has only absolute paths anyway.
  if (!are_all_local(hosts) && !user_gives_option(*this, {"wdir", "wd"}))
    append_words(command.words, {"-wdir", "/"});
  // Binding would put all of a rank's read threads on one core.
  if (!user_gives_option(*this, {"bind-to"}))
    append_words(command.words, {is_open_mpi ? "--bind-to" : "-bind-to", "none"});
  if (is_open_mpi) {
    add_open_mpi_options(*this, hosts, command);
  } else {
    add_hydra_options(*this, command);
  }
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
