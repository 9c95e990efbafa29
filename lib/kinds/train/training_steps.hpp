#pragma once

#include "accelerator.hpp"
#include "save_overlap.hpp"
#include "saves.hpp"

namespace feedbench {

/// What a rank keeps from one epoch to the next. All of it outlives the epochs.
struct RunState {
  JobTime& time;
  TrainingSaves* saves = nullptr;  ///< Null for a job that saves none.
};

/// One rank's training steps in one epoch, with the saves between them. For its main thread.
class TrainingSteps final : private Accelerator::Observer {
 public:
  /// `epoch` counts from 1. The arguments must outlive this object.
  TrainingSteps(RankContext& context, const Training& training, const RunState& state, uint64_t epoch);

  /// Collective. Runs the steps in blocks, until the pass or the job's duration is over, or a rank is asked
  /// to stop. It then ends the loader, which goes on reading ahead during a save. The job's time runs
  /// meanwhile.
  void run(Loader& loader, Accelerator& accelerator, Measurement& measurement);
  /// Collective, after `run`. Makes the save that follows the last step, if one is due.
  void save_after_last_step();

  [[nodiscard]] uint64_t count() const { return steps_done_; }
  /// Whether a rank has been asked to stop. It is the same on all ranks.
  [[nodiscard]] bool was_stopped() const;

  std::vector<Block> blocks;
  std::vector<Period> parts;  ///< The blocks and the blocking saves.

 private:
  void begin_step(uint64_t block_steps, double compute_seconds) override;
  BarrierFlags vote(Instant step_end) override;
  void end_step(Instant start, Instant end, double compute_seconds) override;

  /// The number of steps after which the schedule has its next save, once `steps_done` have run.
  [[nodiscard]] std::optional<uint64_t> next_save(uint64_t steps_done) const;
  [[nodiscard]] bool is_over() const;
  void run_block(Loader& loader, Accelerator& accelerator, Measurement& measurement);
  void save();

  RankContext& context_;
  const Training& training_;
  JobTime& time_;
  TrainingSaves* saves_;
  uint64_t epoch_;
  Pass pass_;
  std::optional<OverlapMeter> overlap_;  ///< Only for saves in the background.

  uint64_t steps_done_ = 0;
  BarrierFlags votes_ = 0;  ///< On the last step.
  Instant block_start_;
  Instant next_progress_;  ///< When the progress line may next be updated.
};

}  // namespace feedbench
