#pragma once

// Only one job at a time may change a folder. File locks cannot ensure that: object stores have none, and
// many network file systems keep them on each client. So the holder keeps two small files in the folder:
//
//   .feedbench-lease-ID        the lease file, which names the job, its host and its process
//   .feedbench-lease-ID.beat   the heartbeat, a count that the holder raises every 2 s
//
// The ID is random, and jobs find each other in a listing. Jobs that may not list the folder share one ID.
// Of those, only the one that has made .feedbench-lease-0.takeover may remove the files of a dead job.
// docs/safety.md describes them for users.

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "base/activity.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// This process's hold on a folder, from which other jobs on any host keep away. A benchmark gets one with
/// `RankContext::acquire_lease`.
class Lease {
 public:
  struct Request {
    std::string folder;  ///< Absolute, or a URL.
    std::string job;     ///< What a refused job is told that this one is, such as "datagen".
    /// Tells the user why the job is waiting.
    std::function<void(const std::string&)> say;
    /// Is told of each of the two files before it is made, and again once it is removed. Of a lease with
    /// the shared ID, it is told of the lease file alone, with the text for `remove_shared_lease`.
    std::function<void(const std::string& path, bool exists, const std::string& shared_text)> note_file;
  };

  /// Makes the folder, acquires it, and starts the heartbeat's thread. Throws a usage error when a live job
  /// has the folder. It takes over from a dead job: at once if that ran on this machine, and otherwise after
  /// 20 s without its heartbeat. Nothing else may use `storage`, and `activities` must outlive the lease.
  Lease(std::unique_ptr<Storage> storage, Activities& activities, Request request);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// Removes the two files. If that fails, the next job takes them for a dead job's.
  ~Lease();

  /// Throws if another job has taken over, as after a long pause of this one. It asks storage only when the
  /// heartbeat is late. Any thread may call it.
  void confirm();
  /// Acquires the folder again if the lease file has been removed, and throws as the constructor does.
  void renew();
  /// The name of the lease file in the folder.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  void acquire();
  void acquire_by_listing();
  void acquire_by_conditional_write();
  void explain_wait(const std::string& other_job) const;
  [[nodiscard]] std::string lease_text() const;
  void write_lease_file();
  void remove_files();
  void write_heartbeat();
  void keep_heartbeat();
  /// Sleeps until the next heartbeat is due, and returns false if the lease is released first.
  bool wait_for_next_heartbeat();
  [[nodiscard]] bool has_lease_file() const;

  std::unique_ptr<Storage> storage_;
  Activities& activities_;
  Request request_;
  std::string id_;               ///< Random.
  bool has_fixed_name_ = false;  ///< If so, `id_` is in the file's text, and not in its name.
  std::string name_;             ///< The lease file's name.
  std::string path_;             ///< The lease file's path.

  std::mutex files_mutex_;  ///< Held while the files are written, once the heartbeat's thread runs.
  uint64_t heartbeats_ = 0;
  std::atomic<Instant> last_heartbeat_;  ///< When the latest heartbeat began. Long ago if it has failed.

  std::mutex release_mutex_;  ///< Guards `is_released_`.
  std::condition_variable released_;
  bool is_released_ = false;
  std::thread heartbeat_thread_;
};

/// Removes a lease with the shared ID, and its heartbeat, for a job that has ended. It does nothing if the
/// lease file no longer has that job's `text`, or if another job is removing it.
void remove_shared_lease(Storage& storage, const std::string& path, const std::string& text);

/// The usage error for a folder that `holder`, such as "datagen on host a", is writing to.
Error folder_in_use(const std::string& folder, const std::string& holder);

}  // namespace feedbench
