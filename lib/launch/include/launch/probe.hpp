#pragma once

#include "launch/launcher.hpp"

namespace feedbench {

/// What a host says of itself before any rank starts there.
struct HostProbe {
  std::string identity;
  uint64_t usable_memory = 0;
  uint64_t networks = 0;
  std::string network;         ///< The one over which ssh reached it.
  std::string caller_address;  ///< Where it saw that connection come from.
};

/// This host's answer, as `feedbench probe` prints it. Other versions read it, so it is plain text.
std::string probe_answer();

/// Asks all hosts at once, over ssh. Throws one error that names every host that cannot be reached, or lacks
/// this program, its libraries, MPI or the same versions.
std::vector<HostProbe> probe_hosts(const Launcher& launcher, const Hosts& hosts);

}  // namespace feedbench
