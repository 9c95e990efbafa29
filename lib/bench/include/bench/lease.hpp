#pragma once

// One job at a time may change a folder. Locks cannot see to that: object stores have none, and many network
// file systems keep them on each client. So the holder keeps two small files there. docs/datasets.md has
// them.

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "base/activity.hpp"
#include "base/text.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// This process's hold on a folder, from which other jobs on any host keep away.
class Lease {
 public:
  struct Request {
    std::string folder;
    std::string job;  ///< As a refused job is told of it: "datagen".
    /// Tells the user why nothing is happening.
    std::function<void(const std::string&)> say;
    /// Told of each file before it is made, and again once it is removed.
    std::function<void(const std::string& path, bool exists)> note_file;
  };

  /// Makes the folder, and takes it. Throws a usage error when a live job has it. It takes over from a dead
  /// one: at once if that ran on this machine, and otherwise after a time without its heartbeat. `storage` is
  /// for the lease alone, and `activities` must outlive it.
  Lease(std::unique_ptr<Storage> storage, Activities& activities, Request request);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// A file that it fails to remove is taken for a dead job's.
  ~Lease();

  /// Throws if another job has taken over, as after a long pause of this one. It asks storage only when the
  /// heartbeat is late. Any thread may call it.
  void confirm();
  /// Takes the folder again, as at first, if the lease has been removed from it.
  void renew();

 private:
  void acquire();
  void announce();
  void withdraw();
  void beat();
  void keep_beating();

  std::unique_ptr<Storage> storage_;
  Activities& activities_;
  Request request_;
  std::string name_;
  std::string path_;
  uint64_t beats_ = 0;
  std::atomic<Instant> confirmed_;
  std::mutex beating_;  ///< Held while the files are written.
  std::mutex mutex_;
  std::condition_variable released_;
  bool is_released_ = false;
  std::thread heart_;
};

/// The usage error for a folder that `holder`, such as "datagen on host a", is writing to.
Error folder_in_use(const std::string& folder, const std::string& holder);

/// `inner`, which calls `guard` before anything that changes it.
std::unique_ptr<Storage> guarded_storage(std::unique_ptr<Storage> inner, std::function<void()> guard);

}  // namespace feedbench
