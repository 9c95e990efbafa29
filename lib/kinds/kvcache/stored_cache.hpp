#pragma once

// One rank's cache as it lies on storage:
//
//   CACHE_DIR/rank_R/.feedbench-kvcache-ID.json   the record, which comes first and goes last
//   CACHE_DIR/rank_R/...                          files and folders with the `FileNames` of that ID
//
// Anything else there is somebody else's. docs/kvcache.md describes the record.

#include "file_names.hpp"
#include "storage/removable.hpp"

namespace feedbench::kvcache {

/// What a cache's record says. It touches storage only through the methods that are given one.
struct StoredCache {
  std::string folder;  ///< CACHE_DIR/rank_R
  uint64_t id = 0;
  bool made_folder = false;  ///< Whether the folder was not there before.

  /// The paths of a cache's files and folders.
  struct Contents {
    Strings files;
    uint64_t bytes = 0;
    Strings folders;
  };

  [[nodiscard]] FileNames names() const { return FileNames(id); }
  [[nodiscard]] std::string record_path() const;
  /// Publishes the record, and makes the folder.
  void write_record(Storage& storage) const;
  /// Fills `made_folder`, which stays false if there is only a draft. Throws `kDamaged` for a record that
  /// makes no sense, and `kUnsupported` for one of a later version.
  void read_record(Storage& storage);

  /// Lists the files, but for those at or below `foreign`.
  [[nodiscard]] Contents list(Storage& storage, const PathSet& foreign = {}) const;
  /// Removes the record, and the folder if it was made for the cache and is then empty.
  void remove_record(Storage& storage) const;

  void serialize(auto& archive) { archive(folder, id, made_folder); }
};

/// The folder of a rank's cache.
std::string rank_folder(const std::string& cache_dir, uint64_t rank);
/// The caches that have a record, or a draft of one, in a rank's folder. The records are not read.
std::vector<StoredCache> caches_in(Storage& storage, const std::string& folder);
/// Removes the files, and then those of the folders that are empty, on several threads.
void remove_contents(Storage& storage, const StoredCache::Contents& contents);

/// How many threads `remove_contents` starts.
constexpr uint64_t kRemovalThreads = 8;

}  // namespace feedbench::kvcache
