#pragma once

// The part of a `CheckpointLayout` that differs between training libraries.

#include <memory>

#include "checkpoint/layout.hpp"

namespace feedbench {

/// Which files the ranks of one job write and read. It never changes, so any thread may use it.
class RankFiles {
 public:
  /// The sum of one rank's files.
  struct Totals {
    uint64_t bytes = 0;  ///< The keys' ranges keep this below 6 × 10^18.
    uint64_t files = 0;
  };

  virtual ~RankFiles() = default;

  /// As `CheckpointLayout::files_of`.
  [[nodiscard]] virtual CheckpointFiles files_of(uint64_t rank) const = 0;
  /// The same files, without making their names.
  [[nodiscard]] virtual Totals totals_of(uint64_t rank) const = 0;
  /// What a rank reads of a checkpoint that a job with `saved_copies` copies of the model has saved.
  [[nodiscard]] virtual std::vector<FileReads> reads_of(uint64_t rank, uint64_t saved_copies) const = 0;
};

/// DeepSpeed's files, for a job with that many copies of the model. Only such a job can read them.
std::unique_ptr<RankFiles> deepspeed_files(const CheckpointSettings& settings, uint64_t copies);
/// Those of PyTorch's distributed checkpoint. The model must be a transformer.
std::unique_ptr<RankFiles> pytorch_files(const ModelSettings& model, uint64_t copies);

}  // namespace feedbench
