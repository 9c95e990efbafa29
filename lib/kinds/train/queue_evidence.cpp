#include "queue_evidence.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "bench/disturbance.hpp"

namespace feedbench {
namespace {

/// The queue depth in each slot of a phase. A slot into which an outage or a pause falls has none.
using SlotDepths = std::vector<std::optional<double>>;

SlotDepths depths_of(const Phase& phase) {
  const Timeline& timeline = phase.io.load.timeline;
  const double slot_seconds = timeline.slot_seconds();
  const std::vector<Disturbance> disturbances = disturbances_of(phase);
  SlotDepths depths(timeline.slots().size());
  for (size_t slot = 0; slot < depths.size(); ++slot) {
    const Standstill interval{.start = static_cast<double>(slot) * slot_seconds, .seconds = slot_seconds};
    const bool disturbed = std::ranges::any_of(
        disturbances, [&](const Disturbance& one) { return one.standstill.overlaps(interval); });
    if (!disturbed) depths[slot] = timeline.slots()[slot].busy_seconds / slot_seconds;
  }
  return depths;
}

/// The depth that a third of the undisturbed slots reach. Unlike the mean, it is not drawn down by the start
/// and the end of a phase.
double usual_depth(const SlotDepths& depths) {
  std::vector<double> sorted;
  for (const std::optional<double>& depth : depths) {
    if (depth) sorted.push_back(*depth);
  }
  if (sorted.empty()) return 0;
  std::ranges::sort(sorted);
  return sorted[sorted.size() * 2 / 3];
}

/// Drops the last slots of a phase, in which the readers run out of work one by one.
void drop_wind_down(SlotDepths& depths) {
  constexpr double kStillLoadedShare = 0.8;  // Of the usual depth.
  const double least_depth = kStillLoadedShare * usual_depth(depths);
  while (!depths.empty()) {
    const std::optional<double> last = depths.back();
    if (last && *last >= least_depth) return;
    depths.pop_back();
  }
}

void add_slot(ReadTotals& totals, const Timeline& timeline, size_t index) {
  const Timeline::Slot& slot = timeline.slots()[index];
  totals.seconds += timeline.slot_seconds();
  totals.work.add(slot);
  totals.seconds_with_a_read += std::min(slot.reading_seconds, timeline.slot_seconds());
}

/// The two sides of the test by depth.
struct FullAndLow {
  ReadTotals full;  ///< The slots at about the usual depth.
  ReadTotals low;   ///< The slots in long stretches at a far lower depth.
};

/// Adds each slot of an epoch to the side to which it belongs, if it belongs to either.
void add_slots_by_depth(const Phase& epoch, double typical_call_seconds, FullAndLow& totals) {
  // Shares of the usual depth. The gap between them keeps the two sides clearly apart.
  constexpr double kLeastFullShare = 0.85;
  constexpr double kMostLowShare = 0.6;
  // Below this depth a slot has idle time, which lowers its rate whatever the storage's limit is.
  constexpr double kLeastBusyDepth = 0.85;
  // Calls that began at another depth still shape the start of a stretch, for about this many calls' time.
  constexpr double kSettlingCalls = 2;

  const Timeline& timeline = epoch.io.load.timeline;
  const SlotDepths depths = depths_of(epoch);
  const double usual = usual_depth(depths);
  const auto settling_slots =
      static_cast<size_t>(std::ceil(kSettlingCalls * typical_call_seconds / timeline.slot_seconds()));
  size_t low_slots_in_a_row = 0;
  for (size_t slot = 0; slot < depths.size(); ++slot) {
    const std::optional<double> depth = depths[slot];
    const bool is_low = depth && *depth >= kLeastBusyDepth && *depth <= kMostLowShare * usual;
    const bool is_full = depth && *depth >= kLeastFullShare * usual;
    low_slots_in_a_row = is_low ? low_slots_in_a_row + 1 : 0;
    if (low_slots_in_a_row > settling_slots) add_slot(totals.low, timeline, slot);
    if (is_full && slot >= settling_slots) add_slot(totals.full, timeline, slot);
  }
}

/// A call that takes up to this many times as long as on idle storage has not queued. The margin is for
/// noise.
constexpr double kMostUnqueuedSlowdown = 1.15;
/// Fewer calls under load than this are too few to take percentiles of.
constexpr uint64_t kFewestCalls = 8;

/// One sort of call, which is either the open of a file or its first read, on idle storage and under load.
struct IdleAndLoaded {
  double idle_seconds = 0;
  uint64_t idle_bytes = 0;  ///< What the call on idle storage read.
  Histogram loaded;

