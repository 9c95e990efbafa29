#pragma once

// Asking hosts about themselves before any rank starts, since a launcher hangs or fails obscurely on a host
// that cannot run ranks. The typed command runs the hidden command `feedbench probe` on each host over ssh,
// and that prints lines of the form "feedbench-probe NAME=VALUE". The host may have another version of
// feedbench, so the command's word and the form of the lines must not change.

#include "launch/launcher.hpp"

namespace feedbench {

/// The word of the hidden command that prints `host_query_reply`.
constexpr const char* kHostQueryCommand = "probe";

/// What a host says about itself.
struct HostReply {
  std::string build_identity;
  std::string hostname;       ///< By which it knows itself.
  uint64_t memory_bytes = 0;  ///< Of its whole machine.
  std::string boot_id;        ///< Containers on one machine share theirs.
  uint64_t network_count = 0;
  std::string ssh_network;         ///< The network over which ssh reached it. Empty if that is not known.
  std::string ssh_client_address;  ///< The address from which it saw that connection come.
  Strings mca_parameter_names;     ///< The parameters that Open MPI's files set there.
};

/// The lines with which this host answers the query.
std::string host_query_reply();

/// Asks the hosts, up to 64 at a time and for up to 15 s each, and returns their replies in the same order.
/// This machine answers without ssh. A host fails if it cannot be reached, or lacks this program, its
/// libraries, MPI's daemon or the same versions. The error then explains the first such host, and lists the
/// others. It also throws if two hosts are one machine.
std::vector<HostReply> query_hosts(const Launcher& launcher, const Hosts& hosts);

}  // namespace feedbench
