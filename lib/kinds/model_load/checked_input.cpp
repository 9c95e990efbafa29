#include "checked_input.hpp"

#include <fmt/format.h>

#include "base/files.hpp"

namespace feedbench::model_load {

CheckedInput::CheckedInput(ModelSource& source, const StoredFile& file, Access access)
    : source_(source),
      path_(join_path(source.folder, file.name)),
      size_(file.size),
      input_(open_model_file(source.storage, path_, access)) {
  if (source.expected != nullptr) expected_ = source.expected->find(file.name)->image().fill;
  // For known ranges, an object store tells the size only with the first bytes.
  const bool is_size_known = access != Access::kKnownRanges || input_->size() > 0;
  if (is_size_known) check_size(path_, input_->size(), size_, source.fix);
}

void CheckedInput::read(uint64_t offset, uint64_t length, uint64_t piece_bytes) {
  if (!expected_) input_->ignore_bytes();
  input_->select(offset, length, piece_bytes);
  const uint64_t end = offset + length;
  while (offset < end) {
    const Piece piece = input_->next();
    check_size(path_, input_->size(), size_, source_.fix);
    compare(piece.bytes, offset);
    offset += piece.size();
    source_.progress.add(piece.size());
  }
}

std::string CheckedInput::read_and_keep(uint64_t offset, uint64_t length) {
  std::string bytes = read_range(*input_, offset, length);
  compare(bytes, offset);
  source_.progress.add(length);
  return bytes;
}

void CheckedInput::compare(Bytes bytes, uint64_t offset) {
  if (!expected_) return;
  const Instant start = Clock::now();
  const std::optional<uint64_t> wrong_byte = first_difference(bytes, offset, expected_);
  source_.comparing_ticks.fetch_add((Clock::now() - start).count(), std::memory_order_relaxed);
  if (!wrong_byte) return;
  throw failure(ErrorCode::kDamaged,
                fmt::format("{} is damaged: byte {} is not the one that datagen wrote", path_, *wrong_byte),
                source_.fix);
}

}  // namespace feedbench::model_load
