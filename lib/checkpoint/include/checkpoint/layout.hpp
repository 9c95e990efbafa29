#pragma once

#include <map>
#include <string>

#include "checkpoint/settings.hpp"

namespace feedbench {

/// Sizes in bytes, by file name.
using CheckpointFiles = std::map<std::string, uint64_t>;
uint64_t total_bytes(const CheckpointFiles& files);

/// The folder of one checkpoint.
std::string checkpoint_name(uint64_t epoch, uint64_t step);

/// Who writes which files of a checkpoint, as DeepSpeed lays them out. docs/checkpoints.md has the formulas.
class CheckpointLayout {
 public:
  /// Throws a usage error when the ranks do not fit the model's parallelism.
  CheckpointLayout(const CheckpointSettings& settings, uint64_t ranks);

  [[nodiscard]] CheckpointFiles files_of(uint64_t rank) const;
  [[nodiscard]] CheckpointFiles all_files() const;
  /// The most that any `count` ranks in a row write, when the ranks are cut into such groups.
  [[nodiscard]] uint64_t most_bytes_of(uint64_t count) const;
  [[nodiscard]] std::string describe() const;
  /// The lines of a plan: the bytes of a rank, of a host and of all that is stored at once.
  [[nodiscard]] std::string describe_plan(uint64_t hosts, const CheckpointCounts& counts) const;
  /// Throws a usage error when there would be nothing to save.
  void check_not_empty() const;

 private:
  [[nodiscard]] uint64_t attention_elements() const;
  [[nodiscard]] uint64_t layer_bytes(uint64_t layer) const;
  [[nodiscard]] uint64_t optimizer_bytes() const;
  /// The first layer of a pipeline stage, and the one after its last.
  [[nodiscard]] std::pair<uint64_t, uint64_t> layers_of(uint64_t stage) const;

  ModelSettings model_;
  std::string folder_;
  uint64_t keep_last_;
  bool every_rank_saves_model_;
  uint64_t ranks_;
  uint64_t model_parallel_;
  uint64_t data_parallel_;
};

}  // namespace feedbench
