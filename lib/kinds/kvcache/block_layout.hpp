#pragma once

#include "cache_files.hpp"
#include "settings.hpp"
#include "stored_cache.hpp"

namespace feedbench::kvcache {

/// How a serving stack keeps blocks on storage.
struct Stack {
  const char* name;
  uint64_t block_tokens;  ///< 0 takes those of the trace's ids.
  uint64_t concurrency;
  bool is_direct = false;  ///< Unless the user says otherwise.
  bool looks_up = false;   ///< It asks storage whether a block is there, before it loads or stores that.
  bool renames = false;
};

/// What a preset stands for.
Stack stack_of(Preset preset);

/// The blocks of one job: their size, their names, and the calls on them. It is pure.
class BlockLayout {
 public:
  /// Throws a usage error for blocks that are too large.
  explicit BlockLayout(const Values& values);

  [[nodiscard]] uint64_t block_tokens() const { return block_tokens_; }
  [[nodiscard]] uint64_t block_bytes() const { return block_bytes_; }
  /// Whether the end of a prompt, which fills only a part of a block, is stored. It then takes a whole one.
  [[nodiscard]] bool stores_partial_blocks() const { return preset_ == Preset::kNone; }
  /// How many loads are in flight at most, and how many stores.
  [[nodiscard]] uint64_t concurrency() const { return concurrency_; }
  [[nodiscard]] FileCalls calls() const;

  /// The file of the block with that number. Each block that is stored has a new number.
  [[nodiscard]] CacheFile file_of(const StoredCache& cache, uint64_t block) const;
  /// "256 tokens, 32.0 MiB, as LMCache keeps them; buffered, 4 loads and 4 stores at once"
  [[nodiscard]] std::string describe() const;

 private:
  Preset preset_;
  std::string model_;
  uint64_t block_tokens_ = 0;
  uint64_t block_bytes_ = 0;
  uint64_t concurrency_ = 0;
  bool is_direct_;
  bool verifies_;
};

}  // namespace feedbench::kvcache
