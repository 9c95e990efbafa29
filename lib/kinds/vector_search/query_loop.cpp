#include "query_loop.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/error.hpp"

namespace feedbench::vector_search {
namespace {

/// So long at most passes before a thread without reads in flight sees a request to stop.
constexpr std::chrono::milliseconds kLongestIdleWait(100);

Error bad_block_error(const std::string& path, uint64_t offset, std::string_view fault) {
  return failure(ErrorCode::kDamaged, fmt::format("{}: the sector at offset {} {}", path, offset, fault),
                 fmt::format("run {} to find all damage, and then {} to repair it; if verify finds none, the "
                             "storage has answered a read wrongly",
                             feedbench_command("verify"), feedbench_command("datagen")));
}

}  // namespace

QueueShape SearchedIndex::queue_shape(uint64_t concurrency) const {
  return {.paths = paths,
          .slots = static_cast<uint32_t>(concurrency * segments.size() * model.beam_width()),
          .read_bytes = segments.front().block_bytes()};
}

void QueryTally::add(const QueryTally& other) {
  queries += other.queries;
  reads += other.reads;
  rounds += other.rounds;
  seconds += other.seconds;
  waiting_seconds += other.waiting_seconds;
  late_seconds += other.late_seconds;
  later_queries += other.later_queries;
  later_seconds += other.later_seconds;
  latency.merge(other.latency);
}

QueryLoop::QueryLoop(const SearchedIndex& index, ReadQueue& queue, const QueryLoad& load, Instant start,
                     std::atomic<uint64_t>& answered)
    : index_(index),
      queue_(queue),
      source_(load, start),
      answered_(answered),
      beam_width_(index.model.beam_width()),
      queries_(load.concurrency, {.end = start}),
      blocks_(index.queue_shape(load.concurrency).slots),
      result_{.end = source_.earliest_end()} {
  for (uint32_t query = 0; query < load.concurrency; ++query) {
    free_queries_.push_back(query);
    for (uint32_t segment = 0; segment < index.segments.size(); ++segment)
      searches_.push_back(
          {.walk = Walk(index.segments[segment], index.model), .query = query, .segment = segment});
  }
}

LoopResult QueryLoop::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Instant now = Clock::now();
    for (auto arrival = next_arrival(); arrival && *arrival <= now; arrival = next_arrival())
      begin_query(*arrival);
    while (!timers_.empty() && timers_.top().due <= now) {
      const Timer timer = timers_.top();
      timers_.pop();
      continue_search(timer, now);
    }

    Instant deadline = next_arrival().value_or(ReadQueue::kNoDeadline);
    if (!timers_.empty()) deadline = std::min(deadline, timers_.top().due);
    if (reads_in_flight_ > 0) {
      for (const FinishedRead& finished : queue_.wait(deadline)) take_read(finished);
      continue;
    }
    const bool is_over = deadline == ReadQueue::kNoDeadline;
    if (is_over && now >= result_.end) {
      result_.unanswered = source_.waiting();
      return result_;
    }
    sleep_until(std::min(is_over ? result_.end : deadline, now + kLongestIdleWait));
  }
  result_.end = Clock::now();
  result_.unanswered = source_.waiting_at(result_.end);
  return result_;
}

/// Nothing while no query can begin.
std::optional<Instant> QueryLoop::next_arrival() const {
  if (free_queries_.empty()) return std::nullopt;
  return source_.next_arrival(queries_[free_queries_.back()].end);
}

void QueryLoop::begin_query(Instant arrival) {
  const uint32_t number = free_queries_.back();
  free_queries_.pop_back();
  Query& query = queries_[number];
  const Instant begin = std::max(arrival, query.end);
  const auto segments = static_cast<uint32_t>(index_.segments.size());
  query = {.arrival = arrival, .end = begin, .waited = begin - arrival, .searches_left = segments};

  const uint64_t seed = source_.take();
  for (uint32_t segment = 0; segment < segments; ++segment) {
    const uint32_t search_number = (number * segments) + segment;
    Search& search = searches_[search_number];
    search.walk.begin(derive_seed(seed, segment));
    search.rounds = 0;
    search.lateness = {};
    compute(search_number, begin, index_.model.seconds_per_search());
  }
}

