#pragma once

#include <map>
#include <string>
#include <vector>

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
  /// Throws a usage error when the ranks do not fit the model's parallelism, or the checkpoint would have
  /// 2^64 bytes or more.
  CheckpointLayout(const CheckpointSettings& settings, uint64_t ranks);

  /// The files that one rank writes. None is empty, and no other rank has one of that name.
  [[nodiscard]] CheckpointFiles files_of(uint64_t rank) const;
  /// Those of every rank. It takes memory for each file, which `bytes` and the descriptions do not.
  [[nodiscard]] CheckpointFiles all_files() const;
  /// The size of the whole checkpoint.
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  /// The most that any `count` ranks in a row write, when the ranks are cut into such groups.
  [[nodiscard]] uint64_t most_bytes_of(uint64_t count) const;
  /// "104.7 GiB (112425623552 bytes) in 16 files"
  [[nodiscard]] std::string describe() const;
  /// The lines of a plan: the bytes of a rank, of a host and of all that is stored at once.
  [[nodiscard]] std::string describe_plan(uint64_t hosts, const CheckpointCounts& counts) const;
  /// Throws a usage error when there would be nothing to save.
  void check_not_empty() const;

 private:
  /// The layers of one pipeline stage, as one rank holds them.
  struct Stage {
    uint64_t bytes = 0;
    uint64_t files = 0;
  };
  /// The bytes that one rank writes of each part of the state.
  struct Share {
    uint64_t model_states = 0;
    uint64_t optimizer = 0;
    Stage layers;

    // The keys' ranges keep this below 6 × 10^18.
    [[nodiscard]] uint64_t bytes() const { return model_states + optimizer + layers.bytes; }
    [[nodiscard]] uint64_t files() const;
  };

  [[nodiscard]] Share share_of(uint64_t rank) const;
  [[nodiscard]] Stage measure_stage(uint64_t stage) const;
  [[nodiscard]] uint64_t stage_of(uint64_t rank) const { return rank / model_.tensor % model_.pipeline; }
  /// Whether every copy of the model has all weights, so that only the first saves them.
  [[nodiscard]] bool replicates_weights() const { return model_.zero_stage == 1 || model_.zero_stage == 2; }
  [[nodiscard]] bool has_file_for_each_layer() const { return replicates_weights() && model_.pipeline > 1; }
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
  uint64_t optimizer_bytes_;
  std::vector<Stage> stages_;
  uint64_t bytes_ = 0;
  uint64_t file_count_ = 0;
};

}  // namespace feedbench
