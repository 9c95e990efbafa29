#include "content.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "payload/payload.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kReadSize = kMiB;

Payload payload_of(const Content& content) {
  // Stored checkpoints depend on this spelling.
  return Payload(
      fmt::format("feedbench/1/checkpoint/{}/{}/{}", content.seed, content.checkpoint, content.file));
}

Error damaged(const std::string& path, const std::string& fault) {
  return failure(ErrorCode::kDamaged, fmt::format("{} is damaged: {}", path, fault),
                 "unless something else has changed it, the storage has lost data");
}

}  // namespace

void Content::write(Storage& storage, const std::string& path, bool durable) const {
  const Recipe recipe = [content = *this] {
    const auto payload = std::make_shared<Payload>(payload_of(content));
    return FileImage{.size = content.size,
                     .fill = [payload](uint64_t at, Buffer out) { payload->fill(at, out); }};
  };
  write_file(storage, path, recipe(), durable, recipe);
}

bool Content::is_replaced(Storage& storage, const std::string& path) const {
  constexpr uint64_t kCompared = 16;
  const uint64_t stored = storage.size(path).value_or(0);
  if (stored == 0 || stored == size) return false;
  const std::string start = read_range(*storage.open(path, Access::kRecord), 0, std::min(stored, kCompared));
  // A crash can leave zeros in place of what was written.
  if (start.find_first_not_of('\0') == std::string::npos) return false;
  Payload payload = payload_of(*this);
  return first_difference(start, 0, [&](uint64_t at, Buffer out) { payload.fill(at, out); }).has_value();
}

void Content::read(Storage& storage, const std::string& path, bool verify) const {
  const auto input = storage.open(path, Access::kWhole);
  if (input->size() != size)
    throw damaged(path, fmt::format("it has {} bytes, and {} were saved", input->size(), size));
  input->select(0, size, kReadSize);
  Payload payload = payload_of(*this);
  const Filler expected = [&](uint64_t at, Buffer out) { payload.fill(at, out); };
  for (uint64_t at = 0; at < size;) {
    const Bytes piece = input->next().bytes;
    if (const auto wrong = verify ? first_difference(piece, at, expected) : std::nullopt) {
      throw damaged(path, fmt::format("byte {} is not the one that was saved", *wrong));
    }
    at += piece.size();
  }
}

}  // namespace feedbench
