#pragma once

// Runs a job with the preloaded library, and writes what the library notes to a trace.

#include <functional>

#include "base/text.hpp"
#include "os/wrapped_job.hpp"

namespace feedbench::trace {

struct RecordRequest {
  Strings command;
  std::string path;    ///< Of the trace. With several `ranks`, that of rank 0.
  double seconds = 0;  ///< After which the recording stops, or 0 to go on until the job ends.
  uint64_t rank = 0;   ///< As in `Recording`.
  uint64_t ranks = 1;
  /// Gets each line for the user, without a newline. Any thread may call it.
  std::function<void(const std::string&)> tell;
};

/// Runs the command to its end. Call it while the process has no other thread. It throws only before the job
/// has started, and whatever goes wrong with the trace later is told. Afterwards a thread may still be stuck
/// on the trace's storage, so the process must leave by `end_like`.
JobEnd record(const RecordRequest& request);

}  // namespace feedbench::trace
