#include "open_mpi_options.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {
namespace {

/// The parameters for one launch.
class McaChoices {
 public:
  explicit McaChoices(const Launcher& launcher) : launcher_(launcher) {}

  [[nodiscard]] std::string chosen(const std::string& name) const {
    return chosen_mca_parameter(launcher_, name);
  }
  [[nodiscard]] bool has_prrte() const { return launcher_.has_prrte(); }
  [[nodiscard]] const std::map<std::string, std::string>& variables() const { return variables_; }

  void set(const std::string& name, const std::string& value) {
    variables_[mca_variable(name, has_prrte())] = value;
  }

  void set_default(const std::string& name, const std::string& value) {
    if (chosen(name).empty()) set(name, value);
  }

  /// Whether the launcher's arguments set it, against which no variable has any effect.
  [[nodiscard]] bool is_in_arguments(const std::string& name) const {
    return !mca_argument(launcher_.user_arguments, name, has_prrte()).empty();
  }

  /// Whether the launcher's arguments or the environment set it.
  [[nodiscard]] bool is_given(const std::string& name) const {
    return !given_mca_parameter(launcher_.user_arguments, name, has_prrte()).empty();
  }

  /// Whether a file's value for a framework is in force, and rules out one of these components.
  [[nodiscard]] bool file_rules_out(const std::string& framework, const Strings& components) const {
    return !is_given(framework) && !selection_allows(chosen(framework), components);
  }

  /// Keeps a framework to these components, unless the user has chosen any or a file rules one of them out.
  /// Distributions' files only exclude a few others, and that is no reason to try all the rest.
  void narrow(const std::string& framework, const Strings& components) {
    if (!is_given(framework) && !file_rules_out(framework, components)) set(framework, join(components, ","));
  }

  /// Repeats a chosen value under PRRTE's name. Under the old name, Open MPI 5 ignores it in the environment.
  void pass_on(const std::string& name) {
    if (has_prrte() && !chosen(name).empty()) set(name, chosen(name));
  }

 private:
  const Launcher& launcher_;
  std::map<std::string, std::string> variables_;
};

void choose_for_any_job(McaChoices& mca, const Hosts& hosts) {
  // Ranks exchange a few bytes a step, for which shared memory and TCP are enough. Looking for fast fabrics
  // would only cost start-up time and memory.
  Strings transports{"self", mca.has_prrte() ? "sm" : "vader"};
  if (hosts.size() > 1) transports.emplace_back("tcp");
  mca.narrow("btl", transports);
  // A site that rules those transports out has another layer in place of ob1, such as UCX.
  if (!mca.file_rules_out("btl", transports)) mca.narrow("pml", {"ob1"});
  mca.narrow("osc", {"sm"});
  mca.set_default("mpi_yield_when_idle", "1");
  // By default the ranks of a stopped job get a second to save their state. These have nothing to save, since
  // the typed command writes the results.
  if (!mca.has_prrte()) mca.set_default("odls_base_sigkill_timeout", "0");
  // When a rank dies while others are being started, the launcher kills itself before its usual report. Its
  // state lines then tell which rank it was; see `take_state_lines`.
  if (!mca.has_prrte()) mca.set_default("state_base_verbose", "1");
  // The slots of a default host file would replace those of feedbench's plan.
  mca.set("orte_default_hostfile", "none");
}

/// The user that the remote hosts have before their names. Open MPI takes none in its list of hosts, so it
/// goes to ssh, and must be the same for all.
std::string common_user(const Hosts& hosts) {
  const Host& first = *std::ranges::find(hosts, false, &Host::is_local);
  for (const Host& host : hosts) {
    if (host.is_local || host.user() == first.user()) continue;
    throw usage_error(
        fmt::format("the hosts {} and {} are named with different users, which Open MPI cannot do",
                    first.name, host.name),
        "name one user for all hosts, or none and set each host's User in ~/.ssh/config");
  }
  return first.user();
}

void choose_ssh(McaChoices& mca, const Hosts& hosts) {
  mca.pass_on("plm_rsh_agent");
  mca.pass_on("plm_rsh_args");
  mca.pass_on("plm_rsh_no_tree_spawn");
  // Only this machine is known to reach every host over ssh.
  mca.set_default("plm_rsh_no_tree_spawn", "1");
  const bool is_ssh_chosen = !mca.chosen("plm_rsh_agent").empty() || !mca.chosen("plm_rsh_args").empty();
  Strings options = split(is_ssh_chosen ? mca.chosen("plm_rsh_args") : kSshOptions);
  const std::string user = common_user(hosts);
  if (!user.empty() && mca.is_in_arguments("plm_rsh_args")) {
    throw usage_error(
        "with Open MPI, a user before the hosts cannot be added to the ssh options of --mpi-params",
        fmt::format("name the hosts without {0}@, and add `-l {0}` to those options", user));
  }
  if (!user.empty()) options.push_back("-l " + user);
  if (!is_ssh_chosen || !user.empty()) mca.set("plm_rsh_args", join(options, " "));
}

void keep_host_names(McaChoices& mca, const Hosts& hosts) {
  // Open MPI would cut each name at its first dot. What remains may be no host, or another one.
  const bool has_dots = std::ranges::any_of(hosts, [](const Host& host) { return contains(host.name, "."); });
  mca.pass_on("orte_keep_fqdn_hostnames");
  if (has_dots) mca.set_default("orte_keep_fqdn_hostnames", "1");
  // The other ways in which Open MPI 4 packs its list of names fail on some, such as those with "_".
  if (!mca.has_prrte()) mca.set_default("regx", "naive");
}

void choose_networks(McaChoices& mca, const Launcher& launcher) {
  mca.pass_on("oob_tcp_if_include");
  mca.pass_on("oob_tcp_if_exclude");
  if (launcher.network.empty()) return;
  // The ranks' messages go through "btl", and the launcher's own through "oob".
  for (const std::string layer : {"btl", "oob"}) {
    const std::string include = layer + "_tcp_if_include";
    const std::string exclude = layer + "_tcp_if_exclude";
    // Open MPI refuses to have both a list to include and one to exclude, on any host.
    const bool is_chosen = !mca.chosen(exclude).empty() || has(launcher.set_on_hosts, include) ||
                           has(launcher.set_on_hosts, exclude);
    if (!is_chosen) mca.set_default(include, launcher.network);
  }
}

}  // namespace

std::string chosen_mca_parameter(const Launcher& launcher, const std::string& name) {
  std::string given = given_mca_parameter(launcher.user_arguments, name, launcher.has_prrte());
  if (!given.empty() || !launcher.file_parameters.contains(name)) return given;
  return launcher.file_parameters.at(name);
}

std::map<std::string, std::string> open_mpi_variables(const Launcher& launcher, const Hosts& hosts) {
  McaChoices mca(launcher);
  choose_for_any_job(mca, hosts);
  if (are_all_local(hosts)) return mca.variables();
  choose_ssh(mca, hosts);
  keep_host_names(mca, hosts);
  choose_networks(mca, launcher);
  return mca.variables();
}

}  // namespace feedbench
