#pragma once

// One thread's queries. Each has a search for every segment, and all of those go on at once:
//
//   compute -> read a round -> wait for all its reads -> compute -> … -> compute -> end
//
// Compute time is waited for, and not spent. The thread meanwhile serves its other searches.

#include <atomic>
#include <queue>
#include <stop_token>

#include "query_source.hpp"
#include "stats/histogram.hpp"
#include "storage/read_queue.hpp"
#include "walk.hpp"

namespace feedbench::vector_search {

/// An index, and how it is searched. Threads may share it.
struct SearchedIndex {
  Segments segments;
  Strings paths;  ///< Of the segments.
  SearchModel model;
  bool checks_sums = true;

  /// What a thread needs for so many queries in flight.
  [[nodiscard]] QueueShape queue_shape(uint64_t concurrency) const;
};

/// The sums over queries that have ended.
struct QueryTally {
  uint64_t queries = 0;
  uint64_t reads = 0;
  uint64_t rounds = 0;         ///< Of each query's longest search.
  double seconds = 0;          ///< From each query's arrival to its end.
  double waiting_seconds = 0;  ///< The part of those before it began.
  double late_seconds = 0;     ///< The part by which this thread has held up a query's average search.
  uint64_t later_queries = 0;  ///< Those that arrived in the later half of the run.
  double later_seconds = 0;
  Histogram latency;

  void add(const QueryTally& other);
};

/// What a thread has done.
struct LoopResult {
  QueryTally tally;
  uint64_t unanswered = 0;     ///< Queries that arrived, and were still waiting when the time was up.
  uint64_t reads_in_time = 0;  ///< Those that ended before it was up.
  Instant end;
};

/// One thread makes it and runs it.
class QueryLoop {
 public:
  /// All must outlive the loop. `queue` has the `queue_shape` of the load's concurrency. Each query that ends
  /// adds 1 to `answered`.
  QueryLoop(const SearchedIndex& index, ReadQueue& queue, const QueryLoad& load, Instant start,
            std::atomic<uint64_t>& answered);

  /// Returns when the load is over and its last query has ended. After a request to stop, it leaves the
  /// queries in flight uncounted. Throws if a read fails, and `kDamaged` for a wrong or short block.
  LoopResult run(const std::stop_token& stop);

 private:
  /// A place for one query at a time.
  struct Query {
    Instant arrival;
    Instant end;  ///< Of its latest search so far or, between queries, since when the place is free.
    Duration waited{};
    uint32_t searches_left = 0;
    uint32_t reads = 0;
    uint32_t rounds = 0;
  };
  /// The part of a query in one segment. It has as many slots of the queue as the beam is wide.
  struct Search {
    Walk walk;
    uint32_t query = 0;
    uint32_t segment = 0;
    uint32_t rounds = 0;
    uint32_t reads_in_flight = 0;
    Instant last_read_end;
    Duration lateness{};  ///< By which this thread has held it up, less what compute time has made up for.
  };
  struct Timer {
    Instant due;
    uint32_t search = 0;
    bool operator>(const Timer& other) const { return due > other.due; }
  };

  [[nodiscard]] std::optional<Instant> next_arrival() const;
  void begin_query(Instant arrival);
  void compute(uint32_t number, Instant from, double seconds);
  void continue_search(const Timer& timer, Instant now);
  void take_read(const FinishedRead& finished);
  void check_block(const FinishedRead& finished, uint32_t node) const;
  void end_search(const Search& search, Instant end);
  void end_query(uint32_t number);

  const SearchedIndex& index_;
  ReadQueue& queue_;
  QuerySource source_;
  std::atomic<uint64_t>& answered_;
  uint32_t beam_width_;
  std::vector<Query> queries_;
  std::vector<uint32_t> free_queries_;
  std::vector<Search> searches_;  ///< Those of the first query, and then those of the second.
  std::vector<Bytes> blocks_;     ///< By slot.
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
  uint64_t reads_in_flight_ = 0;
  LoopResult result_;
};

}  // namespace feedbench::vector_search
