#include "rank/signs_of_life.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {

Error frozen_process_error(double seconds) {
  return failure(ErrorCode::kStalled, fmt::format("stalled: the process has not run for {:g} s", seconds),
                 "find what stopped it: a signal, a debugger, or a host that is out of memory");
}

std::string network_advice(const std::vector<Link>& links) {
  Strings networks;
  for (const Link& link : links) networks.push_back(fmt::format("{} on {}", link.network, link.name));
  const char* options = mpi_build().open_mpi
                            ? "--mca btl_tcp_if_include NETWORK --mca oob_tcp_if_include NETWORK"
                            : "-iface INTERFACE";
  return fmt::format(
      "check for a firewall between the hosts, or choose a network that is open between all of them (this "
      "host has {}) with {} '{}'; if start-up is only slow, raise {}",
      networks.empty() ? "none" : join(networks, ", "), by_program("--mpi-params", "the launcher's"), options,
      Timeouts::start_setting());
}

}  // namespace feedbench
