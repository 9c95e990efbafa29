#include "record.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/recorded_files.hpp"

namespace feedbench::model_load {
namespace {

/// It also stands for the way in which a shape gives the files' bytes.
constexpr uint64_t kRecordFormat = 1;
constexpr const char* kRecordFix =
    "restore it or, to start again, remove it and the model's files yourself and repeat datagen";

ModelRecord record_in(const Json& json) {
  ModelRecord record{.id = json.at("id").get<std::string>(),
                     .complete = json.at("complete").get<bool>(),
                     .damaged = json.at("damaged").get<Strings>()};
  const Json& settings = json.at("settings");
  for (const Dimension& dimension : kDimensions) {
    const Json& value = settings.at(dimension.key);
    record.shape.*dimension.member = value.is_number_unsigned() ? value.get<uint64_t>() : 0;
  }
  record.shape.number_type = settings.at(kNumberTypeKey).get<std::string>();
  return record;
}

/// No other program writes the same 16 bytes of noise by chance.
constexpr uint64_t kTellingBytes = 16;

/// Whether one of the first two stretches of noise is the file's own, so that one changed byte cannot
/// disown a file. `start` is the beginning of what is stored.
bool has_own_noise(Bytes start, const GeneratedFile& file, const FileImage& image) {
  const std::array offsets{file.head.size(), file.head.size() + kTellingBytes};
  return std::ranges::any_of(offsets, [&](uint64_t offset) {
    const bool is_there = offset + kTellingBytes <= std::min<uint64_t>(start.size(), file.size);
    return is_there && !first_difference(start.substr(offset, kTellingBytes), offset, image.fill);
  });
}

bool has_own_end(Input& input, const FileImage& image) {
  const uint64_t length = std::min(image.size, 4 * kKiB);
  const uint64_t offset = image.size - length;
  return !first_difference(read_range(input, offset, length), offset, image.fill);
}

/// Whether each byte is zero or the image's, in blocks that are spread evenly from the file's start to its
/// end. They cover all of a file of up to 1 MiB. The file must be no longer than the image.
bool has_only_zeros_or_own_bytes(Input& input, const FileImage& image) {
  constexpr uint64_t kIntervals = 16;
  const uint64_t length = std::min(input.size(), 64 * kKiB);
  const uint64_t last_offset = input.size() - length;
  const auto is_zero_or_own = [](char stored, char own) { return stored == '\0' || stored == own; };
  std::string own(length, '\0');
  for (uint64_t block = 0; block <= kIntervals; ++block) {
    const uint64_t offset = last_offset * block / kIntervals;
    image.fill(offset, own);
    if (!std::ranges::equal(read_range(input, offset, length), own, is_zero_or_own)) return false;
  }
  return true;
}

}  // namespace

std::string ModelRecord::text() const {
  Json settings{{kNumberTypeKey, shape.number_type}};
  for (const Dimension& dimension : kDimensions) settings[dimension.key] = shape.*dimension.member;
  return text_of({{"format_version", kRecordFormat},
                  {"id", id},
                  {"complete", complete},
                  {"settings", settings},
                  {"damaged", damaged}});
}

std::optional<ModelRecord> read_model_record(Storage& storage, const std::string& folder) {
  ModelRecord record;
  const auto take = [&](const Json& json) {
    record = record_in(json);
    return record.shape.fault();
  };
  if (!read_versioned_record(storage, join_path(folder, kRecordName), kRecordFormat, kRecordFix, take))
    return std::nullopt;
  return record;
}

void publish_model_record(Storage& storage, const std::string& folder, const ModelRecord& record) {
  publish_and_check(storage, join_path(folder, kRecordName), record.text());
}

FileState examine_file(Storage& storage, const std::string& folder, const GeneratedFile& file,
                       const ModelRecord& record) {
  const std::string path = join_path(folder, file.name);
  const std::optional<uint64_t> listed_size = storage.size(path);
  if (!listed_size) return FileState::kMissing;
  // Only a datagen that was stopped leaves an empty file.
  if (listed_size == 0) return record.complete ? FileState::kForeign : FileState::kFlawed;

  const auto input = storage.open(path, Access::kRanges);
  const uint64_t size = input->size();
  const FileImage image = file.image();
  const std::string start = read_range(*input, 0, std::min(size, file.head.size() + (2 * kTellingBytes)));
  const bool begins_as_generated = start.size() <= file.size && !first_difference(start, 0, image.fill);
  if (begins_as_generated && size == file.size && has_own_end(*input, image)) return FileState::kWhole;
  if (begins_as_generated || has_own_noise(start, file, image)) return FileState::kFlawed;
  // A crash can leave zeros in place of what was being written, but makes no file longer.
  const bool begins_with_zeros = start.find_first_not_of('\0') == std::string::npos;
  if (record.complete || !begins_with_zeros || size > file.size) return FileState::kForeign;
  return has_only_zeros_or_own_bytes(*input, image) ? FileState::kFlawed : FileState::kForeign;
}

}  // namespace feedbench::model_load
