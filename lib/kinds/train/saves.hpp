#pragma once

// The saves of a training job. All of them run on a thread of their own, and differ in when the steps go on:
//
//   blocking     steps | write ................ | steps
//   background   steps | wait | snapshot | steps
//                                        | write ................ |
//
// The wait is for the save before. The snapshot is the emulated copy to host memory. A save's stall is the
// time between the steps, and its drain the time of its write.

#include "job_time.hpp"
#include "save_thread.hpp"
#include "training.hpp"

namespace feedbench {

/// The counters of a save's phase that say after which epoch and which of its blocks it began.
constexpr const char* kSaveEpochCounter = "epoch";
constexpr const char* kSaveBlockCounter = "block";
/// The counter of a background save that has the part of its stall which the snapshot took.
constexpr const char* kSnapshotCounter = "snapshot_seconds";

/// One rank's part in the saves, for its main thread. A collective method returns early if a rank is asked to
/// stop; `was_stopped` then holds on all ranks, and no further save may be made.
class TrainingSaves {
 public:
  /// Where in the run a save lies.
  struct Place {
    uint64_t epoch = 0;
    uint64_t step = 0;   ///< The steps of the epoch before it.
    uint64_t block = 0;  ///< The blocks of the epoch before it.
  };

  /// Collective. The arguments must outlive this object. Its destructor gives up a save that is under way.
  TrainingSaves(RankContext& context, const Training& training, JobTime& time);

  /// Whether checkpoint.interval will have passed at that moment, since the steps last went on after a save.
  [[nodiscard]] bool is_interval_over(Instant moment) const;
  /// Collective, while the job's time runs. Makes a save, and returns when the steps may go on. For a
  /// blocking save, rank 0 gets the period in which it was written.
  std::optional<Period> save(const Place& place);
  /// Posts a background save if it has just finished, and throws if it has failed. It never waits.
  void poll();
  /// Collective, while the job's time runs. Waits for the last save.
  void drain();

  /// Whether a background save was under way at the last `poll` or `save`.
  [[nodiscard]] bool is_writing() const { return outcome_.valid(); }
  [[nodiscard]] bool was_stopped() const { return was_stopped_; }

 private:
  /// Collective. Waits until `deadline`, and until no rank is writing.
  void wait_for_all(Instant deadline = {});
  /// Takes the outcome of the save, if it comes within `patience`.
  void collect(Duration patience);
  void post_if_finished();

  RankContext& context_;
  const Training& training_;
  JobTime& time_;
  std::unique_ptr<RankContext> side_context_;
  Checkpoints checkpoints_;
  double snapshot_seconds_;        ///< Of this rank.
  bool is_asked_to_stop_ = false;  ///< At the end of the last wait, which may have been over anyway.
  bool was_stopped_ = false;
  double resumed_at_ = 0;  ///< The job's time when the last stall ended.

  // Of the latest save.
  Instant began_;
  double began_at_ = 0;                        ///< The same moment in the job's time.
  double finished_at_ = 0;                     ///< In the job's time, once it has been collected.
  std::map<std::string, double> counters_;     ///< For its phase.
  std::future<SaveThread::Finished> outcome_;  ///< Valid until it has been collected.
  std::optional<SavedCheckpoint> unposted_;

  /// It is the last member, so that it ends before all that it uses.
  std::unique_ptr<SaveThread> thread_;
};

}  // namespace feedbench
