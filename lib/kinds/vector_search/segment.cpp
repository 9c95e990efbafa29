#include "segment.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstring>

#include "base/random.hpp"
#include "formats/crc.hpp"
#include "payload/key_stream.hpp"
#include "storage/alignment.hpp"

namespace feedbench::vector_search {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied to and from files as they are");

constexpr uint64_t kWordBytes = sizeof(uint32_t);

uint32_t load_word(const char* bytes) {
  uint32_t word = 0;
  std::memcpy(&word, bytes, kWordBytes);
  return word;
}

void store_word(char* bytes, uint32_t word) { std::memcpy(bytes, &word, kWordBytes); }

/// The neighbours of one node. The other nodes, in their order after it and around the end, are cut into as
/// many equal stretches as the degree, and each gives one neighbour.
class Neighbours {
 public:
  Neighbours(uint64_t segment_seed, uint32_t points, uint32_t degree, uint32_t node)
      : seed_(derive_seed(segment_seed, node)),
        points_(points),
        degree_(degree),
        node_(node),
        stretch_length_((points - 1) / degree),
        first_stretch_(number_below(degree, seed_)) {}

  [[nodiscard]] uint32_t at(uint32_t position) const {
    const uint64_t stretch = wrapped(first_stretch_ + position, degree_);
    const uint64_t distance =
        1 + (stretch * stretch_length_) + number_below(stretch_length_, mix(seed_ + position));
    return static_cast<uint32_t>(wrapped(node_ + distance, points_));
  }

 private:
  /// `value` modulo `size`, for a value below twice the size. A division would take most of datagen's time.
  static uint64_t wrapped(uint64_t value, uint64_t size) { return value < size ? value : value - size; }

  uint64_t seed_;
  uint64_t points_;
  uint64_t degree_;
  uint64_t node_;
  uint32_t stretch_length_;
  uint64_t first_stretch_;
};

}  // namespace

/// Makes the bytes of a segment. One thread uses it at a time.
class Segment::Writer {
 public:
  explicit Writer(Segment segment)
      : segment_(std::move(segment)), noise_(fmt::format("index segment {:016x}", segment_.seed_)) {}

  void fill(uint64_t offset, Buffer out) {
    while (!out.empty()) {
      const bool is_header = offset < kSectorBytes;
      const uint64_t size = is_header ? kSectorBytes : segment_.block_bytes_;
      const uint64_t skipped = is_header ? offset : (offset - kSectorBytes) % size;
      const uint64_t length = std::min<uint64_t>(size - skipped, out.size());
      if (length == size) {
        fill_whole(offset, out.first(size));
      } else {
        std::string whole(size, '\0');
        fill_whole(offset - skipped, whole);
        whole.copy(out.data(), length, skipped);
      }
      offset += length;
      out = out.subspan(length);
    }
  }

 private:
  /// `out` is all of the header's sector, or of a block.
  void fill_whole(uint64_t offset, Buffer out) {
    if (offset == 0) {
      fill_header(out);
    } else {
      fill_block(offset, out);
    }
  }

  /// DiskANN stores its header as a matrix of nine rows and one column. The three zeros say that the index
  /// has no frozen point and no second copy of its vectors.
  void fill_header(Buffer sector) const {
    const uint64_t nodes_per_sector = kSectorBytes / segment_.node_bytes_;
    const std::array<uint64_t, 9> rows{segment_.points_,
                                       segment_.dimension_,
                                       segment_.entry_node_,
                                       segment_.node_bytes_,
                                       nodes_per_sector,
                                       0,
                                       0,
                                       0,
                                       segment_.file_bytes()};
    std::ranges::fill(sector, 0);
    store_word(sector.data(), rows.size());
    store_word(&sector[kWordBytes], 1);
    std::memcpy(&sector[2 * kWordBytes], rows.data(), sizeof(rows));
  }

