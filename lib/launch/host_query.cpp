#include "launch/host_query.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <future>

#include "cluster/mpi.hpp"
#include "os/facts.hpp"
#include "rank/handover.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kReplyMarker = "feedbench-probe ";
constexpr std::chrono::seconds kQueryTimeout(15);
constexpr size_t kMaxQueriesInFlight = 64;
/// The status with which ssh reports a failure of its own, and not of the remote command.
constexpr int kExitSshFailed = 255;

/// The program through which this build's launcher starts ranks on another host.
const char* launch_daemon_name() {
  switch (own_launcher_type()) {
    case LauncherType::kOpenMpi4:
      return "orted";
    case LauncherType::kOpenMpi5:
      return "prted";
    case LauncherType::kHydra:
      break;
  }
  return "hydra_pmi_proxy";
}

bool is_nonempty_file(const std::string& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  return !error && size > 0;
}

/// Whether this host has the launch daemon, in PATH or beside the launcher.
bool has_launch_daemon() {
  const MpiBuild build = mpi_build();
  Strings folders = split(environment("PATH"), ":");
  folders.push_back(parent_path(build.launcher));
  std::error_code ignored;
  folders.push_back(parent_path(std::filesystem::canonical(build.launcher, ignored)));
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return is_nonempty_file(join_path(folder, launch_daemon_name()));
  });
}

/// The two ends of the ssh connection that has started this process. Both are empty without one.
struct SshConnection {
  std::string client_address;
  std::string server_address;
};

SshConnection ssh_connection() {
  // The variable is "CLIENT_ADDRESS CLIENT_PORT SERVER_ADDRESS SERVER_PORT".
  constexpr size_t kFields = 4;
  Strings fields = split(environment("SSH_CONNECTION"));
  fields.resize(kFields);
  return {.client_address = fields[0], .server_address = fields[2]};
}

std::string reply_line(std::string_view name, const auto& value) {
  return fmt::format("{}{}={}\n", kReplyMarker, name, value);
}

/// The value in a `reply_line`, around which a login script may have printed anything. Empty if `output` has
/// no such line.
std::string reply_value(std::string_view output, std::string_view name) {
  const std::string prefix = fmt::format("{}{}=", kReplyMarker, name);
  const size_t start = output.find(prefix);
  if (start == std::string_view::npos) return {};
  const std::string_view rest = output.substr(start + prefix.size());
  return std::string(trim(rest.substr(0, rest.find('\n'))));
}

/// The error for a query that has brought no reply.
Error no_reply_error(const Completed& query, const Host& host) {
  const Strings error_lines = split(query.errors, "\r\n");
  const std::string last_error = error_lines.empty() ? "no message" : error_lines.back();
  const std::string ssh_fix =
      fmt::format("make `ssh {} true` work from this machine without a prompt", host.name);
  if (!query.status)
    return failure(fmt::format("gave no answer over ssh within {} s", kQueryTimeout.count()), ssh_fix);
  if (query.status == kExitSshFailed) return failure("cannot be reached over ssh: " + last_error, ssh_fix);
  // The dynamic loader says "error while loading shared libraries", or "version `GLIBC_2.36' not found".
  if (contains(last_error, "shared librar") || contains(last_error, "version `")) {
    return failure("lacks a library: " + last_error,
                   "install it there, or set LD_LIBRARY_PATH here, which is passed on");
  }
  return failure(fmt::format("cannot run {}: {}", own_program(), last_error),
                 "put feedbench at that same path on every host, or on a shared file system");
}

Completed run_query(const Launcher& launcher, const Host& host) {
  if (host.is_local) return {.status = 0, .output = host_query_reply()};
  return run_command(launcher.ssh_command(host, {own_program(), kHostQueryCommand}), kQueryTimeout);
}

