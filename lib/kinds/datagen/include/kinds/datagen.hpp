#pragma once

#include "base/files.hpp"
#include "bench/context.hpp"
#include "bench/kind.hpp"
#include "dataset/generate.hpp"

namespace feedbench {

/// The table entry for the kind `datagen`, which writes a dataset, or resumes, repairs or extends one.
Kind datagen_kind();

/// The writing of one dataset, for the kind `datagen` and for a job that generates before it trains. Each
/// rank has its own object, which only the rank's main thread uses.
class Generation {
 public:
  /// The dataset must outlive this object.
  explicit Generation(const Dataset& dataset) : dataset_(dataset) {}

  /// Throws a usage error when the dataset cannot be generated on a back end with these traits. It touches no
  /// storage.
  void plan(const BackendTraits& traits) const;
  /// Collective. Decides what to do in the data folder. Throws on all ranks when another job holds the
  /// folder, when something there would be lost, or when the dataset would not fit. Unless the job only
  /// checks, it holds the folder against other jobs until `run` has ended.
  void check(RankContext& context);
  /// Collective. Writes the files and then the manifest, and posts the phases. Call it once, after `check`.
  /// A failure while files are written is thrown on all ranks, and leaves a dataset that can be resumed.
  void run(RankContext& context);

 private:
  /// Rank 0's part of `check`.
  GenerationPlan check_folder(RankContext& context);
  /// Collective. Marks the dataset as incomplete, and deals with the files of an earlier one.
  void prepare_folder(RankContext& context);
  /// Collective. Writes the files, checks their sizes and publishes the manifest.
  void write_dataset(RankContext& context);

  const Dataset& dataset_;
  Descriptor folder_lock_;  ///< On rank 0, for a mounted folder: the open folder, with a lock on it.
  GenerationPlan plan_;     ///< From `check`.
  bool has_room_ = true;    ///< On rank 0: whether the file system reports room for the dataset.
};

}  // namespace feedbench