// A thread wakes some tens of microseconds late, which is longer than most rounds compute. So what it was
// late by is taken from the next compute time. Time spent waiting for storage is never given back.
void QueryLoop::compute(uint32_t number, Instant from, double seconds) {
  Search& search = searches_[number];
  const Duration length =
      from_seconds(seconds + (search.walk.visits_to_compute() * index_.model.seconds_per_visit()));
  const Duration made_up = std::min(length, search.lateness);
  search.lateness -= made_up;
  timers_.push({.due = from + length - made_up, .search = number});
}

void QueryLoop::continue_search(const Timer& timer, Instant now) {
  Search& search = searches_[timer.search];
  const std::span<const uint32_t> nodes = search.walk.nodes();
  if (nodes.empty()) {
    end_search(search, timer.due);
    return;
  }
  search.lateness += now - timer.due;
  search.reads_in_flight = static_cast<uint32_t>(nodes.size());
  ++search.rounds;
  queries_[search.query].reads += search.reads_in_flight;
  reads_in_flight_ += nodes.size();
  const Segment& segment = index_.segments[search.segment];
  for (uint32_t place = 0; place < nodes.size(); ++place) {
    queue_.submit({.slot = (timer.search * beam_width_) + place,
                   .file = search.segment,
                   .offset = segment.offset_of(nodes[place])});
  }
}

void QueryLoop::take_read(const FinishedRead& finished) {
  const uint32_t number = finished.read.slot / beam_width_;
  const uint32_t first_slot = number * beam_width_;
  Search& search = searches_[number];
  check_block(finished, search.walk.nodes()[finished.read.slot - first_slot]);
  blocks_[finished.read.slot] = finished.bytes;
  search.last_read_end = std::max(search.last_read_end, finished.ended);
  if (source_.is_in_time(finished.ended)) ++result_.reads_in_time;
  --reads_in_flight_;
  --search.reads_in_flight;
  if (search.reads_in_flight > 0) return;
  search.walk.advance(std::span(blocks_).subspan(first_slot, beam_width_));
  compute(number, search.last_read_end, 0);
}

void QueryLoop::check_block(const FinishedRead& finished, uint32_t node) const {
  const Segment& segment = index_.segments[finished.read.file];
  const std::string& path = index_.paths[finished.read.file];
  const uint64_t offset = finished.read.offset;
  if (finished.bytes.size() < segment.block_bytes()) {
    throw bad_block_error(
        path, offset,
        fmt::format("is short: its read gave {} of {} bytes", finished.bytes.size(), segment.block_bytes()));
  }
  if (index_.checks_sums && !segment.has_right_checksum(finished.bytes, offset))
    throw bad_block_error(path, offset, "has wrong bytes");
  if (!segment.has_sound_neighbours(finished.bytes, node))
    throw bad_block_error(path, offset, "has a wrong list of neighbours");
}

void QueryLoop::end_search(const Search& search, Instant end) {
  Query& query = queries_[search.query];
  query.end = std::max(query.end, end);
  query.rounds = std::max(query.rounds, search.rounds);
  result_.tally.late_seconds += to_seconds(search.lateness) / static_cast<double>(index_.segments.size());
  --query.searches_left;
  if (query.searches_left == 0) end_query(search.query);
}

void QueryLoop::end_query(uint32_t number) {
  const Query& query = queries_[number];
  const Duration latency = query.end - query.arrival;
  QueryTally& tally = result_.tally;
  ++tally.queries;
  tally.reads += query.reads;
  tally.rounds += query.rounds;
  tally.seconds += to_seconds(latency);
  tally.waiting_seconds += to_seconds(query.waited);
  tally.latency.add(latency);
  if (source_.is_in_later_half(query.arrival)) {
    ++tally.later_queries;
    tally.later_seconds += to_seconds(latency);
  }
  result_.end = std::max(result_.end, query.end);
  answered_.fetch_add(1, std::memory_order_relaxed);
  free_queries_.push_back(number);
}

}  // namespace feedbench::vector_search