  /// The time under load that all but the quickest tenth of the calls took, or more.
  [[nodiscard]] double quick_seconds() const { return loaded.percentile(0.1); }
  [[nodiscard]] double median_seconds() const { return loaded.percentile(0.5); }
};

/// Whether a call was so quick that a cache on the client, and not the storage, must have answered it.
bool came_from_cache(const TimedCall& call) {
  // About what the page cache takes: a system call, and a copy in memory.
  constexpr double kCacheSeconds = 40e-6;
  constexpr double kCacheBytesPerSecond = 2e9;
  return call.seconds < kCacheSeconds + (static_cast<double>(call.bytes) / kCacheBytesPerSecond);
}

/// The idle call is the quickest of an epoch's earliest calls, in the median epoch. Nothing if there is no
/// such call, or a cache has answered it.
std::optional<IdleAndLoaded> idle_and_loaded(const Phases& epochs, AlikeCalls ReadLoad::* sort_of_call) {
  Histogram loaded;
  std::vector<TimedCall> quickest;
  for (const Phase* epoch : epochs) {
    const AlikeCalls& calls = epoch->io.load.*sort_of_call;
    loaded.merge(calls.later);
    if (!calls.earliest.empty())
      quickest.push_back(std::ranges::min(calls.earliest, {}, &TimedCall::seconds));
  }
  if (quickest.empty()) return std::nullopt;
  std::ranges::sort(quickest, {}, &TimedCall::seconds);
  const TimedCall& idle = quickest[(quickest.size() - 1) / 2];
  if (came_from_cache(idle)) return std::nullopt;
  return IdleAndLoaded{.idle_seconds = idle.seconds, .idle_bytes = idle.bytes, .loaded = loaded};
}

/// Whether nine calls in ten were clearly slower than on idle storage.
bool nearly_all_queued(const IdleAndLoaded& calls) {
  // The wider the calls scatter, the slower they must be, or the idle call could be quick by chance.
  constexpr double kSlowdownPerScatter = 1.5;
  // Slowdowns of the quick calls and of the median that are too large for chance, whatever the scatter.
  constexpr double kSureQuickSlowdown = 2;
  constexpr double kSureMedianSlowdown = 4;

  if (calls.loaded.count() < kFewestCalls) return false;
  const double quick_slowdown = calls.quick_seconds() / calls.idle_seconds;
  const double median_slowdown = calls.median_seconds() / calls.idle_seconds;
  const double scatter = median_slowdown / quick_slowdown;
  if (quick_slowdown > kSlowdownPerScatter * scatter) return true;
  return quick_slowdown > kSureQuickSlowdown && median_slowdown > kSureMedianSlowdown;
}

/// Whether the calls under load took about as long as on idle storage.
bool none_queued(const IdleAndLoaded& calls) {
  // If many calls took less than this share of the idle call's time, the storage was not idle for that call.
  constexpr double kLeastShareOfIdle = 0.75;
  return calls.median_seconds() <= kMostUnqueuedSlowdown * calls.idle_seconds &&
         calls.quick_seconds() >= kLeastShareOfIdle * calls.idle_seconds;
}

/// Whether reads of every sort were as quick as a first read on idle storage. The first reads alone cannot
/// show that nothing queues, since a small read may slip past a queue of large ones.
bool all_reads_are_unqueued(const Histogram& reads, double idle_seconds) {
  // Slower reads may add the rest of the total time, as a few outliers do.
  constexpr double kLeastUnqueuedShare = 0.8;
  const double most_seconds = kMostUnqueuedSlowdown * idle_seconds;
  return reads.typical_wait() <= most_seconds &&
         reads.total_capped_at(most_seconds) >= kLeastUnqueuedShare * reads.total();
}

/// Whether the first read on idle storage was a usual read, and not slow by chance.
bool idle_read_was_usual(const IdleAndLoaded& first_reads, const Histogram& reads) {
  if (first_reads.loaded.count() >= kFewestCalls) return none_queued(first_reads);
  // The files are so long that few were opened under load, so the other reads must stand in for first reads.
  constexpr double kLeastShareOfIdle = 0.9;
  return reads.typical_wait() >= kLeastShareOfIdle * first_reads.idle_seconds;
}

std::string idle_against_loaded(std::string_view call, const IdleAndLoaded& calls) {
  return fmt::format("{} took {} on idle storage, and {} under load.", call,
                     format_duration(calls.idle_seconds), format_duration(calls.median_seconds()));
}

}  // namespace

double ReadTotals::open_share() const {
  return work.busy_seconds > 0 ? 1 - (work.reading_seconds / work.busy_seconds) : 0;
}

ReadTotals totals_under_full_load(const Phases& phases, double until_seconds) {
  // One slot in this many, at the start of a phase, is left out while all readers start at once.
  constexpr size_t kSlotsPerStartSlot = 8;
  ReadTotals totals;
  for (const Phase* phase : phases) {
    const Timeline& timeline = phase->io.load.timeline;
    SlotDepths depths = depths_of(*phase);
    if (until_seconds < timeline.slot_seconds() * static_cast<double>(depths.size()))
      depths.resize(static_cast<size_t>(until_seconds / timeline.slot_seconds()));
    drop_wind_down(depths);
    for (size_t slot = depths.size() / kSlotsPerStartSlot; slot < depths.size(); ++slot) {
      if (depths[slot].has_value()) add_slot(totals, timeline, slot);
    }
  }
  return totals;
}

double typical_call_seconds_of(const Phases& phases) {
  const double open_seconds = total_of(phases, Operation::kOpen).latency.typical_wait();
  const double read_seconds = total_of(phases, Operation::kRead).latency.typical_wait();
  // A call that takes longer has met an outage, or is too long to tell anything by.
  return std::min(ReadLoad::kLeastOutage, std::max(open_seconds, read_seconds));
}

std::optional<QueueEvidence> evidence_of_depth(const Phases& epochs) {
  // Each side needs this many seconds, and the time of this many calls, for its rate to mean anything.
  constexpr double kLeastSeconds = 0.2;
  constexpr double kLeastCallTimes = 8;
  // The sides do different work if their shares of time in opens differ by this much.
  constexpr double kMostOpenShareGap = 0.15;
  // Calls queue if the full depth brings about the same rate as the low depth: between these multiples.
  constexpr double kLeastFlatGain = 0.75;
  constexpr double kMostFlatGain = 1.1;
  // They do not queue if the rate grows as the depth does: between these multiples of the depth's growth.
  constexpr double kLeastProportion = 0.9;
  constexpr double kMostProportion = 1.2;

  const double typical_call_seconds = typical_call_seconds_of(epochs);
  FullAndLow totals;
  for (const Phase* epoch : epochs) add_slots_by_depth(*epoch, typical_call_seconds, totals);
  const ReadTotals& full = totals.full;
  const ReadTotals& low = totals.low;

  const double enough_seconds = std::max(kLeastSeconds, kLeastCallTimes * typical_call_seconds);
  const bool is_too_short = std::min(low.seconds, full.seconds) < enough_seconds;
  const bool is_same_work = std::abs(low.open_share() - full.open_share()) < kMostOpenShareGap;
  if (is_too_short || !is_same_work || low.work.bytes == 0) return std::nullopt;

  const double rate_gain = full.bytes_per_second() / low.bytes_per_second();
  const double depth_gain = full.in_flight() / low.in_flight();
  const bool is_flat = rate_gain > kLeastFlatGain && rate_gain < kMostFlatGain;
  const bool is_proportional =
      rate_gain > kLeastProportion * depth_gain && rate_gain < kMostProportion * depth_gain;
  if (!is_flat && !is_proportional) return std::nullopt;
  return QueueEvidence{.queued = is_flat,
                       .sentence = fmt::format("With only {:.1f} in flight it delivered {}/s.",
                                               low.in_flight(), format_bytes(low.bytes_per_second()))};
}

std::optional<QueueEvidence> evidence_of_first_reads(const Phases& epochs) {
  const auto calls = idle_and_loaded(epochs, &ReadLoad::first_reads);
  if (!calls) return std::nullopt;
  if (nearly_all_queued(*calls))
    return QueueEvidence{.queued = true, .sentence = idle_against_loaded("The first read of a file", *calls)};

  // Larger reads that start together share the storage from the first moment, so none of them meets it idle.
  constexpr uint64_t kLargestIdleReadBytes = 256 * kKiB;
  if (calls->idle_bytes > kLargestIdleReadBytes) return std::nullopt;
  const Histogram reads = total_of(epochs, Operation::kRead).latency;
  if (!all_reads_are_unqueued(reads, calls->idle_seconds) || !idle_read_was_usual(*calls, reads))
    return std::nullopt;
  return QueueEvidence{
      .queued = false,
      .sentence = fmt::format("A read took {} under load, and the first read of a file {} on idle storage.",
                              format_duration(reads.typical_wait()), format_duration(calls->idle_seconds))};
}

std::optional<QueueEvidence> evidence_of_opens(const Phases& epochs) {
  const auto calls = idle_and_loaded(epochs, &ReadLoad::opens);
  if (!calls) return std::nullopt;
  const bool queued = nearly_all_queued(*calls);
  if (!queued && !none_queued(*calls)) return std::nullopt;
  return QueueEvidence{.queued = queued, .sentence = idle_against_loaded("An open", *calls)};
}

}  // namespace feedbench
