#pragma once

#include <optional>

#include "base/random.hpp"
#include "dataset/layout.hpp"

namespace feedbench {

/// Samples that follow one another in one file.
struct Extent {
  uint64_t file = 0;
  uint64_t first = 0;
  uint64_t count = 0;
};

/// The arithmetic of one pass over a split, which is the same on every rank.
struct Pass {
  Split split = kTrain;
  uint64_t files = 0;
  uint64_t samples_per_file = 0;
  uint64_t batch_size = 0;
  uint64_t ranks = 0;
  uint64_t steps = 0;
  uint64_t run = 0;  ///< The samples that each rank may read: its steps' worth, and less than a batch more.

  /// Works out `steps` and `run` from the members before them. A `step_limit` of 0 is none.
  [[nodiscard]] Pass with_steps(uint64_t step_limit = 0) const;
  [[nodiscard]] uint64_t samples() const { return files * samples_per_file; }
  [[nodiscard]] uint64_t samples_used() const { return steps * batch_size * ranks; }
};

/// The seeds of an epoch's order. An empty one leaves that order as it is.
struct Shuffle {
  std::optional<uint64_t> files;
  std::optional<uint64_t> samples;
};

/// One rank's part of an epoch: the order is cut into equal runs by global rank, so no sample is read twice.
class Shard {
 public:
  Shard(const Pass& pass, uint64_t rank, const Shuffle& shuffle);

  /// As many samples, from that many files further on in the order, which wraps around at its end.
  [[nodiscard]] Shard moved_on(uint64_t files) const;

  [[nodiscard]] const Pass& pass() const { return pass_; }
  /// For a loader that reads sample by sample: the one at a position of the run, with both shuffles applied.
  [[nodiscard]] Extent sample(uint64_t position) const;
  /// For a loader that streams files: the run as extents, with the file shuffle alone. Only the first and the
  /// last can be parts of files.
  [[nodiscard]] uint64_t extents() const;
  [[nodiscard]] Extent extent(uint64_t index) const;

 private:
  [[nodiscard]] uint64_t file_at(uint64_t place) const { return file_order_ ? (*file_order_)(place) : place; }

  Pass pass_;
  uint64_t start_;
  uint64_t moved_files_ = 0;
  std::optional<Permutation> file_order_;
  std::optional<Permutation> sample_order_;
};

}  // namespace feedbench
