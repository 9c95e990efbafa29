#include "storage/storage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "direct_scratch.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kLargestSmallFile = 64 * kMiB;

/// The error for a change that storage has acknowledged and not made.
Error lost_change(std::string cause) {
  return failure(ErrorCode::kDamaged, std::move(cause),
                 "unless something else is changing that folder, the storage loses writes: check it, then "
                 "repeat the command");
}

}  // namespace

void Storage::extend(const std::string& path, uint64_t /*size*/) {
  throw failure(ErrorCode::kUnsupported, "this storage cannot extend " + path);
}

std::unique_ptr<Output> Storage::write_into(const std::string& path, uint64_t /*offset*/) {
  throw failure(ErrorCode::kUnsupported, "this storage cannot change a part of " + path);
}

bool Storage::publish_if_absent(const std::string& path, Bytes /*text*/) {
  throw failure(ErrorCode::kUnsupported, "this storage has no conditional write for " + path);
}

std::string read_range(Input& input, uint64_t offset, uint64_t length) {
  std::string bytes;
  input.select(offset, length, length);
  while (bytes.size() < length) bytes += input.next().bytes;
  return bytes;
}

std::optional<std::string> read_small_file(Storage& storage, const std::string& path) {
  const auto size = storage.size(path);
  if (!size) return std::nullopt;
  // An empty file is not opened: a pipe has the size 0 too, and opening it would wait for a writer.
  if (size == 0) return "";
  const auto input = storage.open(path, Access::kRecord);
  if (input->size() > kLargestSmallFile) {
    throw failure(ErrorCode::kDamaged, path + " is larger than 64 MiB, which is the limit",
                  "restore it as it was written, or choose another folder");
  }
  return read_range(*input, 0, input->size());
}

std::optional<uint64_t> first_difference(Bytes bytes, uint64_t offset, const Filler& expected) {
  // The expected bytes are made in chunks that stay in the CPU's first-level cache.
  constexpr size_t kChunkBytes = 16 * kKiB;
  std::array<char, kChunkBytes> buffer{};
  for (uint64_t done = 0; done < bytes.size(); done += buffer.size()) {
    const Bytes part = bytes.substr(done, buffer.size());
    expected(offset + done, Buffer(buffer).first(part.size()));
    // Comparing whole chunks is much faster than searching them byte by byte.
    if (part == Bytes(buffer.data(), part.size())) continue;
    const auto differing = std::ranges::mismatch(part, buffer).in1;
    return offset + done + (differing - part.begin());
  }
  return std::nullopt;
}

bool is_start_of(Storage& storage, const std::string& path, const FileImage& image) {
  constexpr uint64_t kComparedBytes = 64 * kKiB;
  const auto input = storage.open(path, Access::kRanges);
  if (input->size() == 0) return image.size == 0;
  if (input->size() > image.size) return false;
  const std::string start = read_range(*input, 0, std::min(input->size(), kComparedBytes));
  return !first_difference(start, 0, image.fill);
}

void write_file(Storage& storage, const std::string& path, const FileImage& image, bool durable,
                Recipe recipe) {
  // Smaller writes leave small folios in the page cache, which slows later reads.
  constexpr uint64_t kWriteSize = 2 * kMiB;
  thread_local DirectScratch memory;
  const auto output =
      storage.create(path, {.size = image.size, .durable = durable, .recipe = std::move(recipe)});
  for (uint64_t offset = 0; offset < image.size; offset += kWriteSize) {
    const Buffer piece = memory.get(std::min(kWriteSize, image.size - offset));
    image.fill(offset, piece);
    output->append({piece.data(), piece.size()});
  }
  try {
    output->commit();
  } catch (const Error& error) {
    // What is at the path is whole, and may be the very file that has made storage refuse the commit.
    if (storage.commits_atomically()) throw;
    try {
      storage.remove(path);
    } catch (const Error&) {
      throw failure(error.code, error.cause,
                    fmt::format("check the storage, and remove {} before you repeat the command", path));
    }
    throw;
  }
}

void check_stored(Storage& storage, const std::string& path, uint64_t size) {
  const auto stored = storage.size(path);
  if (stored == size) return;
  throw lost_change(fmt::format("storage acknowledged {} bytes of {}, but has {}", size, path,
                                stored ? std::to_string(*stored) : "no such file"));
}

void publish_and_check(Storage& storage, const std::string& path, Bytes text) {
  storage.publish(path, text);
  check_stored(storage, path, text.size());
  const auto input = storage.open(path, Access::kRecord);
  const std::string read_back = read_range(*input, 0, input->size());
  if (read_back != text)
    throw lost_change(fmt::format("storage acknowledged {}, but gives other bytes back", path));
}

void check_removed(Storage& storage, const std::string& path) {
  if (storage.size(path))
    throw lost_change(fmt::format("storage acknowledged the removal of {}, but still has it", path));
}

void remove_and_check(Storage& storage, const std::string& path) {
  storage.remove(path);
  check_removed(storage, path);
}

}  // namespace feedbench
