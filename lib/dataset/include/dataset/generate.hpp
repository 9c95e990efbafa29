#pragma once

#include <functional>

#include "cluster/cluster.hpp"
#include "dataset/manifest.hpp"

namespace feedbench {

/// What datagen would do in a folder.
struct Claim {
  Manifest manifest;
  uint64_t new_files = 0;  ///< Estimated from the listing, as are the bytes.
  double new_bytes = 0;
  FileNumbers damaged;

  void serialize(auto& archive) { archive(manifest, new_files, new_bytes, damaged); }
};

/// Decides whether `spec` may be written to the folder, as a new dataset or by resuming, extending or
/// replacing one of ours. Changes nothing. Throws a usage error when something would be lost.
Claim claim_folder(Storage& storage, const std::string& data_folder, const DatasetSpec& spec, bool replace);

struct Generated {
  uint64_t files_written = 0;
  uint64_t bytes_written = 0;
  uint64_t files_kept = 0;
  uint64_t bytes_kept = 0;
  void serialize(auto& archive) { archive(files_written, bytes_written, files_kept, bytes_kept); }
};

/// Carries out a claim on every rank, each taking the files whose index falls to it, and publishes the
/// manifest once all data is durable. The totals and `progress`, a share of 1, are for rank 0.
Generated generate(Cluster& cluster, Storage& storage, const std::string& data_folder, const Claim& claim,
                   const std::function<void(double)>& progress);

/// Deletes the files that the folder's manifest names, and the manifest. False when there is none.
bool remove_dataset(Cluster& cluster, Storage& storage, const std::string& data_folder);

}  // namespace feedbench
