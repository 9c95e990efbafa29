#pragma once

#include <optional>

#include "base/text.hpp"

namespace feedbench {

/// The checkpoints that earlier runs have saved by time. Such saves get other names in each run and would
/// pile up, so each new one replaces one of these. It touches no storage.
class ReplaceableCheckpoints {
 public:
  /// They are replaced in that order. The last is the one that a restart would load.
  explicit ReplaceableCheckpoints(Strings names) : names_(std::move(names)) {}

  [[nodiscard]] size_t size() const { return names_.size(); }

  /// Call it for each save in turn. Returns the checkpoint of another name that the save replaces. There is
  /// none for a save whose own name is taken, and a run's first save spares the last, in case it is cut
  /// short.
  std::optional<std::string> take_for(const std::string& name, bool is_name_taken);

 private:
  Strings names_;
  bool has_saved_ = false;
};

}  // namespace feedbench
