#pragma once

#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cluster/cluster.hpp"
#include "dataset/dataset.hpp"
#include "storage/backend.hpp"

namespace feedbench {

/// What `verify` has found. A data file and its companions count as one file.
struct VerificationResult {
  uint64_t files = 0;       ///< In the dataset, whether sound, bad or unchecked.
  uint64_t bytes = 0;       ///< Of the data files that passed, and with `every_byte` their companions.
  uint64_t bad_files = 0;   ///< Files that are damaged or missing, or that the storage failed to read.
  bool every_byte = false;  ///< Whether all bytes were compared. Otherwise structure and checksums were.
  bool repairable = false;  ///< Whether all bad files are on record, so that datagen will write them again.
  /// Files that are not supported, or that this user may not read. They are not bad, and never on record.
  uint64_t unchecked_files = 0;
  Error first_unchecked;  ///< Why the first unchecked file could not be checked.
};

/// What `verify` asks of a rank's storage.
StorageLoad verification_load();

/// The training files that `verify` would check. Not collective. Throws when there is no dataset, or it is
/// incomplete.
FileSet training_files_to_verify(Storage& storage, const Dataset& dataset);

/// Tells the user how verification is going. `share_done` is the share of rank 0's files that is checked,
/// from 0 to 1. `lines` are new since the last call: one for each bad or unchecked file, and any notes.
using VerificationReport = std::function<void(double share_done, const Strings& lines)>;

/// Collective. Checks every file of the dataset, each on one rank, after evicting it from that host's cache.
/// Only rank 0's result has the counts of what was found, and only there is `report` called, on the calling
/// thread. `one_pass` makes it read files whose bytes are not known from start to end, as a loader with
/// `reads_in_one_pass` does.
///
/// A bad file is counted and not thrown. For a dataset with a manifest, the record of damaged files is
/// brought up to date if the folder can be written. All ranks throw when there is no dataset, or it is
/// incomplete.
VerificationResult verify(Cluster& cluster, Storage& storage, const Dataset& dataset, bool one_pass,
                          const VerificationReport& report);

}  // namespace feedbench
