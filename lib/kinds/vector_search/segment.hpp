#pragma once

// One file of an index, in DiskANN's layout. docs/vector-index.md describes it.
//
// After a sector with the header come blocks. A block is what one read fetches: a sector with as many whole
// nodes as fit, or the sectors of one large node. A node is a vector, a count, and that many neighbours.
//
// The vectors are noise, and the neighbours are drawn by chance. Both follow from the shape alone, so any
// block can be made by itself. The first four bytes of a block, which belong to a vector, are its checksum.

#include "index_shape.hpp"
#include "storage/storage.hpp"

namespace feedbench::vector_search {

constexpr uint64_t kSectorBytes = 4096;

/// It never changes, so threads may share it.
class Segment {
 public:
  /// `shape` must have no fault, and more segments than `number`.
  Segment(const IndexShape& shape, uint64_t number);

  /// The file's name in the index's folder.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] uint32_t points() const { return points_; }
  [[nodiscard]] uint32_t degree() const { return degree_; }
  /// The node at which every search begins.
  [[nodiscard]] uint32_t entry_node() const { return entry_node_; }
  /// A multiple of `kSectorBytes`, and the same in all segments of an index.
  [[nodiscard]] uint32_t block_bytes() const { return block_bytes_; }
  [[nodiscard]] uint64_t file_bytes() const { return offset_of(points_ - 1) + block_bytes_; }
  /// Where the block with a node begins in the file.
  [[nodiscard]] uint64_t offset_of(uint32_t node) const {
    return kSectorBytes + (uint64_t{node / nodes_per_block_} * block_bytes_);
  }

  /// A node's neighbour at a position below the degree, without storage. They differ from each other and
  /// from the node.
  [[nodiscard]] uint32_t neighbour(uint32_t node, uint32_t position) const;
  /// The same from `block`, which was read at `offset_of(node)` and is whole.
  [[nodiscard]] uint32_t stored_neighbour(Bytes block, uint32_t node, uint32_t position) const;
  /// Whether such a block gives the node as many neighbours as the degree, all of which exist.
  [[nodiscard]] bool has_sound_neighbours(Bytes block, uint32_t node) const;
  /// Whether a whole block has the checksum of its bytes, its offset and this segment.
  [[nodiscard]] bool has_right_checksum(Bytes block, uint64_t offset) const;

  /// The whole file, of which any range can be made. Whole blocks are the cheapest.
  [[nodiscard]] FileImage image() const;

 private:
  class Writer;

  [[nodiscard]] uint32_t checksum_of(Bytes block, uint64_t offset) const;
  /// Where a node's count of neighbours lies in its block.
  [[nodiscard]] uint64_t count_offset(uint32_t node) const {
    return (uint64_t{node % nodes_per_block_} * node_bytes_) + vector_bytes_;
  }

  std::string name_;
  uint64_t seed_;
  uint32_t points_;
  uint32_t dimension_;
  uint32_t degree_;
  uint32_t finite_mask_;
  uint32_t entry_node_;
  uint32_t vector_bytes_;
  uint32_t node_bytes_;
  uint32_t nodes_per_block_;
  uint32_t block_bytes_;
};

using Segments = std::vector<Segment>;

/// All segments of an index, whose shape must have no fault.
Segments segments_of(const IndexShape& shape);
/// The size of all their files.
uint64_t bytes_of(const Segments& segments);

}  // namespace feedbench::vector_search
