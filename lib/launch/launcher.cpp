#include "launch/launcher.hpp"
#include "base/redactor.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace feedbench {
namespace {

constexpr const char* kSshOptions = "-o BatchMode=yes -o ConnectTimeout=8";

/// The value after `name` among the user's arguments, or else of an environment variable.
std::string users_choice(const Strings& extra, std::string_view name, const std::string& variable) {
  const auto found = std::ranges::find(extra, name);
  return found != extra.end() && found + 1 != extra.end() ? *(found + 1) : environment(variable.c_str());
}

std::string users_mca(const Strings& extra, const std::string& name) {
  return users_choice(extra, name, "OMPI_MCA_" + name);
}

bool names_any(const Strings& extra, const Strings& options) {
  return std::ranges::any_of(extra, [&](const std::string& word) {
    return word.starts_with('-') &&
           has(options, word.substr(std::min(word.find_first_not_of('-'), word.size())));
  });
}

void add_open_mpi(const Launcher& launcher, const Hosts& hosts, Command& command) {
  const auto prefer = [&](const std::string& name, const std::string& value) {
    if (users_mca(launcher.extra, name).empty()) command.variables["OMPI_MCA_" + name] = value;
  };
  command.words.emplace_back("--allow-run-as-root");
  if (!names_any(launcher.extra, {"oversubscribe"})) command.words.emplace_back("--oversubscribe");
  // Ranks exchange a few bytes a step. Probing for fast fabrics would only cost start-up time and memory.
  prefer("pml", "ob1");
  prefer("osc", "sm");
  prefer("btl", hosts.size() > 1 ? "self,vader,tcp" : "self,vader");
  prefer("mpi_yield_when_idle", "1");
  // By default a stopped job runs on for a second. These ranks have nothing to save: the command has it all.
  prefer("odls_base_sigkill_timeout", "0");
  // When a rank dies while others are being started, the launcher kills itself before its usual report.
  prefer("state_base_verbose", "1");
  if (std::ranges::all_of(hosts, &Host::local)) return;
  // Only this machine is known to reach every host.
  prefer("plm_rsh_no_tree_spawn", "1");
  if (users_mca(launcher.extra, "plm_rsh_agent").empty()) prefer("plm_rsh_args", kSshOptions);
  if (!environment("LD_LIBRARY_PATH").empty())
    command.words.insert(command.words.end(), {"-x", "LD_LIBRARY_PATH"});
  for (const std::string layer : {"btl", "oob"}) {
    if (!launcher.network.empty() && users_mca(launcher.extra, layer + "_tcp_if_exclude").empty()) {
      prefer(layer + "_tcp_if_include", launcher.network);
    }
  }
}

void add_hydra(const Launcher& launcher, Command& command) {
  if (!launcher.address.empty() && !names_any(launcher.extra, {"localhost", "iface"})) {
    command.words.insert(command.words.end(), {"-localhost", launcher.address});
  }
}

}  // namespace

void Launcher::set_extra(const Strings& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_hydras = has({"-genv", "-env", "--genv", "--env"}, words[i]);
    const bool exports = (is_hydras || has({"-x", "--x"}, words[i])) && i + 1 < words.size();
    const std::string variable = exports ? words[i + 1] : "";
    const size_t equals = variable.find('=');
    const std::string name = variable.substr(0, equals);
    const bool has_value = equals != std::string::npos || (is_hydras && i + 2 < words.size());
    const bool value_is_apart = has_value && equals == std::string::npos;
    const std::string value = value_is_apart ? words[i + 2] : variable.substr(equals + 1);
    if (!has_value || (!is_secret_name(name) && find_secrets(value).empty())) {
      extra.push_back(words[i]);
      continue;
    }
    // Open MPI passes on a variable that is named. Hydra passes on all.
    if (!is_hydras) extra.insert(extra.end(), {"-x", name});
    secrets[name] = value;
    i += value_is_apart ? 2 : 1;
  }
}

Command Launcher::command(const Hosts& hosts, const Strings& words) const {
  Command command{.words = {program}, .secret_variables = secrets};
  Strings list;
  uint64_t ranks = 0;
  for (const Host& host : hosts) {
    // In an allocation the launcher knows the nodes by Slurm's names alone.
    const bool by_name = !host.local || (in_slurm_allocation() && !host.name.starts_with("127."));
    list.push_back(fmt::format("{}:{}",
                               by_name                       ? host.name
                               : open_mpi || address.empty() ? "localhost"
                                                             : address,
                               host.ranks));
    ranks += host.ranks;
  }
  command.words.insert(command.words.end(),
                       {"-n", std::to_string(ranks), open_mpi ? "--host" : "-hosts", join(list, ",")});
  // Launchers stop when a host lacks the current folder, and ranks are given full paths anyway.
  if (!std::ranges::all_of(hosts, &Host::local) && !names_any(extra, {"wdir", "wd"}))
    command.words.insert(command.words.end(), {"-wdir", "/"});
  // Binding would put all of a rank's readers on one core.
  if (!names_any(extra, {"bind-to"}))
    command.words.insert(command.words.end(), {open_mpi ? "--bind-to" : "-bind-to", "none"});
  if (open_mpi) {
    add_open_mpi(*this, hosts, command);
  } else {
    add_hydra(*this, command);
  }
  command.words.insert(command.words.end(), extra.begin(), extra.end());
  command.words.insert(command.words.end(), words.begin(), words.end());
  return command;
}

Command Launcher::remote(const Host& host, const Strings& words) const {
  const std::string agent = open_mpi ? users_mca(extra, "plm_rsh_agent")
                                     : users_choice(extra, "-launcher-exec", "HYDRA_LAUNCHER_EXEC");
  const std::string arguments =
      open_mpi ? users_mca(extra, "plm_rsh_args") : environment("HYDRA_LAUNCHER_EXTRA_ARGS");
  Command command{
      split(fmt::format("{} {}", agent.empty() ? "ssh" : agent.substr(0, agent.find(" : ")), arguments))};
  if (command.words[0] == "ssh" || command.words[0].ends_with("/ssh")) {
    for (auto& option : split(kSshOptions)) command.words.push_back(std::move(option));
  }
  // The probe must find its libraries as the ranks will.
  Strings line{"env"};
  if (const auto path = environment("LD_LIBRARY_PATH"); !path.empty())
    line.push_back("LD_LIBRARY_PATH=" + path);
  for (size_t i = 0; i + 1 < extra.size(); ++i) {
    if (extra[i] == "-x" && contains(extra[i + 1], "=")) line.push_back(extra[i + 1]);
  }
  line.insert(line.end(), words.begin(), words.end());
  command.words.insert(command.words.end(), {host.name, shell_line(line)});
  return command;
}

}  // namespace feedbench
