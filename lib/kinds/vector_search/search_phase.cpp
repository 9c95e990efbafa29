#include "search_phase.hpp"

#include <fmt/format.h>

#include <cmath>
#include <mutex>

#include "bench/window.hpp"
#include "cluster/values.hpp"

namespace feedbench::vector_search {
namespace {

constexpr const char* kReadsCounter = "reads";
constexpr const char* kRoundsCounter = "rounds";
constexpr const char* kQuerySecondsCounter = "query_seconds";
constexpr const char* kWaitingSecondsCounter = "waiting_seconds";
constexpr const char* kLateSecondsCounter = "late_seconds";
constexpr const char* kReadsInTimeCounter = "reads_in_time";
constexpr const char* kLaterQueriesCounter = "later_queries";
constexpr const char* kLaterSecondsCounter = "later_seconds";
constexpr const char* kUnansweredCounter = "unanswered";
constexpr const char* kThreadedQueuesCounter = "threaded_queues";
constexpr const char* kBusiestThreadCounter = "busiest_thread";
constexpr const char* kCpuWaitCounter = "cpu_wait_share";

/// The part of `total` that falls to one of so many threads.
uint64_t part_of(uint64_t total, uint64_t thread, uint64_t threads) {
  return (total / threads) + (thread < total % threads ? 1 : 0);
}

/// The highest values among some threads, which a sum would not show.
struct Peaks {
  double seconds = 0;
  double busy_share = 0;
  double cpu_wait_share = 0;

  void raise_to(const Peaks& other) {
    seconds = std::max(seconds, other.seconds);
    busy_share = std::max(busy_share, other.busy_share);
    cpu_wait_share = std::max(cpu_wait_share, other.cpu_wait_share);
  }
  void serialize(auto& archive) { archive(seconds, busy_share, cpu_wait_share); }
};

/// The threads of one rank in one phase.
class RankSearch {
 public:
  /// The index and the loads must outlive this object.
  RankSearch(const SearchedIndex& index, const std::vector<QueryLoad>& loads)
      : index_(index), loads_(loads) {}

  /// A server has its files open before the first query comes.
  void open_queues(Storage& storage) {
    for (const QueryLoad& load : loads_) {
      queues_.push_back(storage.open_queue(index_.queue_shape(load.concurrency)));
      if (queues_.back()->uses_threads()) ++threaded_queues_;
    }
  }

  /// Collective.
  void run(const RankContext& context, Measurement& measurement) {
    Window window(measurement.start, 0);
    if (loads_.empty()) window.close();
    for (size_t thread = 0; thread < loads_.size(); ++thread)
      window.start_thread([this, thread, &window] { run_thread(thread, window); });
    await_windows(context, window, [&] {
      return fmt::format("After {:.0f} s, rank 0 has answered {}", to_seconds(Clock::now() - window.start()),
                         counted(answered_, "query"));
    });
    measurement.latencies[kQueryLatency] = tally_.latency;
    measurement.counters.insert({{kReadsCounter, tally_.reads},
                                 {kRoundsCounter, tally_.rounds},
                                 {kQuerySecondsCounter, tally_.seconds},
                                 {kWaitingSecondsCounter, tally_.waiting_seconds},
                                 {kLateSecondsCounter, tally_.late_seconds},
                                 {kReadsInTimeCounter, reads_in_time_},
                                 {kLaterQueriesCounter, tally_.later_queries},
                                 {kLaterSecondsCounter, tally_.later_seconds},
                                 {kUnansweredCounter, unanswered_},
                                 {kThreadedQueuesCounter, threaded_queues_}});
  }

  [[nodiscard]] const Peaks& peaks() const { return peaks_; }

 private:
  void run_thread(size_t thread, Window& window) {
    minimize_timer_slack();
    const std::unique_ptr<ReadQueue> queue = std::move(queues_[thread]);
    const LoopResult result =
        QueryLoop(index_, *queue, loads_[thread], window.start(), answered_).run(window.token());
    const double cpu_wait_seconds = thread_cpu_wait();
    const double busy_seconds = to_seconds(thread_cpu_time()) + cpu_wait_seconds;
    const double thread_seconds = to_seconds(Clock::now() - window.start());
    // At a low rate, a thread has no query for much of its time.
    const double loaded_seconds = std::min(thread_seconds, result.tally.seconds);

    const std::lock_guard lock(mutex_);
    tally_.add(result.tally);
    unanswered_ += result.unanswered;
    reads_in_time_ += result.reads_in_time;
    peaks_.raise_to(
        {.seconds = to_seconds(result.end - window.start()),
         .busy_share = busy_seconds / thread_seconds,
         .cpu_wait_share = loaded_seconds > 0 ? std::min(cpu_wait_seconds / loaded_seconds, 1.0) : 0});
    ++ended_threads_;
    if (ended_threads_ == loads_.size()) window.close();
  }

  const SearchedIndex& index_;
  const std::vector<QueryLoad>& loads_;
  std::vector<std::unique_ptr<ReadQueue>> queues_;  ///< Each thread takes its own.
  uint64_t threaded_queues_ = 0;
  std::atomic<uint64_t> answered_{0};

