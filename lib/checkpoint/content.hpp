#pragma once

// The bytes of a checkpoint's file: a key stream named after the run's seed, the checkpoint and the file.

#include "storage/storage.hpp"

namespace feedbench {

struct Content {
  std::string seed;
  std::string checkpoint;
  std::string file;
  uint64_t size = 0;

  void write(Storage& storage, const std::string& path, bool durable) const;
  /// Whether the file at `path` has neither this size nor these first bytes. Damage seldom changes both.
  [[nodiscard]] bool is_replaced(Storage& storage, const std::string& path) const;
  /// Throws if the file has another size or, when `verify`, another byte.
  void read(Storage& storage, const std::string& path, bool verify) const;
};

}  // namespace feedbench
