#include "queue_evidence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "bench/disturbance.hpp"

namespace feedbench {
namespace {

/// A call that takes up to this many times as long as on idle storage has not queued.
constexpr double kUnqueued = 1.15;
constexpr uint64_t kFewestCalls = 8;
/// Shares of the usual queue depth: from which a slot is full, and up to which it is low.
constexpr double kFullDepth = 0.85;
constexpr double kLowDepth = 0.6;
/// Below this depth a slot has idle time, which lowers its rate whatever the limit is.
constexpr double kNeverIdle = 0.85;

void add_slot(Level& level, const Timeline& timeline, size_t index) {
  const Timeline::Slot& slot = timeline.slots()[index];
  level.seconds += timeline.slot_seconds();
  level.work.add(slot);
  level.seconds_with_a_read += std::min(slot.reading_seconds, timeline.slot_seconds());
}

/// The queue depth in each slot of a phase, or -1 where an outage or a pause falls into it.
std::vector<double> depths_of(const Phase& phase) {
  const Timeline& timeline = phase.io.load.timeline;
  const std::vector<Disturbance> disturbances = disturbances_of(phase);
  std::vector<double> depths;
  for (const Timeline::Slot& slot : timeline.slots()) {
    const Standstill time{.start = static_cast<double>(depths.size()) * timeline.slot_seconds(),
                          .seconds = timeline.slot_seconds()};
    const bool disturbed = std::ranges::any_of(
        disturbances, [&](const Disturbance& one) { return one.standstill.overlaps(time); });
    depths.push_back(disturbed ? -1 : slot.busy_seconds / timeline.slot_seconds());
  }
  return depths;
}

/// The depth that a third of the slots reach.
double usual_depth(std::vector<double> depths) {
  std::erase_if(depths, [](double depth) { return depth < 0; });
  std::ranges::sort(depths);
  return depths.empty() ? 0 : depths[depths.size() * 2 / 3];
}

/// Adds an epoch's slots at the usual depth to `full`, and its long stretches at a low depth to `low`.
void sort_slots(const Phase& epoch, double typical_wait, Level& full, Level& low) {
  const Timeline& timeline = epoch.io.load.timeline;
  const std::vector<double> depths = depths_of(epoch);
  const double usual = usual_depth(depths);
  // Calls that began at the usual depth still shape the start of a low stretch.
  const auto settling = static_cast<size_t>(std::ceil(2 * typical_wait / timeline.slot_seconds()));
  size_t low_for = 0;
  for (size_t i = 0; i < depths.size(); ++i) {
    const bool is_low = depths[i] >= kNeverIdle && depths[i] <= kLowDepth * usual;
    low_for = is_low ? low_for + 1 : 0;
    if (low_for > settling) add_slot(low, timeline, i);
    if (depths[i] >= kFullDepth * usual && i >= settling) add_slot(full, timeline, i);
  }
}

/// Calls of one sort on idle storage and under load, in seconds.
struct IdleAndLoaded {
  double idle = 0;
  uint64_t bytes = 0;
  Histogram loaded;
};

/// Nothing when the earliest were so quick that a cache has answered them.
std::optional<IdleAndLoaded> idle_and_loaded(const Phases& epochs, AlikeCalls ReadLoad::* sort) {
  constexpr double kCacheSeconds = 40e-6;
  constexpr double kCacheBytesPerSecond = 2e9;
  IdleAndLoaded found;
  std::vector<TimedCall> quickest;
  for (const Phase* epoch : epochs) {
    const AlikeCalls& calls = epoch->io.load.*sort;
    found.loaded.merge(calls.later);
    if (!calls.earliest.empty())
      quickest.push_back(std::ranges::min(calls.earliest, {}, &TimedCall::seconds));
  }
  if (quickest.empty()) return std::nullopt;
  std::ranges::sort(quickest, {}, &TimedCall::seconds);
  const TimedCall& middle = quickest[(quickest.size() - 1) / 2];
  if (middle.seconds < kCacheSeconds + (static_cast<double>(middle.bytes) / kCacheBytesPerSecond))
    return std::nullopt;
  found.idle = middle.seconds;
  found.bytes = middle.bytes;
  return found;
}

/// Nine calls in ten were clearly slower than on idle storage. The wider they scatter, the slower they must
/// be, or the idle call could be quick by chance.
bool nearly_all_queued(const IdleAndLoaded& calls) {
  if (calls.loaded.count() < kFewestCalls) return false;
  const double quick = calls.loaded.percentile(0.1) / calls.idle;
  const double median = calls.loaded.percentile(0.5) / calls.idle;
  return quick > 1.5 * (median / quick) || (quick > 2 && median > 4);
}

/// The calls under load took about as long as on idle storage. Were many of them much quicker, the storage
/// would not have been idle.
bool none_queued(const IdleAndLoaded& calls) {
  return calls.loaded.percentile(0.5) <= kUnqueued * calls.idle &&
         calls.loaded.percentile(0.1) >= 0.75 * calls.idle;
}

std::string idle_against_loaded(std::string_view call, const IdleAndLoaded& calls) {
  return fmt::format("{} took {} on idle storage, and {} under load.", call, format_duration(calls.idle),
                     format_duration(calls.loaded.percentile(0.5)));
}

}  // namespace

double Level::open_share() const {
  return work.busy_seconds > 0 ? 1 - (work.reading_seconds / work.busy_seconds) : 0;
}

Level steady_level(const Phases& phases, double until) {
  Level level;
  for (const Phase* phase : phases) {
    const Timeline& timeline = phase->io.load.timeline;
    std::vector<double> depths = depths_of(*phase);
    if (until < timeline.slot_seconds() * static_cast<double>(depths.size()))
      depths.resize(static_cast<size_t>(until / timeline.slot_seconds()));
    const double usual = usual_depth(depths);
    while (!depths.empty() && depths.back() < 0.8 * usual) depths.pop_back();
    for (size_t i = depths.size() / 8; i < depths.size(); ++i) {
      if (depths[i] >= 0) add_slot(level, timeline, i);
    }
  }
  return level;
}

double typical_wait_of(const Phases& phases) {
  // Beyond this a call has met an outage, or is too long to tell anything by.
  return std::min(ReadLoad::kLeastOutage,
                  std::max(total_of(phases, Operation::kOpen).latency.typical_wait(),
                           total_of(phases, Operation::kRead).latency.typical_wait()));
}

std::optional<QueueEvidence> evidence_of_depth(const Phases& epochs) {
  const double typical_wait = typical_wait_of(epochs);
  Level full;
  Level low;
  for (const Phase* epoch : epochs) sort_slots(*epoch, typical_wait, full, low);
  const double enough = std::max(0.2, 8 * typical_wait);
  const bool same_work = std::abs(low.open_share() - full.open_share()) < 0.15;
  if (std::min(low.seconds, full.seconds) < enough || !same_work || low.work.bytes == 0) return std::nullopt;

  const double gain = full.bytes_per_second() / low.bytes_per_second();
  const double deeper = full.in_flight() / low.in_flight();
  const bool level = gain > 0.75 && gain < 1.1;
  const bool in_proportion = gain > 0.9 * deeper && gain < 1.2 * deeper;
  if (!level && !in_proportion) return std::nullopt;
  return QueueEvidence{.queued = level,
                       .sentence = fmt::format("With only {:.1f} in flight it delivered {}/s.",
                                               low.in_flight(), format_bytes(low.bytes_per_second()))};
}

std::optional<QueueEvidence> evidence_of_first_reads(const Phases& epochs) {
  // Larger reads that start together share the storage from the first moment, so none of them meets it idle.
  constexpr uint64_t kLargestProbe = 256 * kKiB;
  const auto calls = idle_and_loaded(epochs, &ReadLoad::first_reads);
  if (!calls) return std::nullopt;
  if (nearly_all_queued(*calls))
    return QueueEvidence{.queued = true, .sentence = idle_against_loaded("The first read of a file", *calls)};

  // A small read may slip past a queue of large ones, so all reads must be as quick as the idle one.
  const Histogram reads = total_of(epochs, Operation::kRead).latency;
  const bool as_quick = reads.typical_wait() <= kUnqueued * calls->idle &&
                        reads.total_capped_at(kUnqueued * calls->idle) >= 0.8 * reads.total();
  // Where files are so long that few were opened later, the other reads must show that the idle one was
  // usual.
  const bool as_slow =
      calls->loaded.count() < kFewestCalls ? reads.typical_wait() >= 0.9 * calls->idle : none_queued(*calls);
  if (!as_quick || !as_slow || calls->bytes > kLargestProbe) return std::nullopt;
  return QueueEvidence{
      .queued = false,
      .sentence = fmt::format("A read took {} under load, and the first read of a file {} on idle storage.",
                              format_duration(reads.typical_wait()), format_duration(calls->idle))};
}

std::optional<QueueEvidence> evidence_of_opens(const Phases& epochs) {
  const auto calls = idle_and_loaded(epochs, &ReadLoad::opens);
  if (!calls) return std::nullopt;
  const bool queued = nearly_all_queued(*calls);
  if (!queued && !none_queued(*calls)) return std::nullopt;
  return QueueEvidence{.queued = queued, .sentence = idle_against_loaded("An open", *calls)};
}

}  // namespace feedbench
