#include "sample_layout.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace feedbench {

SampleLayout::SampleLayout(const FileContent& content, const std::function<uint64_t(uint64_t)>& stored_bytes)
    : samples_(content.samples),
      sizes_(content.sample_sizes),
      seed_(content.seed_of_sizes()),
      equal_sample_bytes_(content.sample_bytes()),
      equal_stored_bytes_(stored_bytes(equal_sample_bytes_)),
      all_sample_bytes_(sizes_.is_set() ? 0 : samples_ * equal_sample_bytes_) {
  if (!sizes_.is_set()) return;
  ends_.reserve(samples_);
  for (uint64_t sample = 0; sample < samples_; ++sample) {
    const uint64_t bytes = sample_bytes(sample);
    all_sample_bytes_ += bytes;
    ends_.push_back(offset_of(sample) + stored_bytes(bytes));
  }
}

uint64_t SampleLayout::sample_bytes(uint64_t sample) const {
  return sizes_.is_set() ? draw_sample_size(sizes_, seed_, sample) : equal_sample_bytes_;
}

uint64_t SampleLayout::offset_of(uint64_t sample) const {
  return ends_.empty() || sample == 0 ? sample * equal_stored_bytes_ : ends_[sample - 1];
}

uint64_t SampleLayout::sample_at(uint64_t offset) const {
  if (ends_.empty()) return offset / equal_stored_bytes_;
  return std::ranges::upper_bound(ends_, offset) - ends_.begin();
}

FileOutline SampleLayout::outline(uint64_t size, uint64_t head) const {
  // What follows the last sample's bytes in its own framing is too little to matter, and counts as a gap's.
  return {.size = size,
          .head = head,
          .tail = size - end(),
          .gaps = samples_ - 1,
          .gap_bytes = end() - head - all_sample_bytes_};
}

}  // namespace feedbench