/// Throws if the host cannot run ranks.
HostReply query_host(const Launcher& launcher, const Host& host) {
  const Completed query = run_query(launcher, host);
  HostReply reply{.build_identity = reply_value(query.output, "identity"),
                  .hostname = reply_value(query.output, "name"),
                  .memory_bytes = parse_digits(reply_value(query.output, "memory")).value_or(0),
                  .boot_id = reply_value(query.output, "boot"),
                  .network_count = parse_digits(reply_value(query.output, "networks")).value_or(0),
                  .ssh_network = reply_value(query.output, "network"),
                  .ssh_client_address = reply_value(query.output, "caller"),
                  .mca_parameter_names = split(reply_value(query.output, "parameters"))};
  if (reply.build_identity.empty()) throw no_reply_error(query, host);
  if (reply.build_identity != build_identity())
    throw build_mismatch(host.name, reply.build_identity, hostname());
  // Where this machine shows no daemon either, its MPI keeps that in a place of its own.
  if (reply_value(query.output, "daemon") != "true" && has_launch_daemon()) {
    throw failure(fmt::format("lacks MPI's launch daemon, {}", launch_daemon_name()),
                  "install MPI's programs there (openmpi-bin or mpich on Debian), in the same place as here");
  }
  return reply;
}

/// Throws if two hosts are one machine. A launcher would start its daemon there twice, and may then hang.
void check_distinct(const Hosts& hosts, const std::vector<HostReply>& replies) {
  std::map<std::string, std::string> names_by_machine;
  for (size_t i = 0; i < hosts.size(); ++i) {
    const std::string machine = replies[i].hostname + " " + replies[i].boot_id;
    const auto [first, is_new] = names_by_machine.emplace(machine, hosts[i].name);
    if (is_new) continue;
    throw failure(fmt::format("the hosts {} and {} are one machine", first->second, hosts[i].name),
                  fmt::format("name each machine once; {}:2 gives it twice the ranks", first->second));
  }
}

}  // namespace

std::string host_query_reply() {
  const std::vector<Link> links = network_links();
  const SshConnection connection = ssh_connection();
  const auto ssh_link = std::ranges::find(links, connection.server_address, &Link::address);
  const std::string ssh_network = ssh_link == links.end() ? "" : ssh_link->network;
  Strings parameter_names;
  for (const auto& [name, value] : mca_parameters_in_files(mpi_build().has_prrte))
    parameter_names.push_back(name);
  std::string lines;
  lines += reply_line("identity", build_identity());
  lines += reply_line("name", hostname());
  lines += reply_line("memory", machine_memory());
  lines += reply_line("boot", boot_id());
  lines += reply_line("networks", links.size());
  lines += reply_line("network", ssh_network);
  lines += reply_line("caller", connection.client_address);
  lines += reply_line("daemon", has_launch_daemon());
  lines += reply_line("parameters", join(parameter_names, " "));
  return lines;
}

std::vector<HostReply> query_hosts(const Launcher& launcher, const Hosts& hosts) {
  std::vector<std::future<HostReply>> queries;
  std::vector<HostReply> replies;
  std::optional<Error> first_error;
  Strings other_failed_hosts;
  for (size_t i = 0; i < hosts.size(); ++i) {
    // The queries of the next hosts run while this one's reply is awaited.
    const size_t window_end = std::min(hosts.size(), i + kMaxQueriesInFlight);
    for (size_t next = queries.size(); next < window_end; ++next)
      queries.push_back(std::async(std::launch::async, query_host, launcher, hosts[next]));
    try {
      replies.push_back(queries[i].get());
    } catch (const Error& error) {
      if (first_error) {
        other_failed_hosts.push_back(hosts[i].name);
      } else {
        first_error = error;
        first_error->host = hosts[i].name;
      }
    }
  }
  if (!first_error) {
    check_distinct(hosts, replies);
    return replies;
  }
  if (!other_failed_hosts.empty())
    first_error->cause += "\n  also failing: " + join(other_failed_hosts, ", ");
  throw Error(*first_error);
}

}  // namespace feedbench
