#include "index_damage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "storage/alignment.hpp"

namespace feedbench::vector_search {
namespace {

constexpr size_t kMostNamedSectors = 10;

/// Adds the sectors in which the two differ to `offsets`. Both begin at `offset` of a file, which may lie
/// inside the last sector of `offsets`.
void add_differing_sectors(Bytes stored, Bytes expected, uint64_t offset, std::vector<uint64_t>& offsets) {
  for (uint64_t done = 0; done < stored.size();) {
    const uint64_t sector = align_down(offset + done, kSectorBytes);
    const uint64_t length = sector + kSectorBytes - (offset + done);
    const bool is_known = !offsets.empty() && offsets.back() == sector;
    if (!is_known && stored.substr(done, length) != expected.substr(done, length)) offsets.push_back(sector);
    done += length;
  }
}

std::vector<uint64_t> offsets_of_bad_sectors(Input& input, const Segment& segment, const FileRange& chunk,
                                             Progress& progress) {
  const FileImage image = segment.image();
  std::vector<uint64_t> offsets;
  std::string expected;
  input.select(chunk.begin, chunk.bytes(), kMiB);
  for (uint64_t offset = chunk.begin; offset < chunk.end;) {
    const Bytes stored = input.next().bytes;
    expected.resize(stored.size());
    image.fill(offset, expected);
    add_differing_sectors(stored, expected, offset, offsets);
    offset += stored.size();
    progress.add(stored.size());
  }
  return offsets;
}

}  // namespace

std::string IndexDamage::BadSectors::describe() const {
  Strings places;
  for (const uint64_t offset : first_offsets) places.push_back(std::to_string(offset));
  if (count > places.size()) places.push_back(fmt::format("{} more", count - places.size()));
  return fmt::format("{}, at {} {}", counted(count, "bad sector"), count == 1 ? "offset" : "offsets",
                     listed(places, "and"));
}

void IndexDamage::merge(const IndexDamage& other, const Segments& segments) {
  if (other.files.empty()) return;
  for (const auto& [segment, more] : other.files) {
    BadSectors& bad = files[segment];
    bad.count += more.count;
    bad.first_offsets.insert(bad.first_offsets.end(), more.first_offsets.begin(), more.first_offsets.end());
    std::ranges::sort(bad.first_offsets);
    bad.first_offsets.resize(std::min(bad.first_offsets.size(), kMostNamedSectors));
  }
  ranges.insert(ranges.end(), other.ranges.begin(), other.ranges.end());
  ranges = coarse_ranges(std::move(ranges), segments);
}

IndexDamage find_damage(Storage& storage, const std::string& folder, const Segments& segments,
                        const FileRange& chunk, Progress& progress) {
  const Segment& segment = segments[chunk.segment];
  const auto input = storage.open(join_path(folder, segment.name()), Access::kKnownRanges);
  std::vector<uint64_t> offsets = offsets_of_bad_sectors(*input, segment, chunk, progress);
  if (offsets.empty()) return {};
  const uint64_t count = offsets.size();
  FileRanges sectors;
  for (const uint64_t offset : offsets)
    sectors.push_back({.segment = chunk.segment, .begin = offset, .end = offset + kSectorBytes});
  offsets.resize(std::min(offsets.size(), kMostNamedSectors));
  return {.files = {{chunk.segment, {.count = count, .first_offsets = offsets}}},
          .ranges = coarse_ranges(std::move(sectors), segments)};
}

}  // namespace feedbench::vector_search
