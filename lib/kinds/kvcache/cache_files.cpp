#include "cache_files.hpp"

#include <fmt/format.h>

#include "file_names.hpp"
#include "payload/key_stream.hpp"
#include "storage/scratch.hpp"

namespace feedbench::kvcache {
namespace {

FileImage image_of(const CacheFile& file) {
  const auto data = std::make_shared<KeyStream>(file.path.substr(file.path.rfind('/') + 1));
  const auto fill = [data, header = file.header](uint64_t offset, Buffer out) {
    const size_t of_header = offset < header.size() ? header.copy(out.data(), out.size(), offset) : 0;
    if (of_header < out.size()) data->fill(offset + of_header - header.size(), out.subspan(of_header));
  };
  return {.size = file.size(), .fill = fill};
}

Error damaged_cache(std::string cause) {
  return failure(
      ErrorCode::kDamaged, std::move(cause),
      "unless something else is changing that folder, the storage loses or corrupts data: check it");
}

Error lost_file(const CacheFile& file) {
  return damaged_cache(file.path + " is missing, although it was stored and has not been evicted");
}

}  // namespace

Duration CacheFiles::write_bytes(const CacheFile& file, const std::string& path, const Window& window) {
  const FileImage image = image_of(file);
  const auto output = storage_.create(path, {.size = image.size,
                                             .durable = calls_.syncs,
                                             .recipe = [file] { return image_of(file); },
                                             .writes_back_early = false});
  if (!file.header.empty()) output->append(file.header);
  uint64_t offset = file.header.size();
  while (offset < image.size) {
    // Each write ends at a multiple of its size, so that no page is written twice.
    const uint64_t end = std::min(align_up(offset + 1, calls_.call_bytes), image.size);
    const Buffer piece = thread_scratch(end - offset);
    image.fill(offset, piece);
    output->append({piece.data(), piece.size()});
    offset = end;
    window.require_open();
  }
  const Instant written = Clock::now();
  output->commit();
  return Clock::now() - written;
}

TransferTime CacheFiles::write(const CacheFile& file, const Window& window) {
  window.require_open();
  const Instant began = Clock::now();
  {
    const std::lock_guard lock(mutex_);
    unfinished_.insert(file.path);
  }
  if (calls_.looks_before_write) storage_.size(file.path);
  const bool renames = calls_.renames && !storage_.commits_atomically();
  const std::string first_path = renames ? file.path + std::string(kTemporaryEnding) : file.path;
  const Duration sync = write_bytes(file, first_path, window);
  if (renames) storage_.rename(first_path, file.path);
  window.require_open();
  const std::lock_guard lock(mutex_);
  unfinished_.erase(file.path);
  return {.whole = Clock::now() - began, .device = sync};
}

std::unique_ptr<Input> CacheFiles::open(const CacheFile& file) {
  if (calls_.looks_before_read && !storage_.size(file.path)) throw lost_file(file);
  std::unique_ptr<Input> input;
  try {
    input = storage_.open(file.path, calls_.access);
  } catch (const Error& error) {
    if (error.code == ErrorCode::kNotFound) throw lost_file(file);
    throw;
  }
  if (input->size() != file.size())
    throw damaged_cache(
        fmt::format("{} has {} bytes, although {} were stored", file.path, input->size(), file.size()));
  return input;
}

TransferTime CacheFiles::read(const CacheFile& file, const Window& window, const Arrival& arrival) {
  window.require_open();
  const Instant began = Clock::now();
  const std::unique_ptr<Input> input = open(file);
  const Instant opened = Clock::now();
  const Filler expected = calls_.verifies ? image_of(file).fill : Filler();
  if (!calls_.verifies) input->ignore_bytes();

  uint64_t offset = 0;
  const auto read_up_to = [&](uint64_t end) {
    input->select(offset, end - offset, calls_.call_bytes);
    while (offset < end) {
      const Piece piece = input->next();
      window.require_open();
      if (offset >= file.header.size()) arrival(piece.size(), offset + piece.size() == end);
      const auto wrong = calls_.verifies ? first_difference(piece.bytes, offset, expected) : std::nullopt;
      if (wrong)
        throw damaged_cache(fmt::format("{} differs from what was stored, at byte {}", file.path, *wrong));
      offset += piece.size();
    }
  };
  if (!file.header.empty()) read_up_to(file.header.size());
  read_up_to(file.size());
  const Instant ended = Clock::now();
  return {.whole = ended - began, .device = ended - opened};
}

void CacheFiles::remove_unfinished() {
  for (const std::string& path : unfinished_) {
    storage_.remove(path);
    if (calls_.renames) storage_.remove(path + std::string(kTemporaryEnding));
  }
  unfinished_.clear();
}

}  // namespace feedbench::kvcache
