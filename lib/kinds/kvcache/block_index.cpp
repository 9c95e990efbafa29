#include "block_index.hpp"

namespace feedbench::kvcache {

BlockIndex::Touch BlockIndex::touch(uint64_t key) {
  const auto known = by_key_.find(key);
  if (known != by_key_.end()) {
    by_last_use_.splice(by_last_use_.end(), by_last_use_, known->second);
    return {.is_hit = true, .block = known->second->number};
  }

  Touch miss{.block = misses_};
  ++misses_;
  if (capacity_ > 0 && size() == capacity_) {
    miss.evicted = by_last_use_.front().number;
    by_key_.erase(by_last_use_.front().key);
    by_last_use_.pop_front();
  }
  by_key_[key] = by_last_use_.insert(by_last_use_.end(), {.key = key, .number = miss.block});
  return miss;
}

std::vector<uint64_t> BlockIndex::oldest(uint64_t count) const {
  std::vector<uint64_t> numbers;
  for (const Block& block : by_last_use_) {
    if (numbers.size() == count) break;
    numbers.push_back(block.number);
  }
  return numbers;
}

}  // namespace feedbench::kvcache
