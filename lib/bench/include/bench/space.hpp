#pragma once

// The check that what a job will write has room.

#include "bench/context.hpp"

namespace feedbench {

/// The key that --allow-low-space stands for.
constexpr const char* kAllowLowSpaceKey = "storage.allow_low_space";

/// What becomes of a job that seems not to fit.
struct SpaceSettings {
  bool allow_low_space = false;  ///< It gets a warning, and is not refused.

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
};

/// Throws `kNoSpace` when so many more bytes or files would not fit in the folder that `key` names, or
/// returns that as a warning if the user has allowed it. `what` names them in the message. Storage that is
/// not mounted has no known limit. Not collective.
[[nodiscard]] std::optional<std::string> check_space(const RankContext& context, const std::string& key,
                                                     double bytes, uint64_t files, std::string_view what);

}  // namespace feedbench
