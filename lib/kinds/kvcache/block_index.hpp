#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

namespace feedbench::kvcache {

/// Which blocks a cache has, with the least recently used evicted first. It knows nothing of storage, so a
/// block is there from the moment at which it is touched. One thread uses it at a time.
class BlockIndex {
 public:
  /// What has become of a key.
  struct Touch {
    bool is_hit = false;
    uint64_t block = 0;               ///< The block's number. Each miss takes the next, from 0.
    std::optional<uint64_t> evicted;  ///< The number of the block that has made room for it.
  };

  /// A `capacity` of 0 blocks is no limit.
  explicit BlockIndex(uint64_t capacity) : capacity_(capacity) {}

  /// Makes the key the most recently used, and adds it on a miss.
  Touch touch(uint64_t key);
  [[nodiscard]] uint64_t size() const { return by_key_.size(); }
  /// The numbers of up to `count` blocks, the least recently used first.
  [[nodiscard]] std::vector<uint64_t> oldest(uint64_t count) const;

 private:
  struct Block {
    uint64_t key;
    uint64_t number;
  };

  uint64_t capacity_;
  uint64_t misses_ = 0;
  std::list<Block> by_last_use_;
  std::unordered_map<uint64_t, std::list<Block>::iterator> by_key_;
};

}  // namespace feedbench::kvcache
