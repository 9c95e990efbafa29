#pragma once

// The file of --live-json. bench/live_meter.hpp shows where its lines come from.

#include <memory>
#include <thread>

#include "base/log.hpp"

namespace feedbench {

/// Takes the lines of all runs of one command. A thread of its own writes them, so that neither a reader nor
/// a disk can hold anything up. A line that cannot be written is dropped whole, and counted.
class LiveFile {
 public:
  /// Checks the path, and creates nothing. Throws a usage error whose cause goes on from the path.
  explicit LiveFile(const std::string& path);
  LiveFile(const LiveFile&) = delete;
  LiveFile& operator=(const LiveFile&) = delete;
  /// Warns if lines were dropped. A thread that is stuck in a write is left behind.
  ~LiveFile();

  /// Opens the file and starts the thread, unless it has done so before. For the main thread. Throws an Error
  /// if the file cannot be opened.
  void open(Verbosity verbosity);
  /// The number of the command's next run, from 1. For the main thread.
  uint64_t next_run() { return ++runs_; }

  // Any thread may call these once the file is open. A line ends with its newline.

  /// Queues a line, and never waits.
  void write(std::string line);
  /// Queues a run's last line, and waits up to a second for the reader to take it.
  void write_final(std::string line);
  /// How many lines have been dropped so far.
  [[nodiscard]] uint64_t dropped() const;

 private:
  struct Queue;

  std::string path_;
  std::shared_ptr<Queue> queue_;  ///< The thread has a share, since it may outlive this object.
  Logger log_;
  uint64_t runs_ = 0;
  std::thread thread_;
};

}  // namespace feedbench
