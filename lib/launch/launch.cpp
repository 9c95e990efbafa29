#include "launch/launch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/mpi.hpp"
#include "launch/host_query.hpp"
#include "local_limits.hpp"
#include "supervise.hpp"

namespace feedbench {
namespace {

constexpr std::chrono::seconds kLauncherVersionTimeout(10);

/// Sets the launcher's `network`, `local_address` and `set_on_hosts` from the hosts' replies. MPI tries every
/// network, and waits long on one that a firewall closes. The network that ssh has just used is known to be
/// open.
void choose_network(Launcher& launcher, const Hosts& hosts, const std::vector<HostReply>& replies,
                    const Logger& log) {
  const std::vector<Link> own_links = network_links();
  Strings ssh_networks;
  bool any_host_has_several = own_links.size() > 1;
  for (size_t i = 0; i < hosts.size(); ++i) {
    if (hosts[i].is_local) continue;
    const HostReply& reply = replies[i];
    log.write(LogLevel::kDebug, "{} answers over the network {}", hosts[i].name, reply.ssh_network);
    if (!has(ssh_networks, reply.ssh_network)) ssh_networks.push_back(reply.ssh_network);
    for (const std::string& name : reply.mca_parameter_names) {
      if (!has(launcher.set_on_hosts, name)) launcher.set_on_hosts.push_back(name);
    }
    if (reply.network_count > 1) any_host_has_several = true;
    // Behind a jump host or NAT, the host sees an address that is not this machine's.
    const bool saw_own_address =
        std::ranges::find(own_links, reply.ssh_client_address, &Link::address) != own_links.end();
    if (saw_own_address) launcher.local_address = reply.ssh_client_address;
  }
  if (!any_host_has_several || ssh_networks.size() != 1) return;
  const std::string& network = ssh_networks.front();
  const bool is_own_network = std::ranges::find(own_links, network, &Link::network) != own_links.end();
  if (is_own_network) launcher.network = network;
}

Hosts named_hosts(const Strings& names, const std::string& hostfile) {
  if (!names.empty() && !hostfile.empty())
    throw usage_error("--hosts and --hostfile exclude each other", "give one of them");
  if (!names.empty()) return parse_hosts(names);
  if (!hostfile.empty()) return read_hostfile(hostfile);
  return slurm_hosts();
}

/// This machine's name with and without its domain, and its addresses.
Strings local_host_names() {
  const std::string full_name = lower(hostname());
  const std::string short_name = full_name.substr(0, full_name.find('.'));
  Strings names{full_name, short_name};
  for (const Link& link : network_links()) names.push_back(link.address);
  return names;
}

/// The type that a launcher says it has. Nothing for one that names neither MPI, such as a wrapper script.
std::optional<LauncherType> stated_type(const std::string& program) {
  const std::string version = run_command({.words = {program, "--version"}}, kLauncherVersionTimeout).output;
  if (contains(version, "HYDRA")) return LauncherType::kHydra;
  if (contains(version, "OpenRTE") || contains(version, "(Open MPI) 4.")) return LauncherType::kOpenMpi4;
  if (contains(version, "Open MPI")) return LauncherType::kOpenMpi5;
  return std::nullopt;
}

/// Has the launcher use the program that the user has named. Throws if that belongs to another MPI than ours.
void use_program(Launcher& launcher, const std::string& program) {
  const MpiBuild build = mpi_build();
  launcher.program = program;
  launcher.type = stated_type(program).value_or(launcher.type);
  if (launcher.is_open_mpi() == build.open_mpi) return;
  throw usage_error(fmt::format("{} belongs to {}, but feedbench is built with {}", program,
                                launcher.is_open_mpi() ? "Open MPI" : "MPICH", build.name),
                    "leave out --mpi-bin, and " + build.launcher + " is used");
}

/// Open MPI 5 puts the path of its own folder, unquoted, in the command that it has other hosts run.
void check_mpi_folder_crosses_ssh() {
  const std::string folder = mpi_build().own_folder;
  if (folder.empty() || shell_quote(folder) == folder) return;
  throw usage_error(
      fmt::format("Open MPI cannot start ranks on other hosts from {}", folder),
      "unpack feedbench where the path has no blanks, quotes or other signs that a shell reads");
}

/// Open MPI 4's launcher describes several hosts wrongly to Open MPI 5, whose ranks would then refuse it.
void check_launcher_serves_hosts(const Launcher& launcher, const Hosts& hosts) {
  const MpiBuild build = mpi_build();
  if (!build.has_prrte || launcher.has_prrte() || are_all_local(hosts)) return;
  throw usage_error(fmt::format("{} belongs to Open MPI 4, and cannot start a job of {} on other hosts",
                                launcher.program, build.name),
                    "leave out --mpi-bin, and " + build.launcher + " is used");
}

/// `rank_command`, once the hosts have answered and the network has been chosen. Throws if it could not work.
Command checked_rank_command(Launcher launcher, const Hosts& hosts, Verbosity verbosity) {
  check_launcher_serves_hosts(launcher, hosts);
  check_local_limits(launcher, hosts);
  // Inside an allocation the launcher starts ranks through Slurm, and ssh may well be closed.
  const bool uses_ssh = !in_slurm_allocation() && !are_all_local(hosts);
  if (uses_ssh) {
    check_mpi_folder_crosses_ssh();
    const std::vector<HostReply> replies = query_hosts(launcher, hosts);
    choose_network(launcher, hosts, replies, terminal_logger(verbosity));
  }
  return rank_command(launcher, hosts);
}

}  // namespace

Hosts find_hosts(const Strings& names, const std::string& hostfile) {
  Hosts hosts = named_hosts(names, hostfile);
  if (hosts.empty()) hosts.push_back({.name = "localhost"});
  return merge_hosts(hosts, local_host_names());
}

Launcher find_launcher(const std::string& program, const Strings& user_arguments) {
  const MpiBuild build = mpi_build();
  Launcher launcher{.type = own_launcher_type(),
                    .program = path_exists(build.launcher) ? build.launcher : "mpiexec"};
  launcher.add_user_arguments(user_arguments);
  if (!program.empty()) use_program(launcher, program);
  if (launcher.is_open_mpi()) launcher.file_parameters = mca_parameters_in_files(launcher.has_prrte());
  return launcher;
}

Command rank_command(const Launcher& launcher, const Hosts& hosts) {
  return launcher.command(hosts, {own_program(), "rank"});
}

Outcome launch_job(const Registry& registry, const Job& job, const Settings& settings,
                   const WriterOptions& results, const Hosts& hosts, const Launcher& launcher) {
  const Command command = checked_rank_command(launcher, hosts, job.options.verbosity);
  ResultWriter writer(registry, job, settings, results);
  writer.log_detail("Launching: " + command_line(command));
  supervise(registry, {command},
            {{.job = job, .hosts = hosts, .writer = writer, .deadline = results.deadline}});
  return writer.outcome();
}

std::optional<size_t> launch_together(const Registry& registry, const std::vector<JobLaunch>& jobs,
                                      const Launcher& launcher) {
  std::vector<Command> commands;
  for (const JobLaunch& launch : jobs) {
    Command command = checked_rank_command(launcher, launch.hosts, launch.job.options.verbosity);
    // Each launcher's daemons are a step of the Slurm job, which would wait for the CPUs that another's hold.
    if (in_slurm_allocation()) command.variables["SLURM_OVERLAP"] = "1";
    launch.writer.log_detail("Launching: " + command_line(command));
    commands.push_back(std::move(command));
  }
  return supervise(registry, commands, jobs);
}

}  // namespace feedbench
