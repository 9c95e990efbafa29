#pragma once

// Writing and deleting a generated dataset.
//
// Rank 0 calls `plan_generation`. All ranks then carry out that plan with `begin_generation`,
// `generate_files`, `measure_stored` and `finish_generation`, in this order, while the job holds the data
// folder against other jobs. The manifest says "incomplete" from the first of these steps until the last. So
// after a failure or a kill, `run` refuses the folder and the same datagen command resumes.
//
// A collective function here throws the same Error on every rank. The main thread calls it.

#include <functional>

#include "cluster/cluster.hpp"
#include "dataset/dataset.hpp"
#include "dataset/manifest.hpp"
#include "storage/backend.hpp"

namespace feedbench {

/// What datagen would do in a data folder.
struct GenerationPlan {
  Manifest manifest;       ///< The incomplete manifest that generation starts by writing.
  uint64_t new_files = 0;  ///< How many more files the folder will hold, estimated from its listing.
  double new_bytes = 0;    ///< How many more bytes the folder will hold, estimated likewise.
  FileIndices damaged;     ///< The files that `verify` found damaged, which are written again.
  bool resumes = false;  ///< An earlier datagen was cut short, and may have left files that are not durable.
  /// The folder may not be listed, so `begin_generation` has to look for foreign files by name.
  bool checks_names = false;
  /// The folder's manifest if it has `names_unproven`. `begin_generation` then checks the bytes of its files.
  std::optional<Manifest> unproven;

  void serialize(auto& archive) {
    archive(manifest, new_files, new_bytes, damaged, resumes, checks_names, unproven);
  }
};

/// Decides whether the dataset may be written to its folder: as a new dataset, or by resuming, repairing or
/// extending one that feedbench wrote. With `replace`, such a dataset is to be deleted instead. It lists the
/// folder and changes nothing. Throws a usage error when another dataset or a foreign file would be lost.
GenerationPlan plan_generation(Storage& storage, const Dataset& dataset, bool replace);

/// What generating the dataset asks of a rank's storage.
StorageLoad generation_load(const Dataset& dataset);

/// What one rank, or all ranks, have written or found already there. A data file and its companions count as
/// one file.
struct GenerationTotals {
  uint64_t files_written = 0;
  uint64_t bytes_written = 0;
  uint64_t files_kept = 0;
  uint64_t bytes_kept = 0;

  /// Adds the other's counts to these.
  void add(const GenerationTotals& other);
  /// The bytes that should now be on storage.
  [[nodiscard]] uint64_t bytes() const { return bytes_written + bytes_kept; }
  void serialize(auto& archive) { archive(files_written, bytes_written, files_kept, bytes_kept); }
};

/// Collective. Marks the dataset as incomplete, and throws unless every rank sees that mark. Then renames or
/// removes the files of earlier datasets, and empties `plan.manifest.earlier`. All ranks call `await_mark`,
/// which may be collective, before they look for the mark.
void begin_generation(Cluster& cluster, Storage& storage, const Dataset& dataset, GenerationPlan& plan,
                      const std::function<void()>& await_mark);
/// Collective. Writes the files that are missing, damaged or of the wrong size, and makes them and their
/// names durable. Each rank takes every Nth file. Returns this rank's totals. On rank 0 it calls `progress`
/// about twice a second, with the share of that rank's files that is done, from 0 to 1.
GenerationTotals generate_files(Cluster& cluster, Storage& storage, const Dataset& dataset,
                                const GenerationPlan& plan, const std::function<void(double)>& progress);
/// Collective. Asks storage for the size of every file. Returns the sum in bytes on rank 0, and 0 on the
/// others. `own_bytes` is what this rank has written and kept. If any rank's files add up to something else,
/// it throws `kDamaged` for a file whose size is wrong.
uint64_t measure_stored(Cluster& cluster, Storage& storage, const Dataset& dataset, uint64_t own_bytes);
/// Collective. Removes the record of damaged files, and publishes the manifest as complete. On rank 0,
/// `totals` must be those of all ranks; the other ranks' are not used.
void finish_generation(Cluster& cluster, Storage& storage, const Dataset& dataset, const GenerationPlan& plan,
                       const GenerationTotals& totals);

/// Collective. Deletes the files that the folder's manifest names, the empty folders that feedbench made, and
/// the manifest. Returns false, and does nothing, when there is no manifest. A link, folder or pipe at a
/// file's name makes it throw before it deletes anything. A later failure leaves the dataset incomplete.
bool remove_dataset(Cluster& cluster, Storage& storage, const Dataset& dataset);

}  // namespace feedbench
