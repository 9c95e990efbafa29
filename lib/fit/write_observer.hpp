#pragma once

#include "file_names.hpp"
#include "observation.hpp"

namespace feedbench::fit {

/// Notes the written files that may be parts of checkpoints.
class WriteObserver {
 public:
  explicit WriteObserver(Observation& seen) : files_(seen.written_files) {}

  /// For a write, a sync or a close of a file that is no system's. `now` has the present part and progress.
  void add(const Event& event, OpenFile& file, const WrittenFile& now) {
    constexpr uint64_t kSmallestCheckpoint = 64 * kKiB;
    if (file.bytes_written < kSmallestCheckpoint) return;
    if (!file.is_placed) {
      file.is_placed = true;
      const bool is_log =
          file.has(trace::kOpenAppends) || file.has(trace::kOpenInherited) || is_log_file(file.path);
      if (is_log || files_.size() == kMostWrittenFiles) return;
      file.visit = files_.size();
      files_.push_back(now);
      files_.back().name = hash_of(file.path);
      files_.back().time.start = file.opened_at;
      places_[files_.back().name] = file.visit;
    }
    if (file.visit == SIZE_MAX || file.group != SIZE_MAX) return;
    WrittenFile& written = files_[file.visit];
    written.bytes = static_cast<double>(file.bytes_written);
    written.time.end = std::max(event.end(), written.time.start);
    written.is_synced = file.is_synced;
    written.steps_after = now.steps_before;
    written.dataset_bytes_after = now.dataset_bytes_before;
  }

  /// For a rename, a removal, or the sync of a file that was opened again for it.
  void add_by_name(EventKind kind, std::string_view paths) {
    const std::string_view path = paths.substr(0, paths.find('\0'));
    const auto place = places_.find(hash_of(path));
    if (place == places_.end()) return;
    const size_t index = place->second;
    if (kind == EventKind::kSync) files_[index].is_synced = true;
    if (kind == EventKind::kRemove) files_[index].is_removed = true;
    if (kind != EventKind::kRename || path.size() == paths.size()) return;
    places_.erase(place);
    files_[index].name = hash_of(paths.substr(path.size() + 1));
    places_[files_[index].name] = index;
  }

 private:
  static constexpr size_t kMostWrittenFiles = 50'000;

  std::vector<WrittenFile>& files_;
  std::map<uint64_t, size_t> places_;  ///< In `files_`, by name.
};

}  // namespace feedbench::fit