  std::mutex mutex_;  ///< Guards the members below while the threads run.
  QueryTally tally_;
  uint64_t unanswered_ = 0;
  uint64_t reads_in_time_ = 0;
  Peaks peaks_;
  size_t ended_threads_ = 0;
};

/// The time over which a phase's rates are taken. After the load's seconds, fewer and fewer queries are in
/// flight, and a single slow one would lower the rates. So the reads from then on count as if they had gone
/// at the rate before.
double seconds_under_load(const Phase& phase, double load_seconds, double until_last_query) {
  const double reads_in_time = phase.counter(kReadsInTimeCounter);
  if (load_seconds == 0 || reads_in_time == 0) return until_last_query;
  const auto reads = static_cast<double>(phase.io[Operation::kRead].latency.count());
  return std::min(until_last_query, load_seconds * reads / reads_in_time);
}

}  // namespace

std::vector<QueryLoad> loads_of_rank(const SearchSettings& settings, double seconds, uint64_t seed) {
  uint64_t queries = settings.max_queries > 0 ? settings.max_queries : UINT64_MAX;
  double grace_seconds = 0;
  if (settings.has_arrivals()) {
    if (seconds > 0)
      queries = std::min<uint64_t>(queries, std::max(std::llround(settings.query_rate * seconds), 1LL));
    if (queries == settings.max_queries) seconds = static_cast<double>(queries) / settings.query_rate;
    // A query that has waited longer than the target is late, whenever it is answered.
    grace_seconds = std::min(std::max(settings.target_seconds, 1.0), std::max(seconds, 1.0));
  }
  std::vector<QueryLoad> loads;
  loads.reserve(settings.threads);
  for (uint64_t thread = 0; thread < settings.threads; ++thread) {
    loads.push_back({.seed = derive_seed(seed, thread),
                     .concurrency = part_of(settings.concurrency, thread, settings.threads),
                     .queries = part_of(queries, thread, settings.threads),
                     .seconds = seconds,
                     .has_rate = settings.has_arrivals(),
                     .grace_seconds = grace_seconds});
  }
  return loads;
}

Phase measure_queries(RankContext& context, const char* name, const SearchedIndex& index,
                      const std::vector<QueryLoad>& loads) {
  MeteredStorage& storage = context.storage(kDataFolderKey);
  RankSearch search(index, loads);
  collectively(context.cluster(), [&] { search.open_queues(storage); });
  Phase phase = context.measure_collective(
      name, storage, [&](Measurement& measurement) { search.run(context, measurement); });
  Peaks peaks;
  gather_each(context.cluster(), search.peaks(),
              [&](int /*rank*/, const Peaks& of_rank) { peaks.raise_to(of_rank); });
  phase.seconds = seconds_under_load(phase, loads.empty() ? 0 : loads.front().seconds, peaks.seconds);
  phase.counters[kBusiestThreadCounter] = peaks.busy_share;
  phase.counters[kCpuWaitCounter] = peaks.cpu_wait_share;
  return phase;
}

SearchOutcome SearchOutcome::of(const Phase& phase) {
  const auto count = [&](const char* counter) { return static_cast<uint64_t>(phase.counter(counter)); };
  const Histogram& latency = phase.latencies.at(kQueryLatency);
  return {.seconds = phase.seconds,
          .tally = {.queries = latency.count(),
                    .reads = count(kReadsCounter),
                    .rounds = count(kRoundsCounter),
                    .seconds = phase.counter(kQuerySecondsCounter),
                    .waiting_seconds = phase.counter(kWaitingSecondsCounter),
                    .late_seconds = phase.counter(kLateSecondsCounter),
                    .later_queries = count(kLaterQueriesCounter),
                    .later_seconds = phase.counter(kLaterSecondsCounter),
                    .latency = latency},
          .unanswered = count(kUnansweredCounter),
          .busiest_thread = phase.counter(kBusiestThreadCounter),
          .cpu_wait_share = phase.counter(kCpuWaitCounter),
          .used_threads = count(kThreadedQueuesCounter) > 0,
          .read_latency = phase.io[Operation::kRead].latency};
}

double SearchOutcome::mean(double sum) const {
  return tally.queries > 0 ? sum / static_cast<double>(tally.queries) : 0;
}

double SearchOutcome::mean_read_seconds() const {
  return read_latency.total() / static_cast<double>(std::max<uint64_t>(read_latency.count(), 1));
}

// A rate that is 2% too high adds 0.02 s to the latency in each second. Under a lax target, a short run would
// end before that shows in the p99.
bool SearchOutcome::has_kept_up() const {
  constexpr double kMostOverload = 0.02;
  constexpr double kGrowthByChance = 1.5;
  if (unanswered > 0) return false;
  const uint64_t earlier_queries = tally.queries - tally.later_queries;
  if (earlier_queries == 0 || tally.later_queries == 0) return true;
  const double earlier = (tally.seconds - tally.later_seconds) / static_cast<double>(earlier_queries);
  const double later = tally.later_seconds / static_cast<double>(tally.later_queries);
  return later - earlier <= kMostOverload * seconds / 2 || later <= kGrowthByChance * earlier;
}

}  // namespace feedbench::vector_search
