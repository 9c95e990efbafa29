#include "content.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "payload/payload.hpp"

namespace feedbench {
namespace {

/// The size of each read of a load.
constexpr uint64_t kLoadReadBytes = kMiB;

Payload payload_of(const CheckpointFileContent& content) {
  // The bytes follow from this name. If it changed, checkpoints that are already stored would seem damaged.
  return Payload(
      fmt::format("feedbench/1/checkpoint/{}/{}/{}", content.seed, content.checkpoint, content.file),
      content.reduction, {.size = content.size});
}

Error damaged_file_error(const std::string& path, const std::string& fault) {
  return failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, fault),
                 "unless something else has changed it, the storage has lost data");
}

}  // namespace

void CheckpointFileContent::write(Storage& storage, const std::string& path, bool durable,
                                  const std::atomic<bool>& abandoned) const {
  // Simulated storage keeps the recipe in place of the bytes, so the recipe owns a copy of the content.
  const Recipe recipe = [content = *this] {
    const auto payload = std::make_shared<Payload>(payload_of(content));
    return FileImage{.size = content.size,
                     .fill = [payload](uint64_t offset, Buffer out) { payload->fill(offset, out); }};
  };
  const FileImage image = recipe();
  const auto fill_unless_abandoned = [&](uint64_t offset, Buffer out) {
    if (abandoned) throw failure(ErrorCode::kStopped, "the save was given up");
    image.fill(offset, out);
  };
  write_file(storage, path, {.size = size, .fill = fill_unless_abandoned}, durable, recipe);
}

bool CheckpointFileContent::is_replaced(Storage& storage, const std::string& path) const {
  constexpr uint64_t kComparedBytes = 4 * kKiB;
  const uint64_t stored_bytes = storage.size(path).value_or(0);
  if (stored_bytes == 0 || stored_bytes == size) return false;
  const std::string start =
      read_range(*storage.open(path, Access::kRecord), 0, std::min(stored_bytes, kComparedBytes));
  // A crash can leave zeros in place of what was written, but makes no file longer.
  const bool is_all_zeros = start.find_first_not_of('\0') == std::string::npos;
  if (is_all_zeros && stored_bytes < size) return false;
  Payload payload = payload_of(*this);
  const Filler expected = [&](uint64_t offset, Buffer out) { payload.fill(offset, out); };
  constexpr size_t kTellingBytes = 16;
  return first_difference(Bytes(start).substr(0, kTellingBytes), 0, expected).has_value();
}

bool CheckpointFileContent::has_written(Storage& storage, const std::string& path) const {
  Payload payload = payload_of(*this);
  const Filler expected = [&](uint64_t offset, Buffer out) { payload.fill(offset, out); };
  return is_start_of(storage, path, {.size = size, .fill = expected});
}

void CheckpointFileContent::read(Storage& storage, const std::string& path,
                                 const std::vector<ByteRange>& ranges, bool verify) const {
  const bool is_whole = ranges.size() == 1 && ranges.front().length == size;
  const auto input = storage.open(path, is_whole ? Access::kParallel : Access::kRanges);
  if (input->size() != size)
    throw damaged_file_error(path, fmt::format("it has {} bytes, and {} were saved", input->size(), size));

  Payload payload = payload_of(*this);
  const Filler expected = [&](uint64_t offset, Buffer out) { payload.fill(offset, out); };
  for (const ByteRange& range : ranges) {
    input->select(range.offset, range.length, kLoadReadBytes);
    uint64_t offset = range.offset;
    while (offset < range.offset + range.length) {
      const Bytes piece = input->next().bytes;
      const auto wrong_byte = verify ? first_difference(piece, offset, expected) : std::nullopt;
      if (wrong_byte)
        throw damaged_file_error(path, fmt::format("byte {} is not the one that was saved", *wrong_byte));
      offset += piece.size();
    }
  }
}

}  // namespace feedbench
