#pragma once

// The names and sizes of a checkpoint's files. checkpoint/settings.hpp explains the kinds of parallelism and
// the ZeRO stages, and docs/checkpoints.md has the formulas.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "checkpoint/settings.hpp"
#include "storage/backend.hpp"

namespace feedbench {

/// Sizes in bytes, by file name.
using CheckpointFiles = std::map<std::string, uint64_t>;

/// The sum of the files' sizes.
uint64_t total_bytes(const CheckpointFiles& files);

/// The name of the checkpoint that is saved after that step, which is also the name of its folder:
/// "global_epoch1_step20".
std::string checkpoint_name(uint64_t epoch, uint64_t step);

/// The file of PyTorch's layout that says where all lies. Rank 0 writes it once the other files are complete.
constexpr const char* kMetadataFile = ".metadata";

/// A part of a file.
struct ByteRange {
  uint64_t offset = 0;
  uint64_t length = 0;
};

/// What a load reads of one file on one rank.
struct FileReads {
  std::string file;
  uint64_t size = 0;              ///< Of the whole file.
  std::vector<ByteRange> ranges;  ///< In rising order.
  uint64_t shared_bytes = 0;      ///< The part of the ranges that a lower rank reads too.

  /// Appends a range, or lengthens the last one if the two touch.
  void add(ByteRange range);
};

class RankFiles;

/// Which rank writes which files of a checkpoint, as the training library of `CheckpointSettings::layout`
/// lays them out. It touches no storage and never changes, so any thread may use it.
class CheckpointLayout {
 public:
  /// Copies what it needs of the settings. Throws a usage error when the ranks do not fit the model's
  /// parallelism, or the checkpoint would have 2^64 bytes or more.
  CheckpointLayout(const CheckpointSettings& settings, uint64_t ranks);

  /// The files that one rank writes, which may be none. No file is empty, and no other rank has a file of the
  /// same name.
  [[nodiscard]] CheckpointFiles files_of(uint64_t rank) const;
  /// The files of all ranks. This takes memory for each file, which `bytes` and the descriptions do not.
  [[nodiscard]] CheckpointFiles all_files() const;
  /// What one rank reads to load a checkpoint that has the layout `saved`. That may differ from this one only
  /// in its number of ranks, and in that only under PyTorch's layout.
  [[nodiscard]] std::vector<FileReads> reads_of(uint64_t rank, const CheckpointLayout& saved) const;

  [[nodiscard]] uint64_t ranks() const { return ranks_; }
  /// The size of the whole checkpoint.
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  /// The most bytes that one rank writes.
  [[nodiscard]] uint64_t max_bytes_per_rank() const;
  /// What saves and loads ask of a rank's storage.
  [[nodiscard]] StorageLoad storage_load() const {
    return {.writers = 1, .one_file_at_a_time = true, .file_bytes = max_bytes_per_rank()};
  }
  /// The most bytes that one host writes, when each host in turn gets its share of the ranks, rounded up.
  [[nodiscard]] uint64_t max_bytes_per_host(uint64_t hosts) const;
  /// The size in words, such as "104.7 GiB (112425623552 bytes) in 16 files".
  [[nodiscard]] std::string describe() const;
  /// The lines for --dry-run and `datasize`: the bytes of a rank, of a host and of all that is stored at
  /// once.
  [[nodiscard]] std::string describe_plan(uint64_t hosts, const CheckpointCounts& counts) const;
  /// Throws a usage error when there would be nothing to save.
  void check_not_empty() const;

 private:
  /// The most bytes that one group writes, when the ranks are cut into consecutive groups of that size.
  [[nodiscard]] uint64_t max_bytes_per_group(uint64_t group_size) const;

  std::string folder_;
  uint64_t keep_last_;
  uint64_t ranks_;
  uint64_t ranks_per_copy_;
  uint64_t copies_;  ///< Of the model. In subset mode they are the full job's.
  std::shared_ptr<const RankFiles> files_;
  uint64_t bytes_ = 0;
  uint64_t file_count_ = 0;
};

}  // namespace feedbench
