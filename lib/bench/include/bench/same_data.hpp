#pragma once

// Checks that the mounts which dataset.data_folder lists (bench/listed_mounts.hpp) show one dataset. Every
// host looks at all of them, whichever its ranks use. With one folder, no function here adds a call on
// storage or on the cluster.

#include "bench/context.hpp"
#include "dataset/dataset.hpp"

namespace feedbench {

/// What lies behind mounts that show the same data.
enum class Copies : uint8_t {
  kOne,      ///< Nothing shows more than one copy.
  kUnknown,  ///< A local disk beside other storage, which may be an export of that disk or a copy.
  kSeveral,
};

/// Not collective. Calls `find`, which throws unless it finds the dataset in the folder that it is given. If
/// it fails on this rank's mount and succeeds on another, the error says that the two differ.
void find_through_own_mount(const Dataset& dataset, const std::function<void(const Dataset&)>& find);

/// Collective. Throws on all ranks unless, on each host, all mounts agree in their manifest and in a few of
/// the first `used` training `files`. A file that all of them lack is no difference.
Copies check_mounts_show_same_data(RankContext& context, const Dataset& dataset, const FileSet& files,
                                   uint64_t used);

/// Collective, for a job that is to write the dataset and has acquired the data folder's lease. Throws on all
/// ranks unless, on each host, all mounts show the lease's file. A job that only checks has no lease, so
/// there they must only agree in their manifest.
void check_mounts_are_one_folder(RankContext& context, const Dataset& dataset);

}  // namespace feedbench
