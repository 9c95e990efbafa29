#pragma once

// Ranges of an index's files, and their division among ranks and threads.

#include "segment.hpp"

namespace feedbench::vector_search {

/// The bytes of one segment's file from `begin` to just before `end`.
struct FileRange {
  uint64_t segment = 0;
  uint64_t begin = 0;
  uint64_t end = 0;

  [[nodiscard]] uint64_t bytes() const { return end - begin; }
  auto operator<=>(const FileRange&) const = default;
  void serialize(auto& archive) { archive(segment, begin, end); }
};

/// Unless a function says otherwise, they are sorted, and none is empty or overlaps another.
using FileRanges = std::vector<FileRange>;

/// The sum of their lengths.
uint64_t bytes_in(std::span<const FileRange> ranges);
/// Those of the ranges that lie in one segment.
std::span<const FileRange> ranges_of_segment(const FileRanges& ranges, uint64_t segment);
/// The numbers of the segments in which the ranges lie, in order.
std::vector<uint64_t> segments_in(const FileRanges& ranges);

/// Takes ranges in any order, which may overlap. Widens each to multiples of `unit`, but not past the end of
/// its file, and joins those that touch.
FileRanges merged_ranges(FileRanges ranges, const Segments& segments, uint64_t unit = kSectorBytes);
/// As `merged_ranges`, with the least unit from 64 KiB on that leaves a few thousand ranges at most. So they
/// suit direct writes everywhere, and fit in a record.
FileRanges coarse_ranges(FileRanges ranges, const Segments& segments);

/// Ranges cut into chunks, which are numbered in order. It keeps nothing for each chunk, and never changes.
class Chunks {
 public:
  /// The chunks with the numbers from `first` to just before `end`.
  struct Share {
    uint64_t first = 0;
    uint64_t end = 0;
  };

  /// The last chunk of each range may be shorter than `chunk_bytes`.
  Chunks(FileRanges ranges, uint64_t chunk_bytes);
  /// With chunks of 1 to 64 MiB, of which each of so many threads gets several if the ranges allow.
  static Chunks for_threads(FileRanges ranges, uint64_t threads);

  [[nodiscard]] uint64_t count() const { return first_chunks_.back(); }
  /// `number` must be below the count.
  [[nodiscard]] FileRange at(uint64_t number) const;
  /// The chunks of one rank. The shares follow each other, and differ by one chunk at most.
  [[nodiscard]] Share share_of(uint64_t rank, uint64_t ranks) const;
  /// The bytes that a share's chunks cover.
  [[nodiscard]] FileRanges ranges_of(Share share) const;

 private:
  [[nodiscard]] size_t range_with(uint64_t number) const;

  FileRanges ranges_;
  uint64_t chunk_bytes_;
  std::vector<uint64_t> first_chunks_;  ///< The number of each range's first chunk, and then the count.
};

}  // namespace feedbench::vector_search
