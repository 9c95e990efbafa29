#pragma once

#include "bench/kind.hpp"

namespace feedbench {

/// The table entry for the kind `clean`, which removes the dataset, the checkpoints and the other files that
/// feedbench has written. Its job says what it has found, and removes that only with `JobOptions::replace`.
Kind clean_kind();

constexpr const char* kCleanKind = "clean";

// The command `clean` sets these keys, and no user does.

/// Which of the workload's folders are cleaned: a `CleanScope`, as a number.
constexpr const char* kCleanScopeKey = "clean.scope";
/// `describe_amount` of an earlier job that removed nothing. If this one finds another amount, it is refused.
constexpr const char* kCleanConfirmedKey = "clean.confirmed";
/// With `kCleanOwnFiles`, the name of the kind whose files are removed.
constexpr const char* kCleanKindKey = "clean.kind";

/// What is removed, and from where. The first two can be combined.
enum CleanScope : uint8_t {
  kCleanDataset = 1,      ///< The dataset in the data folder.
  kCleanCheckpoints = 2,  ///< The checkpoints in the checkpoint folder.
  kCleanWholeFolder = 4,  ///< Both, and every kind's own files, in the data folder.
  kCleanOwnFiles = 8,     ///< One kind's `Kind::own_files`, whose folder is given as the data folder.
};

/// The keys of the summary's figures for all that the job has found to remove.
constexpr const char* kCleanFilesFigure = "files";
constexpr const char* kCleanBytesFigure = "bytes";
/// The key of its figure for the leases of other jobs, living or dead, that a job without a lease has seen.
constexpr const char* kCleanLeasesFigure = "leases";

/// "12 files, 1.50 GiB (1610612736 bytes)".
std::string describe_amount(uint64_t files, uint64_t bytes);

}  // namespace feedbench
