#pragma once

#include <map>
#include <string>

#include "config/workload.hpp"

namespace feedbench {

/// Sizes in bytes, by file name.
using CheckpointFiles = std::map<std::string, uint64_t>;
uint64_t total_bytes(const CheckpointFiles& files);

/// Who writes which files of a checkpoint, as DeepSpeed lays them out. docs/checkpoints.md has the formulas.
class CheckpointLayout {
 public:
  /// Throws a usage error when the ranks do not fit the model's parallelism.
  CheckpointLayout(const Workload& workload, uint64_t ranks);

  [[nodiscard]] CheckpointFiles files_of(uint64_t rank) const;
  [[nodiscard]] CheckpointFiles all_files() const;
  /// The most that any `count` ranks in a row write, when the ranks are cut into such groups.
  [[nodiscard]] uint64_t most_bytes_of(uint64_t count) const;
  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] uint64_t attention_elements() const;
  [[nodiscard]] uint64_t layer_bytes(uint64_t layer) const;
  [[nodiscard]] uint64_t optimizer_bytes() const;
  /// The first layer of a pipeline stage, and the one after its last.
  [[nodiscard]] std::pair<uint64_t, uint64_t> layers_of(uint64_t stage) const;

  Workload::Model model_;
  bool every_rank_saves_model_;
  uint64_t ranks_;
  uint64_t model_parallel_;
  uint64_t data_parallel_;
};

}  // namespace feedbench
