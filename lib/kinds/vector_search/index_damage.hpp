#pragma once

// Finding the sectors of an index that are not as datagen wrote them.

#include <map>

#include "bench/workers.hpp"
#include "file_ranges.hpp"

namespace feedbench::vector_search {

/// The bad sectors in what has been read. Its size is bounded, however many they are.
struct IndexDamage {
  /// Those of one file.
  struct BadSectors {
    uint64_t count = 0;
    std::vector<uint64_t> first_offsets;  ///< Of the first few, in order.

    /// "2 bad sectors, at offsets 4096 and 8192".
    [[nodiscard]] std::string describe() const;
    void serialize(auto& archive) { archive(count, first_offsets); }
  };

  std::map<uint64_t, BadSectors> files;  ///< By the segment's number, for those that have any.
  FileRanges ranges;  ///< They cover all bad sectors, and are as `coarse_ranges` gives them.

  /// Adds the damage in other ranges of the same index.
  void merge(const IndexDamage& other, const Segments& segments);
  void serialize(auto& archive) { archive(files, ranges); }
};

/// Reads a chunk of a file in `folder`, and compares every byte. The chunk consists of whole sectors, and has
/// at most 64 MiB. Throws if it cannot be read.
IndexDamage find_damage(Storage& storage, const std::string& folder, const Segments& segments,
                        const FileRange& chunk, Progress& progress);

}  // namespace feedbench::vector_search
