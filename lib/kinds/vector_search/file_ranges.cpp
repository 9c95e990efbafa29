#include "file_ranges.hpp"

#include <algorithm>

#include "storage/alignment.hpp"

namespace feedbench::vector_search {

uint64_t bytes_in(std::span<const FileRange> ranges) {
  uint64_t bytes = 0;
  for (const FileRange& range : ranges) bytes += range.bytes();
  return bytes;
}

std::span<const FileRange> ranges_of_segment(const FileRanges& ranges, uint64_t segment) {
  return {std::ranges::lower_bound(ranges, segment, {}, &FileRange::segment),
          std::ranges::upper_bound(ranges, segment, {}, &FileRange::segment)};
}

std::vector<uint64_t> segments_in(const FileRanges& ranges) {
  std::vector<uint64_t> numbers;
  for (const FileRange& range : ranges) {
    if (numbers.empty() || numbers.back() != range.segment) numbers.push_back(range.segment);
  }
  return numbers;
}

FileRanges merged_ranges(FileRanges ranges, const Segments& segments, uint64_t unit) {
  std::sort(ranges.begin(), ranges.end());
  FileRanges merged;
  for (FileRange range : ranges) {
    range.begin = align_down(range.begin, unit);
    range.end = std::min(align_up(range.end, unit), segments[range.segment].file_bytes());
    const bool touches =
        !merged.empty() && merged.back().segment == range.segment && merged.back().end >= range.begin;
    if (touches) {
      merged.back().end = std::max(merged.back().end, range.end);
    } else {
      merged.push_back(range);
    }
  }
  return merged;
}

FileRanges coarse_ranges(FileRanges ranges, const Segments& segments) {
  // An index has fewer segments than this, so the loop ends.
  constexpr size_t kMostRanges = 4096;
  for (uint64_t unit = kMostAlignment;; unit *= 2) {
    ranges = merged_ranges(std::move(ranges), segments, unit);
    if (ranges.size() <= kMostRanges) return ranges;
  }
}

Chunks::Chunks(FileRanges ranges, uint64_t chunk_bytes)
    : ranges_(std::move(ranges)), chunk_bytes_(chunk_bytes), first_chunks_{0} {
  for (const FileRange& range : ranges_)
    first_chunks_.push_back(first_chunks_.back() + divide_up(range.bytes(), chunk_bytes));
}

Chunks Chunks::for_threads(FileRanges ranges, uint64_t threads) {
  constexpr uint64_t kChunksOfThread = 4;
  // A larger chunk would spare few opens, and a killed datagen would lose more.
  constexpr uint64_t kLargestChunk = 64 * kMiB;
  const uint64_t even_bytes = align_down(bytes_in(ranges) / (threads * kChunksOfThread), kMiB);
  return {std::move(ranges), std::clamp<uint64_t>(even_bytes, kMiB, kLargestChunk)};
}

size_t Chunks::range_with(uint64_t number) const {
  return std::ranges::upper_bound(first_chunks_, number) - first_chunks_.begin() - 1;
}

FileRange Chunks::at(uint64_t number) const {
  const size_t position = range_with(number);
  const FileRange& range = ranges_[position];
  const uint64_t begin = range.begin + ((number - first_chunks_[position]) * chunk_bytes_);
  return {.segment = range.segment, .begin = begin, .end = std::min(begin + chunk_bytes_, range.end)};
}

Chunks::Share Chunks::share_of(uint64_t rank, uint64_t ranks) const {
  // Rounding up gives rank 0, whose progress is shown, a chunk whenever there is one.
  return {.first = divide_up(count() * rank, ranks), .end = divide_up(count() * (rank + 1), ranks)};
}

FileRanges Chunks::ranges_of(Share share) const {
  if (share.first == share.end) return {};
  FileRanges covered(ranges_.begin() + range_with(share.first),
                     ranges_.begin() + range_with(share.end - 1) + 1);
  covered.front().begin = at(share.first).begin;
  covered.back().end = at(share.end - 1).end;
  return covered;
}

}  // namespace feedbench::vector_search
