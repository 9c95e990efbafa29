#include "training_steps.hpp"

#include <fmt/format.h>

#include <numeric>

#include "bench/datasets.hpp"
#include "bench/live_meter.hpp"
#include "summary.hpp"

namespace feedbench {

TrainingSteps::TrainingSteps(RankContext& context, const Training& training, const RunState& state,
                             uint64_t epoch)
    : context_(context),
      training_(training),
      time_(state.time),
      saves_(state.saves),
      epoch_(epoch),
      pass_(training.pass(kTrain, context.cluster().size())) {
  if (saves_ != nullptr && training.saves.in_background)
    overlap_.emplace(dataset_storage(context, training.dataset));
}

void TrainingSteps::run(Loader& loader, Accelerator& accelerator, Measurement& measurement) {
  time_.resume(measurement.start);
  block_start_ = measurement.start;
  run_block(loader, accelerator, measurement);
  while (!is_over()) {
    save();
    if (was_stopped()) break;
    block_start_ = synchronized_start(context_.cluster());
    run_block(loader, accelerator, measurement);
  }

  collectively(context_.cluster(), [&] {
    measurement.use.cpu_wait_seconds = steps_done_ == pass_.steps ? loader.finish() : loader.stop();
  });
  time_.pause(Clock::now());
  if (overlap_) overlap_->add_to(measurement);
}

void TrainingSteps::run_block(Loader& loader, Accelerator& accelerator, Measurement& measurement) {
  if (overlap_) overlap_->set_writing(saves_->is_writing());
  const uint64_t steps = next_save(steps_done_).value_or(pass_.steps) - steps_done_;
  auto [block, votes] = accelerator.run_in_lock_step(loader, steps, block_start_, *this);
  votes_ = votes;
  if (block.compute.empty()) return;

  time_.note_step_end(block_start_ + from_seconds(block.seconds));
  block.name = fmt::format("{}{}", kBlockPart, blocks.size() + 1);
  parts.push_back({.name = block.name, .start = block.start, .seconds = block.seconds});
  measurement.use.batch_wait_seconds +=
      std::accumulate(block.batch_wait.begin(), block.batch_wait.end(), 0.0);
  blocks.push_back(std::move(block));
}

void TrainingSteps::save_after_last_step() {
  if (was_stopped()) return;
  const bool is_due = (votes_ & kSaveVote) != 0 || next_save(steps_done_ - 1) == steps_done_;
  if (!is_due) return;
  time_.resume(Clock::now());
  save();
  time_.pause(Clock::now());
}

void TrainingSteps::save() {
  std::optional<Period> written =
      saves_->save({.epoch = epoch_, .step = steps_done_, .block = blocks.size()});
  if (!written) return;
  written->name = fmt::format("{}{}", kSavePart, blocks.size());
  parts.push_back(std::move(*written));
}

bool TrainingSteps::was_stopped() const {
  return (votes_ & kStopVote) != 0 || (saves_ != nullptr && saves_->was_stopped());
}

bool TrainingSteps::is_over() const {
  return steps_done_ == pass_.steps || (votes_ & kTimeUpVote) != 0 || was_stopped();
}

std::optional<uint64_t> TrainingSteps::next_save(uint64_t steps_done) const {
  if (saves_ == nullptr) return std::nullopt;
  return training_.schedule.next_save(pass_.steps, epoch_, steps_done);
}

BarrierFlags TrainingSteps::vote(Instant step_end) {
  BarrierFlags votes = 0;
  if (context_.stop_signal() != 0) votes |= kStopVote;
  const bool has_enough_steps = steps_done_ + 1 >= training_.train.fewest_steps_for_au();
  if (has_enough_steps && context_.is_time_up(step_end)) votes |= kTimeUpVote;
  if (saves_ == nullptr) return votes;

  saves_->poll();
  if (saves_->is_interval_over(step_end)) votes |= kSaveVote;
  return votes;
}

void TrainingSteps::end_step(Instant start, Instant end, double compute_seconds) {
  ++steps_done_;
  if (steps_done_ == 1) time_.note_step_end(end);
  if (!overlap_) return;
  overlap_->add_step(to_seconds(end - start), compute_seconds);
  overlap_->set_writing(saves_->is_writing());
}

// It shows the progress, at rank 0's own pace. In lock-step that is close to every rank's.
void TrainingSteps::begin_step(uint64_t block_steps, double compute_seconds) {
  constexpr std::chrono::milliseconds kProgressInterval(500);
  if (context_.cluster().rank() != 0) return;
  const Instant now = Clock::now();
  const bool is_line_due = now >= next_progress_;
  LiveMeter* live = context_.live();
  if (!is_line_due && live == nullptr) return;
  if (is_line_due) next_progress_ = now + kProgressInterval;

  LiveProgress progress{.epoch = epoch_, .step = steps_done_ + 1, .steps = pass_.steps};
  const auto finished_steps = static_cast<double>(block_steps - 1);
  if (finished_steps == 0) {
    if (live != nullptr) live->set_progress(progress);
    return;
  }
  const double step_seconds = to_seconds(now - block_start_) / finished_steps;
  const double au = std::min(100.0, 100 * compute_seconds / static_cast<double>(block_steps) / step_seconds);
  if (compute_seconds > 0) progress.au_percentage = au;
  if (live != nullptr) live->set_progress(progress);
  if (!is_line_due) return;

  const double samples_per_second = static_cast<double>(pass_.batch_size * pass_.ranks) / step_seconds;
  const auto epochs_left = static_cast<double>(training_.train.epochs - epoch_ + 1);
  const double steps_left =
      (epochs_left * static_cast<double>(pass_.steps)) - static_cast<double>(steps_done_);
  const double seconds_left = std::clamp(context_.seconds_left(), 0.0, steps_left * step_seconds);
  const std::string au_words = training_.is_throughput_test() ? "" : fmt::format("AU {:.0f}%, ", au);
  context_.events().say(
      fmt::format("{}, step {}/{}: {}{:.0f} samples/s, {} to go", training_.epoch_title(epoch_),
                  steps_done_ + 1, pass_.steps, au_words, samples_per_second, format_duration(seconds_left)),
      Note::Kind::kProgress);
}

}  // namespace feedbench
