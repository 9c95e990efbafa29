#pragma once

// How the threads of all ranks make a `Phase` of their queries, and how that is read.

#include "bench/context.hpp"
#include "query_loop.hpp"

namespace feedbench::vector_search {

constexpr const char* kSearchPhase = "search";
/// A few queries, one at a time and on one rank, which show how the storage answers when it is idle.
constexpr const char* kIdlePhase = "idle probe";
/// The name of the queries' latency in both.
constexpr const char* kQueryLatency = "query";

/// The loads of one rank's threads in a run of so many seconds, which may be 0 if `max_queries` is not.
std::vector<QueryLoad> loads_of_rank(const SearchSettings& settings, double seconds, uint64_t seed);

/// Collective. Runs a thread for each load, of which a rank may have none, as in `RankContext::measure`. A
/// signal to stop the job ends the phase early, and is no error.
Phase measure_queries(RankContext& context, const char* name, const SearchedIndex& index,
                      const std::vector<QueryLoad>& loads);

/// What such a phase says.
struct SearchOutcome {
  double seconds = 0;  ///< Over which the rates are taken.
  QueryTally tally;
  uint64_t unanswered = 0;
  double busiest_thread = 0;  ///< The share of the time in which it had a CPU, or waited for one.
  double cpu_wait_share = 0;  ///< The most that a thread waited for a CPU, of its time with queries.
  bool used_threads = false;  ///< On some rank, each read in flight took a thread.
  Histogram read_latency;

  static SearchOutcome of(const Phase& phase);
  /// A sum of the tally, for one query. 0 without any.
  [[nodiscard]] double mean(double sum) const;
  /// The sum of the queries' times from their beginning, without their waits for it.
  [[nodiscard]] double working_seconds() const { return tally.seconds - tally.waiting_seconds; }
  [[nodiscard]] double mean_read_seconds() const;
  /// Whether queries that arrive at a rate were answered as fast as they came.
  [[nodiscard]] bool has_kept_up() const;
};

}  // namespace feedbench::vector_search
