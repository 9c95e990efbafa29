#include "checkpoint/replaceable.hpp"

namespace feedbench {

std::optional<std::string> ReplaceableCheckpoints::take_for(const std::string& name, bool is_name_taken) {
  const size_t spared = has_saved_ ? 0 : 1;
  has_saved_ = true;
  std::erase(names_, name);
  if (is_name_taken || names_.size() <= spared) return std::nullopt;
  std::string first = std::move(names_.front());
  names_.erase(names_.begin());
  return first;
}

}  // namespace feedbench
