#pragma once

#include "observation.hpp"

namespace feedbench::fit {

/// What the bytes that each batch has read say of a stream's samples.
struct StreamShape {
  double bytes_per_sample = 0;  ///< 0 where there are no batches, and then so is the rest.
  double spread = 0;            ///< The samples' standard deviation over their mean.
  double read_at_once = 0;  ///< Samples that are read before the first of them is used, if more than a batch.
  double shuffle_buffer = 0;   ///< Samples that a worker holds back.
  double shuffle_initial = 0;  ///< Those of them that it has read before its first batch.
};

/// `read_size` is the bytes of a usual read, by which each batch's bytes are rounded.
StreamShape shape_of_stream(const std::vector<Batch>& batches, double read_size);

}  // namespace feedbench::fit
