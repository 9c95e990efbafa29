#include "bench/space.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "config/value_types.hpp"
#include "os/limits.hpp"

namespace feedbench {

Keys SpaceSettings::keys() {
  return {{kAllowLowSpaceKey, "false",
           "Only warn when a file system reports too little space or too few inodes, as --allow-low-space",
           flag(allow_low_space)}};
}

std::optional<std::string> check_space(const RankContext& context, const std::string& key, double bytes,
                                       uint64_t files, std::string_view what) {
  if (!context.traits(key).mounted) return std::nullopt;
  const std::string& folder = context.job().folder(key).path;
  Activities::Watch watch(context.activities(), folder);
  const Space space = watch.during("looking at", [&] { return free_space(folder); });
  std::string lack;
  if (space.bytes && bytes > static_cast<double>(*space.bytes)) {
    lack = fmt::format("not enough space for {} in {}: it needs {} more, and {} is free", what, folder,
                       format_bytes(bytes), format_bytes(static_cast<double>(*space.bytes)));
  } else if (space.files && files > *space.files) {
    lack = fmt::format("not enough inodes for {} in {}: it needs {} more, and {} are free", what, folder,
                       files, *space.files);
  } else {
    return std::nullopt;
  }
  if (context.job().values.get<SpaceSettings>().allow_low_space) return lack;
  throw failure(
      ErrorCode::kNoSpace, lack,
      "free some space, or choose another folder; if the file system has more room than it reports, add " +
          by_program("--allow-low-space", as_setting(fmt::format("{}=true", kAllowLowSpaceKey))));
}

}  // namespace feedbench
