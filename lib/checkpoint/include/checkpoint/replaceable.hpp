#pragma once

#include <optional>

#include "base/text.hpp"

namespace feedbench {

/// The checkpoints that earlier runs have saved by time. Such saves get other names in each run and would
/// pile up, so each new one replaces one of these. It touches no storage.
class ReplaceableCheckpoints {
 public:
  ReplaceableCheckpoints() = default;
  /// They are replaced in that order. The last that is complete is the one that a restart would load.
  ReplaceableCheckpoints(Strings incomplete, const Strings& complete);

  /// Those that no save has taken yet.
  [[nodiscard]] const Strings& names() const { return names_; }

  /// Call it for each save in turn. Returns the checkpoint of another name that the save replaces. There is
  /// none for a save whose own name is taken, and a run's first save spares the one to restart from, in case
  /// it is cut short.
  std::optional<std::string> take_for(const std::string& name, bool is_name_taken);

 private:
  Strings names_;
  bool spares_last_ = false;  ///< Until the first save, if the last is complete.
};

}  // namespace feedbench
