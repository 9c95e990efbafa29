#pragma once

#include "storage/simulated_link.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// What has been written to simulated storage: folders, the bytes of each published file, and only the size
/// and the recipe of every other. Storages that share one see each other's files, as the ranks of a job do,
/// and may use it from any number of threads.
class SimulatedFiles {
 public:
  /// Holds nothing.
  SimulatedFiles();
  SimulatedFiles(const SimulatedFiles&) = delete;
  SimulatedFiles& operator=(const SimulatedFiles&) = delete;
  ~SimulatedFiles();

  /// The files themselves, whose type only simulated storage knows.
  class Tree;
  [[nodiscard]] Tree& tree() { return *tree_; }

 private:
  std::unique_ptr<Tree> tree_;
};

/// The speed of simulated storage, and what it holds at the start.
struct SimulatedOptions {
  double bytes_per_second = 0;  ///< Shared by all reads and writes on the link. 0 is no limit.
  double read_latency = 0;      ///< In seconds, for each read.
  double tail_share = 0;        ///< Of the reads, chosen by chance, which take `tail_latency` longer.
  double tail_latency = 0;      ///< In seconds.
  double open_latency = 0;      ///< In seconds, for each file that is opened or created.
  /// The file that exists at a path from the start, or nothing. Called from many threads. May be null. Such
  /// files can be replaced, renamed and removed, but no listing shows them, since only their paths find them.
  std::function<std::optional<FileImage>(const std::string& path)> files;
  /// Where writes are remembered. Null gives the storage one of its own.
  std::shared_ptr<SimulatedFiles> written;
  SimulatedLink link;
};

/// Storage that does no I/O, and sleeps for as long as the bandwidth and latencies in `options` imply. Its
/// names and sizes behave as a file system's do. Appended bytes are discarded, and a read makes them again
/// from the file's recipe. Reading bytes for which there is no recipe throws `kUnsupported`.
std::unique_ptr<Storage> simulated_storage(SimulatedOptions options);

}  // namespace feedbench
