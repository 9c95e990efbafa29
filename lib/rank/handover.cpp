#include "rank/handover.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/version.hpp"
#include "base/wire.hpp"
#include "cluster/mpi.hpp"
#include "os/facts.hpp"

namespace feedbench {
namespace {

std::string read_exactly(int fd, size_t size) {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t got = read(fd, &bytes[done], size - done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) {
      throw failure("rank 0 got no job on its standard input",
                    "leave out launcher options that redirect it, such as --stdin");
    }
    done += got;
  }
  return bytes;
}

/// Reads a byte at a time, so that it takes nothing of what follows the line.
std::string read_line(int fd) {
  std::string line;
  while (!line.ends_with('\n')) line += read_exactly(fd, 1);
  return std::string(trim(line));
}

}  // namespace

std::string build_identity() { return fmt::format("feedbench {} with {}", version(), mpi_build().name); }

Error build_mismatch(const std::string& other_host, const std::string& other_identity,
                     const std::string& this_host) {
  Error error = failure(fmt::format("it has {}, but {} has {}", other_identity, this_host, build_identity()),
                        "install the same feedbench and the same MPI on every host");
  error.host = other_host;
  return error;
}

std::string encode_handover(const Handover& handover) {
  const std::string bytes = pack(handover);
  return fmt::format("{}\n{}\n{}\n{}", hostname(), build_identity(), bytes.size(), bytes);
}

Handover receive_handover(int fd) {
  const std::string sender_host = read_line(fd);
  const std::string sender_identity = read_line(fd);
  if (sender_identity != build_identity()) throw build_mismatch(sender_host, sender_identity, hostname());
  const std::string size_line = read_line(fd);
  std::string bytes = read_exactly(fd, parse_digits(size_line).value_or(0));
  return unpack<Handover>(std::move(bytes));
}

}  // namespace feedbench
