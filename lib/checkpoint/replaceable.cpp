#include "checkpoint/replaceable.hpp"

namespace feedbench {

ReplaceableCheckpoints::ReplaceableCheckpoints(Strings incomplete, const Strings& complete)
    : names_(std::move(incomplete)), spares_last_(!complete.empty()) {
  names_.insert(names_.end(), complete.begin(), complete.end());
}

std::optional<std::string> ReplaceableCheckpoints::take_for(const std::string& name, bool is_name_taken) {
  const size_t spared = spares_last_ ? 1 : 0;
  spares_last_ = false;
  std::erase(names_, name);
  if (is_name_taken || names_.size() <= spared) return std::nullopt;
  std::string first = std::move(names_.front());
  names_.erase(names_.begin());
  return first;
}

}  // namespace feedbench