  void fill_block(uint64_t offset, Buffer block) {
    const uint64_t first_node = (offset - kSectorBytes) / block.size() * segment_.nodes_per_block_;
    const uint64_t nodes = std::min<uint64_t>(segment_.nodes_per_block_, segment_.points_ - first_node);
    const uint64_t node_bytes = segment_.node_bytes_;
    noise_.fill(first_node * node_bytes, block.first(nodes * node_bytes));
    for (uint64_t number = 0; number < nodes; ++number)
      make_node(static_cast<uint32_t>(first_node + number), &block[number * node_bytes]);
    std::ranges::fill(block.subspan(nodes * node_bytes), 0);
    store_word(block.data(), segment_.checksum_of({block.data(), block.size()}, offset));
  }

  /// `bytes` are noise.
  void make_node(uint32_t node, char* bytes) const {
    const uint32_t mask = segment_.finite_mask_;
    const uint32_t degree = segment_.degree_;
    char* count = bytes + segment_.vector_bytes_;
    // The last word may reach into the count, which is written afterwards.
    for (char* word = bytes; word < count; word += kWordBytes) store_word(word, load_word(word) & mask);
    store_word(count, degree);
    const Neighbours neighbours(segment_.seed_, segment_.points_, degree, node);
    for (uint32_t position = 0; position < degree; ++position)
      store_word(count + ((1 + position) * kWordBytes), neighbours.at(position));
  }

  Segment segment_;
  KeyStream noise_;
};

Segment::Segment(const IndexShape& shape, uint64_t number)
    : name_(fmt::format("segment-{:04}_disk.index", number)),
      seed_(derive_seed(seed_of_text(join(shape.settings(), " ")), number)),
      points_(static_cast<uint32_t>(shape.points_of(number))),
      dimension_(static_cast<uint32_t>(shape.dimension)),
      degree_(static_cast<uint32_t>(shape.degree)),
      finite_mask_(shape.finite_mask()),
      entry_node_(number_below(points_, seed_)),
      vector_bytes_(static_cast<uint32_t>(shape.dimension * shape.element_bytes())),
      node_bytes_(static_cast<uint32_t>(vector_bytes_ + ((1 + shape.degree) * kWordBytes))),
      nodes_per_block_(std::max<uint32_t>(kSectorBytes / node_bytes_, 1)),
      block_bytes_(static_cast<uint32_t>(align_up(node_bytes_, kSectorBytes))) {}

uint32_t Segment::neighbour(uint32_t node, uint32_t position) const {
  return Neighbours(seed_, points_, degree_, node).at(position);
}

uint32_t Segment::stored_neighbour(Bytes block, uint32_t node, uint32_t position) const {
  return load_word(&block[count_offset(node) + ((1 + position) * kWordBytes)]);
}

bool Segment::has_sound_neighbours(Bytes block, uint32_t node) const {
  const char* count = &block[count_offset(node)];
  uint32_t highest = 0;
  for (uint64_t word = 1; word <= degree_; ++word)
    highest = std::max(highest, load_word(count + (word * kWordBytes)));
  return load_word(count) == degree_ && highest < points_;
}

uint32_t Segment::checksum_of(Bytes block, uint64_t offset) const {
  const auto of_place = static_cast<uint32_t>(mix(seed_ + offset));
  return crc32c(of_place, block.substr(kWordBytes)) & finite_mask_;
}

bool Segment::has_right_checksum(Bytes block, uint64_t offset) const {
  return load_word(&block.front()) == checksum_of(block, offset);
}

FileImage Segment::image() const {
  const auto writer = std::make_shared<Writer>(*this);
  return {.size = file_bytes(), .fill = [writer](uint64_t offset, Buffer out) { writer->fill(offset, out); }};
}

Segments segments_of(const IndexShape& shape) {
  Segments segments;
  for (uint64_t number = 0; number < shape.segments; ++number) segments.emplace_back(shape, number);
  return segments;
}

uint64_t bytes_of(const Segments& segments) {
  uint64_t bytes = 0;
  for (const Segment& segment : segments) bytes += segment.file_bytes();
  return bytes;
}

}  // namespace feedbench::vector_search
