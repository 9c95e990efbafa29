#pragma once

// Seeing on one host what another has just changed.
//
// A network file system remembers what a name was, or that it was missing: NFS for up to 60 s. Opening a
// folder makes NFS ask the server again about the folder's entries, which is called refreshing it here. On
// other mounts only waiting helps. Nothing here does anything on a local disk, or on storage that is not
// mounted.

#include "bench/context.hpp"
#include "dataset/dataset.hpp"
#include "dataset/manifest.hpp"

namespace feedbench {

/// Collective. On each host, refreshes the job's folders and those above them.
void refresh_job_folders(const RankContext& context);
/// Collective. On each host, refreshes the folder at `path`, which lies in the one that `key` names.
void refresh_subfolder(const RankContext& context, const std::string& key, const std::string& path);
/// Collective. Does that for the folders that hold a dataset's files.
void refresh_dataset_folders(const RankContext& context, const Dataset& dataset);

/// Gives the path of a file that this rank should see, and does not or not as it should be. Nothing if all is
/// there. It must make no collective call.
using FindUnseen = std::function<std::optional<std::string>()>;

/// Collective. In a job on several hosts or mounts, refreshes and waits until no rank misses a file below the
/// folder that `key` names, and tells the user of a wait. It returns after the stall timeout all the same,
/// and leaves the error to the code that needs the file.
void await_files(const RankContext& context, const std::string& key, const FindUnseen& find_unseen);
/// The same as `FindUnseen`, for one of the dataset's folders.
using FindUnseenOnMount = std::function<std::optional<std::string>(const std::string& mount)>;
/// Collective. Waits in that way until no host's leader misses a file on any mount of the dataset.
void await_on_each_mount(const RankContext& context, const Dataset& dataset,
                         const FindUnseenOnMount& find_unseen);
/// Collective. Waits in that way until each host sees the incomplete manifest that rank 0 has just published.
void await_new_manifest(RankContext& context, const Dataset& dataset, const Manifest& manifest);
/// Collective. If rank 0 sees a complete manifest, waits in that way until each host sees one too, and the
/// files that were written last among those that the job uses.
void await_dataset(RankContext& context, const Dataset& dataset, bool uses_evaluation_files);

}  // namespace feedbench
