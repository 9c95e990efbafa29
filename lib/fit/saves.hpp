#pragma once

// The job's checkpoints: the large files that it writes, grouped into saves.

#include "data_model.hpp"

namespace feedbench::fit {

struct Save {
  Span time;
  double bytes = 0;
  double files = 0;
  std::set<uint64_t> writers;
  double steps_before = 0;          ///< As for its first `WrittenFile`.
  double dataset_bytes_before = 0;  ///< Likewise.
  bool is_synced = false;
};
using Saves = std::vector<Save>;

/// Those of the first trace, once training has begun.
Saves find_saves(const Evidence& job);

/// How the job steps, as far as its saves need it.
struct Stepping {
  double ranks = 1;
  double batch_size = 1;
  double steps_per_epoch = 1;
};

/// Sets the keys of checkpoints, if there are saves.
void fit_saves(const Evidence& job, const DataModel& data, const Saves& saves, const Stepping& stepping,
               Draft& draft);

}  // namespace feedbench::fit
