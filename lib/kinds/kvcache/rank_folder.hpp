#pragma once

#include "bench/context.hpp"
#include "stored_cache.hpp"

namespace feedbench::kvcache {

/// The folder in which a rank has its cache during a job. All methods but the const ones are collective.
class RankFolder {
 public:
  /// The context must outlive this object.
  explicit RankFolder(RankContext& context);

  [[nodiscard]] MeteredStorage& storage() const { return storage_; }
  [[nodiscard]] const StoredCache& cache() const { return cache_; }

  /// Reserves the job's folder, and throws unless every rank can write, list and remove files there.
  void check();
  /// Throws as `check_space` does, unless there is room for so much on each rank. `how_to_lower` is
  /// the first advice in the error.
  void check_room(double bytes, uint64_t files, std::string_view how_to_lower);
  /// This rank's share of the free space, in bytes. Nothing where the storage has no known limit.
  std::optional<uint64_t> share_of_free_space();

  /// Runs `work`, which is collective and may write the cache's files. Afterwards, even after a failure, it
  /// removes them unless they are to be kept.
  void with_cache(const std::function<void()>& work);
  /// Within `with_cache`: removes the files so far.
  void empty();

 private:
  /// How many ranks have their caches on the same file system as this one.
  uint64_t ranks_sharing();
  void end_cache();

  RankContext& context_;
  MeteredStorage& storage_;
  std::string cache_dir_;
  bool keeps_files_;
  StoredCache cache_;
};

}  // namespace feedbench::kvcache
