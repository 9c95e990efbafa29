#pragma once

// The keys of a workload that searches an index, for all three kinds that take such a workload.

#include "bench/job.hpp"
#include "index_shape.hpp"

namespace feedbench::vector_search {

constexpr const char* kQueryRateKey = "vector.query_rate";
constexpr const char* kTargetKey = "vector.p99_target";
constexpr const char* kConcurrencyKey = "vector.concurrency";
constexpr const char* kMaxQueriesKey = "vector.max_queries";
/// A second, on one rank. No client comes near it.
constexpr double kMostQueryRate = 1e7;

/// How an index is searched, and under what load.
struct SearchSettings {
  uint64_t search_list = 0;
  uint64_t beam_width = 0;
  uint64_t cached_nodes = 0;  ///< In all segments together.
  uint64_t concurrency = 0;   ///< The most queries in flight on a rank.
  uint64_t threads = 0;       ///< That share a rank's queries.
  double query_rate = 0;      ///< Arrivals a second on each rank. With 0, each query follows on another.
  double target_seconds = 0;  ///< For the p99 of the queries' latency. 0 is none.
  uint64_t max_queries = 0;   ///< On each rank. 0 is no limit.
  double compute_scale = 0;

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
  /// Whether queries arrive at their own times, and not when an earlier one ends.
  [[nodiscard]] bool has_arrivals() const { return query_rate > 0; }
};

/// The workload's index. Throws a usage error for a shape that none can have.
IndexShape shape_in(const Values& values);

/// The queries in flight with which one thread keeps the storage as busy as it usually can.
uint64_t queries_that_fill_a_thread(const SearchSettings& search, const IndexShape& shape,
                                    const BackendTraits& traits);

/// All keys of these kinds.
Keys vector_search_keys();
/// `Kind::resolve` for a kind that makes or checks an index.
void resolve_index_folder(Resolver& resolver);
/// `Kind::resolve` for the kind that searches one. It also settles the keys whose defaults follow from
/// others, and throws a usage error for a search that makes no sense.
void resolve_search(Resolver& resolver);

}  // namespace feedbench::vector_search
