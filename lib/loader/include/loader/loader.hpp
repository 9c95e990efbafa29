#pragma once

#include <memory>

#include "base/clock.hpp"
#include "config/workload.hpp"
#include "dataset/shard.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// Reads one rank's shard for one epoch, the way a framework's data loader would. It keeps counts, never
/// samples. Reading begins at construction, and destruction stops it. Its methods throw what any reader has
/// met.
class Loader {
 public:
  virtual ~Loader() = default;
  /// Waits for the next batch, and returns when it became ready. Call it once for each step of the pass.
  virtual Instant next() = 0;
  /// After the last step: waits for the reads that are still under way. Returns the seconds, summed over the
  /// readers, for which they were ready to run but had no CPU.
  virtual double finish() = 0;
};

struct LoaderSetup {
  Storage& storage;  ///< Must outlive the loader.
  FileSet files;
  Shard shard;
  Workload::Reader reader;
  uint64_t seed = 0;  ///< For drawn preprocessing times.
};

std::unique_ptr<Loader> start_loader(const LoaderSetup& setup);

/// The most that one rank's loader takes.
struct LoaderNeeds {
  uint64_t threads = 0;
  uint64_t open_files = 0;
  uint64_t buffer_bytes = 0;
};
LoaderNeeds loader_needs(const Workload& workload, uint64_t ranks);

}  // namespace feedbench
