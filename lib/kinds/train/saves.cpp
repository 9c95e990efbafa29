#include "saves.hpp"

#include "checkpoint/history.hpp"
#include "votes.hpp"

namespace feedbench {

TrainingSaves::TrainingSaves(RankContext& context, const Training& training, JobTime& time)
    : context_(context),
      training_(training),
      time_(time),
      side_context_(context.side_context()),
      checkpoints_(training.checkpoint, *side_context_),
      snapshot_seconds_(training.saves.snapshot_seconds(
          total_bytes(checkpoints_.layout().files_of(context.cluster().rank())))) {
  collectively(context.cluster(), [&] { thread_ = std::make_unique<SaveThread>(checkpoints_); });
}

bool TrainingSaves::is_interval_over(Instant moment) const {
  const double interval = training_.schedule.interval_seconds;
  return interval > 0 && time_.at(moment) - resumed_at_ >= interval;
}

std::optional<Period> TrainingSaves::save(const Place& place) {
  const bool is_blocking = !training_.saves.in_background;
  const double stopped_at = time_.at(Clock::now());
  drain();
  if (is_asked_to_stop_) was_stopped_ = true;
  if (was_stopped_) return std::nullopt;

  counters_ = {{kSaveEpochCounter, place.epoch}, {kSaveBlockCounter, place.block}};
  if (!is_blocking) {
    const Instant snapshot_start = Clock::now();
    wait_for_all(snapshot_start + from_seconds(snapshot_seconds_));
    if (was_stopped_) return std::nullopt;
    counters_[kSnapshotCounter] = to_seconds(Clock::now() - snapshot_start);
  }

  began_ = Clock::now();
  began_at_ = time_.at(began_);
  outcome_ = thread_->begin(checkpoint_name(place.epoch, place.step));
  if (is_blocking) drain();
  if (was_stopped_) return std::nullopt;

  resumed_at_ = time_.at(Clock::now());
  counters_[kStallCounter] = resumed_at_ - stopped_at;
  if (!unposted_) return std::nullopt;
  Period written{.start = unposted_->phase.start, .seconds = unposted_->phase.seconds};
  collectively(context_.cluster(), [&] { post_if_finished(); });
  return written;
}

void TrainingSaves::poll() {
  collect(Duration::zero());
  post_if_finished();
}

void TrainingSaves::drain() {
  const double arrived_at = time_.at(Clock::now());
  wait_for_all();
  // A real job would have waited for just as long as the save's own work outlasts the steps. That is longer
  // than this wait if the save has gained from a pause of the job's time, and shorter if it had to replace
  // another.
  if (!was_stopped_) time_.set(Clock::now(), std::max(arrived_at, finished_at_));
}

void TrainingSaves::wait_for_all(Instant deadline) {
  const BarrierResult result = wait_and_vote(context_.cluster(), deadline, [&] {
    collect(kVoteInterval);
    post_if_finished();
    BarrierFlags votes = is_writing() ? kBusyVote : 0;
    if (context_.stop_signal() != 0) votes |= kStopVote;
    return votes;
  });
  is_asked_to_stop_ = (result.flags & kStopVote) != 0;
  was_stopped_ = (result.flags & kBusyVote) != 0;
  // The accelerators have stood still until now, although the save will have no record.
  if (was_stopped_) time_.note_work_until(time_.at(Clock::now()));
}

void TrainingSaves::collect(Duration patience) {
  if (!outcome_.valid() || outcome_.wait_for(patience) != std::future_status::ready) return;
  SaveThread::Finished finished = outcome_.get();
  if (finished.error) throw AgreedError(*finished.error);
  // A real job finds no checkpoint of an earlier run in its way.
  const Instant own_work_began = began_ + finished.saved.replacing;
  const double drain_seconds = to_seconds(finished.saved.completed - own_work_began);
  counters_[kDrainCounter] = drain_seconds;
  time_.note_work_until(began_at_ + drain_seconds);
  finished_at_ = began_at_ + to_seconds(finished.at - own_work_began);
  unposted_ = std::move(finished.saved);
}

void TrainingSaves::post_if_finished() {
  // The stall of a blocking save is known only once all ranks have collected it.
  if (!unposted_ || !counters_.contains(kStallCounter)) return;
  SavedCheckpoint saved = std::move(*unposted_);
  unposted_.reset();
  saved.phase.counters.merge(counters_);
  if (context_.cluster().rank() == 0) checkpoints_.post(saved);
}

}  // namespace feedbench
