#pragma once

#include <functional>

#include "cluster/cluster.hpp"
#include "dataset/dataset.hpp"
#include "dataset/manifest.hpp"

namespace feedbench {

/// What datagen would do in a folder.
struct Claim {
  Manifest manifest;
  uint64_t new_files = 0;  ///< Estimated from the listing, as are the bytes.
  double new_bytes = 0;
  FileNumbers damaged;
  bool resumes = false;  ///< An earlier datagen was cut short, and may have left files that are not durable.

  void serialize(auto& archive) { archive(manifest, new_files, new_bytes, damaged, resumes); }
};

/// Decides whether the dataset may be written to its folder, as a new dataset or by resuming, extending or
/// replacing one of ours. Changes nothing. Throws a usage error when something would be lost.
Claim claim_folder(Storage& storage, const Dataset& dataset, bool replace);

struct Generated {
  uint64_t files_written = 0;
  uint64_t bytes_written = 0;
  uint64_t files_kept = 0;
  uint64_t bytes_kept = 0;

  void add(const Generated& other);
  [[nodiscard]] uint64_t bytes() const { return bytes_written + bytes_kept; }
  void serialize(auto& archive) { archive(files_written, bytes_written, files_kept, bytes_kept); }
};

// A claim is carried out by these four in turn. All are collective.

/// Marks the dataset as incomplete, and renames or removes the files of an earlier one.
void begin_generation(Cluster& cluster, Storage& storage, const Dataset& dataset, Claim& claim);
/// Writes the files that are missing or damaged, each rank those whose index falls to it, and makes them
/// durable. Returns this rank's part. `progress`, a share of 1, is for rank 0.
Generated generate_files(Cluster& cluster, Storage& storage, const Dataset& dataset, const Claim& claim,
                         const std::function<void(double)>& progress);
/// Asks storage for the size of every file, and gives rank 0 their sum. Where a rank's files do not have the
/// `own_bytes` that it has written and kept, it throws for the first that is wrong.
uint64_t measure_stored(Cluster& cluster, Storage& storage, const Dataset& dataset, uint64_t own_bytes);
/// Publishes the manifest, which says that the dataset is complete.
void finish_generation(Cluster& cluster, Storage& storage, const Dataset& dataset, const Claim& claim,
                       const Generated& totals);

/// Collective. Deletes the files that the folder's manifest names, and the manifest. False when there is
/// none.
bool remove_dataset(Cluster& cluster, Storage& storage, const Dataset& dataset);

}  // namespace feedbench
