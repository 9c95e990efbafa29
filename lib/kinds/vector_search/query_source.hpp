#pragma once

#include <optional>

#include "base/clock.hpp"
#include "bench/arrivals.hpp"

namespace feedbench::vector_search {

/// The load on one thread.
struct QueryLoad {
  uint64_t seed = 0;         ///< Of the arrivals and the queries. No other thread or run has it.
  uint64_t concurrency = 1;  ///< The most queries in flight.
  uint64_t queries = 0;      ///< The most that arrive.
  double seconds = 0;        ///< In which they arrive. Without a rate, 0 is no limit.
  /// The queries arrive at random times within those seconds. Otherwise each arrives when another ends.
  bool has_rate = false;
  double grace_seconds = 0;  ///< After the last arrival, queries that still wait may begin for so long.
};

/// Says when a thread's queries arrive. It has no clock.
class QuerySource {
 public:
  QuerySource(const QueryLoad& load, Instant start);

  /// When the next query arrives, for a place that has been free since then. Nothing if no more queries will
  /// begin in that place.
  [[nodiscard]] std::optional<Instant> next_arrival(Instant free_since) const;
  /// Takes that query, and returns its seed.
  uint64_t take();

  /// The queries that arrive at a rate, and have not been taken.
  [[nodiscard]] uint64_t waiting() const { return load_.has_rate ? load_.queries - taken_ : 0; }
  /// About how many of those have arrived by then.
  [[nodiscard]] uint64_t waiting_at(Instant time) const;
  /// Whether the load's seconds are not over then.
  [[nodiscard]] bool is_in_time(Instant time) const { return time <= end_; }
  /// No run at a rate is over before this.
  [[nodiscard]] Instant earliest_end() const { return load_.has_rate ? end_ : start_; }
  /// Whether a query that arrives at a rate, and then, belongs to the later half of the run.
  [[nodiscard]] bool is_in_later_half(Instant arrival) const { return arrival - start_ > end_ - arrival; }

 private:
  QueryLoad load_;
  Instant start_;
  Instant end_;
  std::optional<Arrivals> arrivals_;
  Instant next_;  ///< Of `arrivals_`.
  uint64_t taken_ = 0;
};

}  // namespace feedbench::vector_search
