#include "base/activity.hpp"

namespace feedbench {

Activities::Watch::Watch(Activities& activities, std::string subject, std::string fix)
    : activities_(activities) {
  const std::lock_guard lock(activities_.mutex_);
  entry_ = activities_.entries_.emplace(activities_.entries_.end());
  entry_->subject = std::move(subject);
  entry_->fix = std::move(fix);
}

Activities::Watch::~Watch() {
  const std::lock_guard lock(activities_.mutex_);
  activities_.entries_.erase(entry_);
}

std::optional<Activities::Call> Activities::oldest() {
  const std::lock_guard lock(mutex_);
  std::optional<Call> found;
  for (const Entry& entry : entries_) {
    const char* action = entry.action.load(std::memory_order_acquire);
    const Instant since = entry.since.load(std::memory_order_relaxed);
    if (action != nullptr && (!found || since < found->since)) {
      found = Call{std::string(action) + " " + entry.subject, entry.fix, since};
    }
  }
  return found;
}

void Activities::note_running() {
  constexpr std::chrono::milliseconds kLeastPause(500);
  constexpr size_t kMostPauses = 64;
  const std::lock_guard lock(mutex_);
  const Instant now = Clock::now();
  if (last_running_ && now - *last_running_ >= kLeastPause)
    pauses_.push_back({.start = *last_running_, .length = now - *last_running_});
  if (pauses_.size() > kMostPauses) pauses_.erase(pauses_.begin());
  last_running_ = now;
}

std::vector<Activities::Pause> Activities::pauses(Instant since) {
  std::unique_lock lock(mutex_);
  if (!last_running_) return {};
  // After a pause this thread may run before the watchdog does.
  lock.unlock();
  note_running();
  lock.lock();
  std::vector<Pause> found = pauses_;
  std::erase_if(found, [&](const Pause& pause) { return pause.start + pause.length <= since; });
  return found;
}

}  // namespace feedbench
