#pragma once

#include <atomic>

#include "checkpoint/layout.hpp"
#include "payload/reduction.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// The bytes of one file of a checkpoint. They are a pseudo-random stream that follows from the seed and the
/// two names, so any range can be made again to verify it, and no file is ever held in memory. All methods
/// pass on the storage's errors.
struct CheckpointFileContent {
  std::string seed;        ///< Of the run that saves the file.
  std::string checkpoint;  ///< The checkpoint's name.
  std::string file;        ///< The file's name, without folders.
  uint64_t size = 0;       ///< In bytes.
  Reduction reduction;

  /// Writes the whole file at `path`. With `durable`, its bytes are on stable storage afterwards, but its
  /// name need not be. Throws `kStopped` soon after `abandoned` has become true.
  void write(Storage& storage, const std::string& path, bool durable,
             const std::atomic<bool>& abandoned) const;

  /// Whether another program seems to have written the file at `path`: both its size and its first bytes
  /// differ from this content's. Damage seldom changes both. False for a file that is missing or empty, or
  /// begins with zeros.
  [[nodiscard]] bool is_replaced(Storage& storage, const std::string& path) const;
  /// Whether the bytes of an existing file show that `write` has made it. An empty one shows nothing.
  [[nodiscard]] bool has_written(Storage& storage, const std::string& path) const;

  /// Reads these ranges of the file at `path`. Throws `kDamaged` if the file has another size or, with
  /// `verify`, if any byte differs.
  void read(Storage& storage, const std::string& path, const std::vector<ByteRange>& ranges,
            bool verify) const;
};

}  // namespace feedbench
