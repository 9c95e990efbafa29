#pragma once

#include <condition_variable>
#include <thread>

#include "base/json_fwd.hpp"
#include "bench/summary.hpp"
#include "results/live_file.hpp"

namespace feedbench {

/// Makes one run's lines of --live-json, which docs/monitoring.md describes. A line follows each round of the
/// hosts' samples. A thread of its own keeps them coming while there are none, as during the launch or when a
/// host is silent. One thread at a time may call it.
class LiveRun {
 public:
  /// What tells the run from the others in the file.
  struct Identity {
    std::string folder;  ///< Empty for a run that keeps no files.
    std::string kind;
    std::string workload;
    uint64_t ranks = 0;
    Labels labels;
  };

  /// Starts the thread. `file` must be open.
  LiveRun(std::shared_ptr<LiveFile> file, Identity identity);
  LiveRun(const LiveRun&) = delete;
  LiveRun& operator=(const LiveRun&) = delete;
  /// A run that has not been finished gets a final line as one that has failed.
  ~LiveRun();

  /// The job has passed its checks.
  void note_start();
  void add(const LiveSample& sample);
  /// The job is over, so only its final line is still to come.
  void note_end();
  /// Writes the final line, unless it has done so before. `summary` is null for a run that has none.
  void finish(const std::optional<Error>& error, const Summary* summary);

 private:
  /// A rank that posts samples.
  struct Sender {
    LiveSample shown;  ///< The latest as of the previous line.
    LiveSample latest;

    [[nodiscard]] bool has_news() const { return latest.seconds > shown.seconds; }
  };

  void write_every_second();
  // These need `mutex_` while the thread runs.
  [[nodiscard]] bool is_round_complete() const;
  [[nodiscard]] LiveCounts totals() const;
  [[nodiscard]] Json common_members(const LiveCounts& counts, bool is_final) const;
  [[nodiscard]] Json rates() const;
  [[nodiscard]] Json running_line() const;

  std::shared_ptr<LiveFile> file_;
  Identity identity_;
  uint64_t number_;
  bool is_finished_ = false;

  std::mutex mutex_;  ///< Guards the members below.
  std::condition_variable changed_;
  std::map<int, Sender> senders_;  ///< By rank.
  uint64_t ranks_with_news_ = 0;
  bool has_started_ = false;
  bool has_ended_ = false;
  std::thread thread_;
};

}  // namespace feedbench
