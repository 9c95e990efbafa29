#pragma once

#include <span>

#include "search_model.hpp"
#include "segment.hpp"

namespace feedbench::vector_search {

/// The way of one search at a time through a segment's graph. The model says how many nodes each round reads.
/// Which ones is drawn among the neighbours of the round before, so the few nodes near the entry are hot.
/// It has no storage and no clock.
class Walk {
 public:
  /// Both must outlive the walk.
  Walk(const Segment& segment, const SearchModel& model);

  /// Begins a search that follows from the seed, and goes to its first round that reads.
  void begin(uint64_t seed);
  /// Goes to the next round that reads. `blocks` hold the `nodes` of this round, in their order, and give
  /// them sound neighbours.
  void advance(std::span<const Bytes> blocks);

  /// The nodes that the round reads. None if the search is over.
  [[nodiscard]] std::span<const uint32_t> nodes() const { return nodes_; }
  /// The visits that are computed before those reads: all of the last round that read, and of the rounds
  /// since that found everything in the cache.
  [[nodiscard]] uint32_t visits_to_compute() const { return visits_to_compute_; }

 private:
  /// Goes through the plan to a round that reads, and returns how many nodes. 0 at the plan's end.
  uint32_t next_reads();
  /// Draws a neighbour that is neither cached nor visited, if there is one. `neighbour_at` takes a position.
  uint32_t choose(const auto& neighbour_at);
  [[nodiscard]] uint32_t draw_position();
  [[nodiscard]] bool is_cached(uint32_t node) const;
  /// Marks a node as visited, and returns false if it was so already.
  bool visit(uint32_t node);

  const Segment& segment_;
  const SearchModel& model_;
  Random random_{0};
  SearchPlan left_;            ///< What is left of the search's plan after this round.
  uint32_t round_ = 0;         ///< Counts from 1.
  uint32_t round_visits_ = 0;  ///< Of this round.
  uint32_t visits_to_compute_ = 0;
  std::vector<uint32_t> nodes_;
  std::vector<uint32_t> parents_;  ///< Those of the round before.
  /// By the low bits of a node's number. A node may pass for visited by mistake, and another is then drawn.
  std::vector<bool> is_visited_;
};

}  // namespace feedbench::vector_search
