#pragma once

#include "config/keys.hpp"

namespace feedbench {

/// How long a job waits, in seconds; 0 is for ever. Flags win over the keys.
struct Timeouts {
  double stall = 0;       ///< For progress of one call, or for a sign of life.
  double start = 0;       ///< For all ranks to meet. As a key, -1 follows from their number.
  bool has_flags = true;  ///< False in a program that takes only the keys.

  Keys keys();
  /// How the user of this program sets each.
  [[nodiscard]] std::string stall_setting() const {
    return has_flags ? "--stall-timeout" : "++workload.timeouts.stall";
  }
  [[nodiscard]] std::string start_setting() const {
    return has_flags ? "--start-timeout" : "++workload.timeouts.start";
  }
  void serialize(auto& archive) { archive(stall, start, has_flags); }
};

}  // namespace feedbench
