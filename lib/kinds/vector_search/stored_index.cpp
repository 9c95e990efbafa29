#include "stored_index.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/recorded_files.hpp"
#include "bench/visibility.hpp"

namespace feedbench::vector_search {
namespace {

/// The first name in the folder that ends as DiskANN's files do, or nothing.
std::optional<std::string> find_diskann_file(Storage& storage, const std::string& folder) {
  std::optional<std::string> first;
  if (!storage.can_list(folder)) return first;
  storage.list(folder, [&](std::string_view name, bool /*is_folder*/) {
    if (name.ends_with("_disk.index") && (!first || name < *first)) first = name;
  });
  return first;
}

Error no_index_error(Storage& storage, const std::string& folder) {
  const std::string datagen = feedbench_command("datagen");
  if (const std::optional<std::string> name = find_diskann_file(storage, folder)) {
    return missing_data(
        fmt::format("{} has {} but no {}, and only an index that feedbench has generated can be searched",
                    folder, printable(*name), kIndexRecordName),
        fmt::format("write one of the same shape with {}, in another folder: set vector.points, "
                    "vector.dimension, vector.element_type and vector.degree",
                    datagen));
  }
  const bool is_absent = !is_url(folder) && !path_exists(folder);
  return missing_data(
      folder + (is_absent ? " does not exist" : " holds no index"),
      fmt::format("write an index there with {} and the same workload and overrides", datagen));
}

void check_segment_file(Storage& storage, const std::string& path, const Segment& segment) {
  const std::string fix = fmt::format("run {} and then {}, which writes just the bad ranges again",
                                      feedbench_command("verify"), feedbench_command("datagen"));
  const std::optional<uint64_t> size = storage.size(path);
  const std::string fault = fault_in_size(path, size, segment);
  if (!fault.empty()) throw failure(size ? ErrorCode::kDamaged : ErrorCode::kNotFound, fault, fix);
  const auto input = storage.open(path, Access::kRanges);
  if (!first_difference(read_range(*input, 0, kSectorBytes), 0, segment.image().fill)) return;
  throw failure(ErrorCode::kDamaged,
                path + " is damaged: its header, at offset 0, is not the one that datagen wrote", fix);
}

/// `check_stored_index`, as one rank sees the folder.
void check_index_in(Storage& storage, const std::string& folder, const IndexShape& shape) {
  const IndexRecord record = read_complete_index_record(storage, folder);
  if (record.shape != shape) {
    throw usage_error(
        fmt::format("{} holds another index: {}", folder, record.shape.describe()),
        fmt::format("add {} to search that one, or write this one with {}",
                    as_overrides(record.shape.settings_unlike(shape)), feedbench_command("datagen")));
  }
  const Segments segments = segments_of(shape);
  if (!record.to_write.empty()) {
    const FileRange& first = record.to_write.front();
    throw failure(
        ErrorCode::kDamaged,
        fmt::format("the index in {} is damaged: verify has found {}, beginning with {}", folder,
                    counted(segments_in(record.to_write).size(), "bad file"), segments[first.segment].name()),
        "repeat " + generating_command() + ", which writes just the bad ranges again");
  }
  for (const Segment& segment : segments)
    check_segment_file(storage, join_path(folder, segment.name()), segment);
}

std::optional<RecordedFiles> read_files_of_index(Storage& storage, const std::string& folder) {
  const std::optional<IndexRecord> record = read_index_record(storage, folder);
  if (!record) return std::nullopt;
  RecordedFiles files{.description = record->complete ? "a vector index" : "an incomplete vector index"};
  for (const Segment& segment : segments_of(record->shape)) files.names.push_back(segment.name());
  files.is_own = [&storage, folder, record = *record](size_t position) {
    const Segment segment(record.shape, position);
    return is_generated_file(storage, join_path(folder, segment.name()), segment, record);
  };
  return files;
}

}  // namespace

IndexRecord read_complete_index_record(Storage& storage, const std::string& folder) {
  const std::optional<IndexRecord> record = read_index_record(storage, folder);
  if (!record) throw no_index_error(storage, folder);
  if (record->complete) return *record;
  throw failure(ErrorCode::kDamaged,
                fmt::format("the index in {} is incomplete: datagen has not finished", folder),
                "wait for it, or repeat " + generating_command() + ", which goes on where it was stopped");
}

std::string fault_in_size(const std::string& path, std::optional<uint64_t> size, const Segment& segment) {
  const uint64_t expected = segment.file_bytes();
  if (!size) return path + " is missing";
  if (size == expected) return {};
  return fmt::format("{} is {}: it ends at offset {}, and not at {}", path,
                     *size < expected ? "cut short" : "too long", *size, expected);
}

void check_stored_index(RankContext& context, const IndexShape& shape) {
  Storage& storage = context.storage(kDataFolderKey);
  const std::string& folder = context.job().folder(kDataFolderKey).path;
  on_rank_zero(context.cluster(), [&] { check_index_in(storage, folder, shape); });

  // Another host's mount may still remember the folder as it was before datagen.
  bool is_checked = context.cluster().rank() == 0 || !context.placement().is_host_leader();
  await_files(context, kDataFolderKey, [&]() -> std::optional<std::string> {
    try {
      if (!is_checked) check_index_in(storage, folder, shape);
      is_checked = true;
      return std::nullopt;
    } catch (const Error&) {
      return join_path(folder, kIndexRecordName);
    }
  });
  collectively(context.cluster(), [&] {
    if (!is_checked) check_index_in(storage, folder, shape);
  });
}

std::unique_ptr<Removable> removable_index(RankContext& context, const std::string& key) {
  return removable_files(context, key, kIndexRecordName, read_files_of_index);
}

}  // namespace feedbench::vector_search
