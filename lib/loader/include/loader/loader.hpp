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
  /// After the last step: waits for the reads that are still under way.
  virtual void finish() = 0;
};

struct LoaderSetup {
  Storage& storage;  ///< Must outlive the loader.
  FileSet files;
  Shard shard;
  Workload::Reader reader;
  uint64_t seed = 0;  ///< For drawn preprocessing times.
};

std::unique_ptr<Loader> start_loader(const LoaderSetup& setup);

/// The most threads, and so the most open files, that a loader uses.
uint64_t loader_threads(const Workload::Reader& reader);

}  // namespace feedbench
