#pragma once

// How much a search of one segment reads and computes. The formulas are fitted to DiskANN 0.7.0, and
// docs/vector-search.md sets them beside its measurements.

#include "base/random.hpp"
#include "settings.hpp"

namespace feedbench::vector_search {

/// The largest segment on which DiskANN was measured for the model.
constexpr uint64_t kMostMeasuredPoints = 100000;

/// The work of one search, as it is drawn by chance.
struct SearchPlan {
  uint32_t visits = 0;    ///< The nodes whose neighbours it looks at, whether they are read or cached.
  uint32_t rounds = 0;    ///< The first has one visit, and every other from one to the beam width.
  double miss_share = 1;  ///< Of its visits far from the entry, the share that the cache does not have.
};

/// It never changes, so threads may share it.
class SearchModel {
 public:
  /// For the segments of that index, which differ by one point at most. The settings must be resolved.
  SearchModel(const IndexShape& shape, const SearchSettings& settings);

  [[nodiscard]] SearchPlan draw(Random& random) const;

  [[nodiscard]] uint32_t beam_width() const { return beam_width_; }
  /// The share of all nodes that is in the cache.
  [[nodiscard]] double cached_share() const { return cached_share_; }
  /// How much of a plan's `miss_share` holds in a round, from 0 to 1. The cache has the nodes near the entry,
  /// so this rises over the first rounds. They count from 1.
  [[nodiscard]] double exposure(uint32_t round) const;
  /// The compute time before a search's first round.
  [[nodiscard]] double seconds_per_search() const { return seconds_per_search_; }
  [[nodiscard]] double seconds_per_visit() const { return seconds_per_visit_; }

  // The means over many searches.
  [[nodiscard]] double mean_reads() const { return mean_reads_; }
  /// Only rounds that read count. It is an estimate, for --dry-run.
  [[nodiscard]] double mean_rounds() const { return mean_rounds_; }
  [[nodiscard]] double mean_compute_seconds() const {
    return seconds_per_search_ + (mean_visits_ * seconds_per_visit_);
  }

 private:
  void sum_means();

  uint32_t beam_width_;
  double mean_visits_;
  double visits_deviation_;
  double most_visits_deviation_;
  double cached_share_;
  double miss_share_;
  double cached_depth_ = 0;  ///< The levels of a tree of the index's degree that the cache could hold.
  double mean_reads_ = 0;
  double mean_rounds_ = 0;
  double seconds_per_search_;
  double seconds_per_visit_;
};

}  // namespace feedbench::vector_search
