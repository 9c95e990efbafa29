#include "rank/handover.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/version.hpp"
#include "base/wire.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

std::string read_exactly(int fd, size_t size) {
  std::string bytes(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t got = read(fd, &bytes[done], size - done);
    if (got == 0 || (got < 0 && errno != EINTR)) {
      throw failure("rank 0 got no job on its standard input",
                    "leave out launcher options that redirect it, such as --stdin");
    }
    if (got > 0) done += got;
  }
  return bytes;
}

std::string read_line(int fd) {
  std::string line;
  while (!line.ends_with('\n')) line += read_exactly(fd, 1);
  return std::string(trim(line));
}

}  // namespace

std::string build_identity() { return fmt::format("feedbench {} with {}", version(), mpi_build().name); }

Error build_mismatch(const std::string& host, const std::string& theirs, const std::string& this_host) {
  Error error = failure(fmt::format("it has {}, but {} has {}", theirs, this_host, build_identity()),
                        "install the same feedbench and the same MPI on every host");
  error.host = host;
  return error;
}

std::string encode_job(const Job& job) {
  const std::string bytes = pack(job);
  return fmt::format("{}\n{}\n{}\n{}", hostname(), build_identity(), bytes.size(), bytes);
}

Job receive_job(int fd) {
  const std::string sender = read_line(fd);
  if (const std::string theirs = read_line(fd); theirs != build_identity())
    throw build_mismatch(sender, theirs, hostname());
  return unpack<Job>(read_exactly(fd, parse_digits(read_line(fd)).value_or(0)));
}

Error frozen_for(double seconds) {
  return failure(ErrorCode::kStalled, fmt::format("stalled: the process has not run for {:g} s", seconds),
                 "find what stopped it: a signal, a debugger, or a host that is out of memory");
}

std::string network_advice(const std::vector<Link>& links, const Timeouts& timeouts) {
  Strings networks;
  for (const Link& link : links) networks.push_back(fmt::format("{} on {}", link.network, link.name));
  const char* options = mpi_build().open_mpi
                            ? "--mca btl_tcp_if_include NETWORK --mca oob_tcp_if_include NETWORK"
                            : "-iface INTERFACE";
  return fmt::format(
      "check for a firewall between the hosts, or choose a network that is open between all of them (this "
      "host has {}) with {} '{}'; if start-up is only slow, raise {}",
      networks.empty() ? "none" : join(networks, ", "),
      timeouts.has_flags ? "--mpi-params" : "the launcher's", options, timeouts.start_setting());
}

}  // namespace feedbench
