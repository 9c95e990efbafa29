#include "storage/storage.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "scratch.hpp"

namespace feedbench {
namespace {

Error not_kept(std::string cause) {
  return failure(ErrorCode::kDamaged, std::move(cause),
                 "unless something else is changing that folder, the storage loses writes: check it, then "
                 "repeat the command");
}

}  // namespace

std::string read_range(Input& input, uint64_t offset, uint64_t length) {
  std::string bytes;
  input.select(offset, length, length);
  while (bytes.size() < length) bytes += input.next().bytes;
  return bytes;
}

std::optional<std::string> read_small_file(Storage& storage, const std::string& path) {
  const auto size = storage.size(path);
  if (!size) return std::nullopt;
  // A pipe has no size either, and opening it would wait for a writer.
  if (size == 0) return "";
  const auto input = storage.open(path, Access::kRecord);
  if (input->size() > 64 * kMiB) {
    throw failure(ErrorCode::kDamaged, path + " is larger than 64 MiB, which is the limit",
                  "restore it as it was written, or choose another folder");
  }
  return read_range(*input, 0, input->size());
}

std::optional<uint64_t> first_difference(Bytes bytes, uint64_t offset, const Filler& expected) {
  std::array<char, 16 * kKiB> buffer{};
  for (uint64_t done = 0; done < bytes.size(); done += buffer.size()) {
    const Bytes part = bytes.substr(done, buffer.size());
    expected(offset + done, Buffer(buffer).first(part.size()));
    if (part != Bytes(buffer.data(), part.size()))
      return offset + done + (std::ranges::mismatch(part, buffer).in1 - part.begin());
  }
  return std::nullopt;
}

void write_file(Storage& storage, const std::string& path, const FileImage& image, bool durable,
                Recipe recipe) {
  // Smaller writes leave small folios in the page cache, which slows later reads.
  constexpr uint64_t kWriteSize = 2 * kMiB;
  const auto output =
      storage.create(path, {.size = image.size, .durable = durable, .recipe = std::move(recipe)});
  for (uint64_t offset = 0; offset < image.size; offset += kWriteSize) {
    const Buffer piece = thread_scratch(std::min(kWriteSize, image.size - offset));
    image.fill(offset, piece);
    output->append({piece.data(), piece.size()});
  }
  try {
    output->commit();
  } catch (const Error& error) {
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
  throw not_kept(fmt::format("storage acknowledged {} bytes of {}, but has {}", size, path,
                             stored ? std::to_string(*stored) : "no such file"));
}

void publish_and_check(Storage& storage, const std::string& path, Bytes text) {
  storage.publish(path, text);
  check_stored(storage, path, text.size());
  const auto input = storage.open(path, Access::kRecord);
  if (read_range(*input, 0, input->size()) != text)
    throw not_kept(fmt::format("storage acknowledged {}, but gives other bytes back", path));
}

void check_removed(Storage& storage, const std::string& path) {
  if (storage.size(path))
    throw not_kept(fmt::format("storage acknowledged the removal of {}, but still has it", path));
}

void remove_and_check(Storage& storage, const std::string& path) {
  storage.remove(path);
  check_removed(storage, path);
}

}  // namespace feedbench
