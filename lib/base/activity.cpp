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

}  // namespace feedbench
