#include "writing_plan.hpp"

#include "base/files.hpp"
#include "base/ownership.hpp"
#include "bench/recorded_files.hpp"
#include "bench/write_trial.hpp"
#include "dataset/dataset.hpp"
#include "index_record.hpp"

namespace feedbench::vector_search {
namespace {

Error strangers_file_error(const std::string& path) {
  return usage_error(
      path + " is not a file that feedbench wrote, and datagen would replace it",
      "choose another dataset.data_folder, or remove that file yourself, which feedbench never does");
}

class WritingPlanner {
 public:
  /// `storage` must outlive the planner.
  WritingPlanner(Storage& storage, std::string folder, WritingMode mode)
      : storage_(storage),
        folder_(std::move(folder)),
        non_files_(non_files_in(storage, folder_)),
        plan_{.mode = mode} {}

  /// Call it once.
  WritingPlan plan(const IndexShape& shape, bool replaces) {
    for (const std::string& path : files_of_record(join_path(folder_, kIndexRecordName)))
      refuse_non_file(path);
    const std::optional<IndexRecord> old = read_index_record(storage_, folder_);
    if (old && old->shape != shape && !replaces)
      throw holds_another(folder_, "index", old->shape.settings_unlike(shape));
    plan_.resumes = old && !old->complete && !replaces;

    const Segments segments = segments_of(shape);
    const uint64_t old_files = old ? old->shape.segments : 0;
    // The names depend only on the segments' numbers.
    for (uint64_t number = 0; number < std::max(old_files, shape.segments); ++number) {
      bool is_kept = false;
      if (old && number < old_files) {
        is_kept = plan_old_file(*old, number, replaces);
      } else {
        require_free_name(join_path(folder_, segments[number].name()));
      }
      if (!is_kept && number < shape.segments) plan_new_file(segments[number], number);
    }
    plan_.to_write = merged_ranges(plan_.to_write, segments);
    plan_.more_bytes = taken_bytes_ - std::min(taken_bytes_, freed_bytes_);
    return plan_;
  }

 private:
  void refuse_non_file(const std::string& path) const {
    if (non_files_.contains(path)) throw not_our_file(path);
  }

  void require_free_name(const std::string& path) const {
    refuse_non_file(path);
    if (storage_.size(path)) throw strangers_file_error(path);
  }

  void plan_new_file(const Segment& segment, uint64_t number) {
    plan_.to_write.push_back({.segment = number, .begin = 0, .end = segment.file_bytes()});
    taken_bytes_ += segment.file_bytes();
  }

  /// Plans to remove or to mend a file of the old index, if it is there. Returns whether it stays.
  bool plan_old_file(const IndexRecord& old, uint64_t number, bool replaces) {
    const Segment segment(old.shape, number);
    const std::string path = join_path(folder_, segment.name());
    refuse_non_file(path);
    const std::optional<uint64_t> size = storage_.size(path);
    if (!size) return false;
    if (!is_generated_file(storage_, path, segment, old)) throw strangers_file_error(path);

    const uint64_t full_size = segment.file_bytes();
    const std::span<const FileRange> noted = ranges_of_segment(old.to_write, number);
    // What an unfinished datagen has yet to write is a hole, and takes no space.
    const uint64_t used_bytes = old.complete ? *size : std::min(*size, full_size - bytes_in(noted));
    const bool is_sound = size == full_size && noted.empty();
    const bool has_head = *size >= std::min(kFileHeadBytes, full_size);
    const bool can_be_mended = plan_.mode == WritingMode::kInPlace && has_head && *size <= full_size;
    // A file of which nothing can be trusted may lack its head, and so is made anew.
    if (replaces || !(is_sound || can_be_mended) || bytes_in(noted) == full_size) {
      plan_.to_remove.push_back(segment.name());
      freed_bytes_ += used_bytes;
      return false;
    }
    plan_.to_write.insert(plan_.to_write.end(), noted.begin(), noted.end());
    if (*size < full_size) plan_.to_write.push_back({.segment = number, .begin = *size, .end = full_size});
    taken_bytes_ += full_size - used_bytes;
    return true;
  }

  Storage& storage_;
  std::string folder_;
  PathSet non_files_;
  WritingPlan plan_;
  uint64_t taken_bytes_ = 0;  ///< The space that the writes will take.
  uint64_t freed_bytes_ = 0;  ///< The space that the removals will free.
};

}  // namespace

WritingMode choose_writing_mode(RankContext& context) {
  if (!context.traits(kDataFolderKey).writes_in_place) return WritingMode::kWholeFiles;
  // These mounts may accept a write in place, but upload the whole object at each sync.
  const Strings over_object_stores{"fuse.rclone", "fuse.s3fs", "fuse.gcsfuse"};
  const bool writes_in_place =
      !has(over_object_stores, context.facts().mount.type) && can_write_in_place(context, kDataFolderKey);
  return writes_in_place ? WritingMode::kInPlace : WritingMode::kWholeFiles;
}

WritingPlan plan_writing(Storage& storage, const std::string& folder, const IndexShape& shape,
                         WritingMode mode, bool replaces) {
  return WritingPlanner(storage, folder, mode).plan(shape, replaces);
}

}  // namespace feedbench::vector_search
