#pragma once

// What the calls alone say of a job's readers.

#include "data_model.hpp"

namespace feedbench::fit {

/// Counts are of one rank, and at least 1.
struct Readers {
  uint64_t ranks = 1;
  uint64_t threads = 1;         ///< That read in the same stretch of time.
  uint64_t files_open = 1;      ///< At once, at the most.
  uint64_t files_streamed = 1;  ///< Those of them that are being read through, and not only opened ahead.
  bool opens_ahead = false;     ///< Far more files are open than are being read through.
  bool is_main_thread = false;  ///< One process's first thread does all reading.
  double seconds = 0;           ///< From the first read to the last.
  double bytes = 0;             ///< Read of the main group in that time.
  /// The samples that a thread reads between two long pauses, where that is regular. Otherwise 0.
  uint64_t samples_in_a_burst = 0;
  double pause_seconds = 0;       ///< Of such a pause.
  double seconds_per_sample = 0;  ///< That a thread spends outside its calls, without those pauses.
};

Readers find_readers(const Evidence& job, const DataModel& data);

}  // namespace feedbench::fit
