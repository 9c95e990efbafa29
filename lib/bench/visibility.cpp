#include "bench/visibility.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "bench/datasets.hpp"
#include "cluster/values.hpp"
#include "os/command_watch.hpp"

namespace feedbench {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenLooks(250);
/// A shorter wait is not worth a note.
constexpr double kSilentWaitSeconds = 1;
/// How many files of a split are looked for. A cached listing that lacks any file is likely to lack one of
/// the last, which datagen's ranks and threads write in no fixed order.
constexpr uint64_t kLastFilesAwaited = 64;

/// A folder that is missing, or may not be opened, is no failure.
void refresh_folder(const RankContext& context, const std::string& folder) {
  Activities::Watch(context.activities(), folder).during("looking at", [&] {
    const Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  });
}

/// From the root down, since a folder may itself be remembered as missing.
void refresh_down_to(const RankContext& context, const std::string& folder) {
  const std::string parent = parent_path(folder);
  if (parent != folder) refresh_down_to(context, parent);
  refresh_folder(context, folder);
}

bool may_remember_names(const RankContext& context, const std::string& path) {
  return !Activities::Watch(context.activities(), path)
              .during("looking at", [&] { return mount_of(path); })
              .is_local();
}

/// Whether this rank is the one that refreshes for its host, and has reason to below that folder.
bool refreshes_for_host(const RankContext& context, const std::string& key, const std::string& folder) {
  return context.placement().is_host_leader() && context.traits(key).mounted &&
         may_remember_names(context, folder);
}

/// Whether the job reaches the folder on several hosts, or through several mounts that the user has listed.
bool is_mounted_several_times(const RankContext& context, const std::string& key) {
  const bool is_listed = std::ranges::count(context.job().folders, key, &Location::key) > 1;
  return (context.placement().hosts > 1 || is_listed) && context.traits(key).mounted;
}

/// A file that this rank misses even after a refresh of its folder, and that may yet appear.
std::optional<std::string> find_awaited(const RankContext& context, const FindUnseen& find_unseen) {
  std::optional<std::string> unseen = find_unseen();
  if (!unseen || !may_remember_names(context, *unseen)) return std::nullopt;
  std::string refreshed;
  while (unseen && parent_path(*unseen) != refreshed) {
    refreshed = parent_path(*unseen);
    refresh_down_to(context, refreshed);
    unseen = find_unseen();
  }
  return unseen;
}

/// In seconds. A file that is really missing must be reported even where the user has set no stall timeout.
double longest_wait_for_file(const RankContext& context) {
  const double timeout = context.options().timeouts.stall;
  return timeout > 0 ? timeout : kUsualStallTimeout;
}

/// Collective. Names the first file that a rank is waiting for.
void explain_wait_for_file(const RankContext& context, const std::optional<std::string>& own) {
  const Topology& topology = context.topology();
  bool has_explained = false;
  gather_each(context.cluster(), own, [&](int rank, const std::optional<std::string>& path) {
    if (!path || has_explained) return;
    has_explained = true;
    context.events().say(
        fmt::format("note: {} does not see {} yet. Its mount may have cached an earlier answer. Waiting up "
                    "to {:g} s ({})",
                    topology.hostnames[topology.host_of[rank]], *path, longest_wait_for_file(context),
                    Timeouts::stall_setting()));
  });
}

/// A mount that remembers a file which has been replaced or removed may fail to read it.
std::optional<Manifest> manifest_if_readable(Storage& storage, const std::string& folder) {
  try {
    return read_manifest(storage, folder);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// `mount` is one of the dataset's folders, and `stored` what its manifest describes.
std::optional<std::string> find_unseen_last_file(Storage& storage, const Dataset& dataset,
                                                 const std::string& mount, const DatasetSpec& stored,
                                                 Split split) {
  const FileSet files = stored.file_set(*dataset.formats, mount, split);
  const uint64_t used = std::min(files.count, dataset.spec.files[split]);
  for (uint64_t index = used - std::min(used, kLastFilesAwaited); index < used; ++index) {
    if (!storage.size(files.path(index))) return files.path(index);
  }
  return std::nullopt;
}

void refresh_split_folders(const RankContext& context, const FileSet& files) {
  if (!refreshes_for_host(context, kDataFolderKey, files.folder)) return;
  refresh_folder(context, files.folder);
  if (!path_exists(files.folder)) return;
  for (uint64_t index = 0; index < std::min(files.subfolders, files.count); ++index)
    refresh_folder(context, files.folder_of(index));
}

}  // namespace

void refresh_job_folders(const RankContext& context) {
  collectively(context.cluster(), [&] {
    for (const Location& folder : context.job().folders) {
      const std::string deepest = join_path(folder.path, folder.files_below);
      if (refreshes_for_host(context, folder.key, deepest)) refresh_down_to(context, deepest);
    }
  });
}

void refresh_subfolder(const RankContext& context, const std::string& key, const std::string& path) {
  collectively(context.cluster(), [&] {
    if (refreshes_for_host(context, key, path)) refresh_folder(context, path);
  });
}

void refresh_dataset_folders(const RankContext& context, const Dataset& dataset) {
  collectively(context.cluster(), [&] {
    for (const std::string& mount : dataset.folders) {
      for (const Split split : kSplits)
        refresh_split_folders(context, dataset.through(mount).file_set(split));
    }
  });
}

void await_files(const RankContext& context, const std::string& key, const FindUnseen& find_unseen) {
  if (!is_mounted_several_times(context, key)) return;
  Cluster& cluster = context.cluster();
  const Instant began = Clock::now();
  bool has_explained = false;
  for (;;) {
    std::optional<std::string> awaited;
    collectively(cluster, [&] { awaited = find_awaited(context, find_unseen); });
    const bool any_rank_waits = cluster.any(awaited.has_value());
    if (!any_rank_waits) return;
    const double waited = decided_by_rank_zero(cluster, [&] { return to_seconds(Clock::now() - began); });
    if (waited > kSilentWaitSeconds && !has_explained) {
      explain_wait_for_file(context, awaited);
      has_explained = true;
    }
    if (waited > longest_wait_for_file(context)) return;
    sleep_until(Clock::now() + kPauseBetweenLooks);
  }
}

void await_on_each_mount(const RankContext& context, const Dataset& dataset,
                         const FindUnseenOnMount& find_unseen) {
  await_files(context, kDataFolderKey, [&]() -> std::optional<std::string> {
    if (!context.placement().is_host_leader()) return std::nullopt;
    for (const std::string& mount : dataset.folders) {
      std::optional<std::string> unseen = find_unseen(mount);
      if (unseen) return unseen;
    }
    return std::nullopt;
  });
}

void await_new_manifest(RankContext& context, const Dataset& dataset, const Manifest& manifest) {
  await_on_each_mount(context, dataset, [&](const std::string& mount) -> std::optional<std::string> {
    const auto seen = manifest_if_readable(dataset_storage(context, dataset), mount);
    if (seen && !seen->complete && seen->id == manifest.id) return std::nullopt;
    return manifest_path(mount, /*complete=*/false);
  });
}

void await_dataset(RankContext& context, const Dataset& dataset, bool uses_evaluation_files) {
  if (dataset.is_own_files() || !is_mounted_several_times(context, kDataFolderKey)) return;
  Storage& storage = dataset_storage(context, dataset);
  const std::optional<Manifest> manifest =
      decided_by_rank_zero(context.cluster(), [&] { return manifest_if_readable(storage, dataset.folder); });
  if (!manifest || !manifest->complete) return;
  const DatasetSpec& stored = manifest->spec;
  await_on_each_mount(context, dataset, [&](const std::string& mount) -> std::optional<std::string> {
    // The id may differ, since each host may have a copy of its own.
    const auto seen = manifest_if_readable(storage, mount);
    if (!seen || !seen->complete || seen->spec != stored) return manifest_path(mount, /*complete=*/true);
    std::optional<std::string> unseen = find_unseen_last_file(storage, dataset, mount, stored, kTrain);
    if (unseen || !uses_evaluation_files) return unseen;
    return find_unseen_last_file(storage, dataset, mount, stored, kValid);
  });
}

}  // namespace feedbench
