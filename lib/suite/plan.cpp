#include "plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace feedbench {
namespace {

/// Of the free space and inodes, so that the storage's other users keep some.
constexpr double kShareOfFreeSpace = 0.5;

// Shares of a part's time.
constexpr double kDataShareOfTimedPart = 0.25;
constexpr double kDataShareOfUntimedPart = 0.7;
constexpr double kRunShare = 0.05;
constexpr double kProbeShare = 0.04;
constexpr double kFullRunShare = 0.12;

/// A latency's trial must last this many times its target, or requests in time would look like a backlog.
constexpr double kTargetsInARun = 10;
/// Generated data should give so many trials of a search files of their own.
constexpr double kProbesOfData = 3;

void plan_times(PartPlan& plan, const SuiteGuide& guide, const Room& room) {
  // In whole tenths, as they stand in each run's settings.
  const auto share = [&](double of_part, double least, double most) {
    return std::round(10 * std::clamp(of_part * plan.seconds, least, most)) / 10;
  };
  plan.run_seconds = room.run_seconds.value_or(share(kRunShare, 1, 120));
  plan.probe_seconds = room.run_seconds.value_or(share(kProbeShare, 2, 60));
  plan.full_seconds = room.run_seconds ? 2 * *room.run_seconds : share(kFullRunShare, 20, 600);
  const std::optional<Goal> goal = guide.goal();
  if (goal && goal->direction == Goal::Direction::kAtMost)
    plan.full_seconds = std::max(plan.full_seconds, kTargetsInARun * goal->threshold);
}

/// The time that each byte of the working set costs the part.
double seconds_for_a_byte(const FlatOutWork& work, bool is_generated, const Speeds& speeds) {
  const double in_a_run = (work.writes / speeds.write) + (work.reads / speeds.read);
  return (is_generated ? 1 / speeds.write : 0) + (kFlatOutRuns * in_a_run);
}

}  // namespace

double Room::usable_bytes() const {
  return std::min(kShareOfFreeSpace * free_bytes.value_or(HUGE_VAL), most_bytes.value_or(HUGE_VAL));
}

PartPlan plan_part(const SuiteGuide& guide, bool is_generated, double seconds, const Room& room,
                   const std::optional<Speeds>& speeds) {
  PartPlan plan{.seconds = seconds};
  plan_times(plan, guide, room);

  double bytes = room.wanted_bytes;
  const auto limit_to = [&](double most, SizeLimit limit) {
    if (most >= bytes) return;
    bytes = most;
    plan.size_limit = limit;
  };
  const FlatOutWork work = guide.flat_out_work();
  if (speeds) {
    if (work.is_timed && is_generated)
      bytes = std::max(bytes, kProbesOfData * plan.probe_seconds * speeds->read);
    const double data_seconds = seconds * (work.is_timed ? kDataShareOfTimedPart : kDataShareOfUntimedPart);
    limit_to(data_seconds / seconds_for_a_byte(work, is_generated, *speeds), SizeLimit::kTime);
  }
  limit_to(kShareOfFreeSpace * room.free_bytes.value_or(HUGE_VAL), SizeLimit::kSpace);
  limit_to(room.most_bytes.value_or(HUGE_VAL), SizeLimit::kSuiteFile);
  plan.sized = guide.with_size(bytes);

  const double usable_files = kShareOfFreeSpace * room.free_files.value_or(HUGE_VAL);
  if (static_cast<double>(plan.sized.files) > usable_files) {
    limit_to(bytes * usable_files / static_cast<double>(plan.sized.files), SizeLimit::kSpace);
    plan.sized = guide.with_size(bytes);
  }

  if (plan.sized.bytes < bytes / 2) plan.size_limit = SizeLimit::kWorkload;

  const double least_bytes = guide.with_size(0).bytes;
  if (least_bytes > room.usable_bytes()) {
    const bool is_by_file = room.usable_bytes() == room.most_bytes;
    plan.obstacle =
        fmt::format("it needs at least {}, and {} is {}", format_bytes(least_bytes),
                    is_by_file ? "max_size" : "half of the free space", format_bytes(room.usable_bytes()));
  } else if (speeds && least_bytes / speeds->write > seconds) {
    plan.obstacle = fmt::format("writing its least data, {}, would take {}, and it has {} of the budget",
                                format_bytes(least_bytes), format_duration(least_bytes / speeds->write),
                                format_duration(seconds));
  }
  return plan;
}

}  // namespace feedbench
