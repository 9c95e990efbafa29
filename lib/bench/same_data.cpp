#include "bench/same_data.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/datasets.hpp"
#include "bench/listed_mounts.hpp"
#include "bench/visibility.hpp"
#include "cluster/values.hpp"
#include "dataset/manifest.hpp"
#include "dataset/mount_view.hpp"

namespace feedbench {
namespace {

Error different_data_error(const std::string& folder, const std::string& other, const std::string& detail) {
  return failure(
      fmt::format("{} and {} do not show the same data: {}", folder, other, detail),
      fmt::format("check that both are mounted, and list only mounts of one dataset in {}", kDataFolderKey));
}

/// Throws unless the two folders have the same `MountView::contents`.
void require_same_contents(const std::string& folder, const MountView& view, const std::string& other,
                           const MountView& other_view) {
  const auto [own, others] = std::ranges::mismatch(view.contents, other_view.contents);
  if (own == view.contents.end()) return;
  throw different_data_error(folder, other,
                             fmt::format("the first has {}, and the second has {}", *own, *others));
}

/// What the file systems say of two folders of training files with the same data.
Copies copies_behind(const MountedFolder& folder, const MountedFolder& other, Activities& activities) {
  if (folder.mount.is_local() != other.mount.is_local()) return Copies::kUnknown;
  // Two mounts of one network file system are two devices, so only local folders can be told apart.
  if (!folder.mount.is_local()) return Copies::kOne;
  const bool is_one = Activities::Watch(activities, other.path).during("looking at", [&] {
    std::error_code ignored;
    return std::filesystem::equivalent(folder.path, other.path, ignored);
  });
  return is_one ? Copies::kOne : Copies::kSeveral;
}

/// For a host's leader.
Copies compare_own_mounts(RankContext& context, const Dataset& dataset, const FileSet& files, uint64_t used) {
  Storage& storage = dataset_storage(context, dataset);
  const Strings paths = listed_folders(context.job());
  const auto files_on = [&](size_t index) {
    return MountedFolder{.path = dataset.through(paths[index]).in_own_folder(files, kTrain).folder,
                         .mount = context.facts().world.folders.at(index).mount};
  };
  const MountView first = view_mount(dataset.through(paths.front()), storage, files, used);
  Copies copies = Copies::kOne;
  for (size_t index = 1; index < paths.size(); ++index) {
    const MountView view = view_mount(dataset.through(paths[index]), storage, files, used);
    require_same_contents(paths.front(), first, paths[index], view);
    if (view.id != first.id) copies = Copies::kSeveral;
    copies = std::max(copies, copies_behind(files_on(0), files_on(index), context.activities()));
  }
  return copies;
}

/// Whether `find` succeeds for the dataset.
bool is_found(const Dataset& dataset, const std::function<void(const Dataset&)>& find) {
  try {
    find(dataset);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void find_through_own_mount(const Dataset& dataset, const std::function<void(const Dataset&)>& find) {
  try {
    find(dataset);
  } catch (const Error& error) {
    // These say nothing of the data.
    if (error.code == ErrorCode::kIo || error.code == ErrorCode::kDenied) throw;
    for (const std::string& other : dataset.folders) {
      if (other != dataset.folder && is_found(dataset.through(other), find))
        throw different_data_error(dataset.folder, other, "the second has the dataset, but " + error.cause);
    }
    throw;
  }
}

Copies check_mounts_show_same_data(RankContext& context, const Dataset& dataset, const FileSet& files,
                                   uint64_t used) {
  if (listed_folders(context.job()).size() < 2) return Copies::kOne;
  Cluster& cluster = context.cluster();
  Copies own = Copies::kOne;
  collectively(cluster, [&] {
    if (context.placement().is_host_leader()) own = compare_own_mounts(context, dataset, files, used);
  });
  if (cluster.any(own == Copies::kSeveral)) return Copies::kSeveral;
  return cluster.any(own == Copies::kUnknown) ? Copies::kUnknown : Copies::kOne;
}

void check_mounts_are_one_folder(RankContext& context, const Dataset& dataset) {
  const Strings paths = listed_folders(context.job());
  if (paths.size() < 2) return;
  if (context.options().checks_only) {
    check_mounts_show_same_data(context, dataset, {}, 0);
    return;
  }
  const std::string lease =
      decided_by_rank_zero(context.cluster(), [&] { return context.lease_name(kDataFolderKey); });
  const auto find_unseen_lease = [&](const std::string& mount) -> std::optional<std::string> {
    std::string file = join_path(mount, lease);
    if (dataset_storage(context, dataset).size(file)) return std::nullopt;
    return file;
  };
  await_on_each_mount(context, dataset, find_unseen_lease);
  collectively(context.cluster(), [&] {
    if (!context.placement().is_host_leader()) return;
    for (const std::string& path : paths) {
      if (!find_unseen_lease(path)) continue;
      throw failure(
          fmt::format("{} does not show a file that rank 0 has made in {}, so they are not one folder", path,
                      paths.front()),
          "check that both are mounted on every host; for separate copies, " +
              by_program("run datagen", "generate") + " in each folder by itself");
    }
  });
}

}  // namespace feedbench
