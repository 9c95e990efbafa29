#include "bench/mounts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/redactor.hpp"
#include "bench/listed_mounts.hpp"
#include "bench/registry.hpp"

namespace feedbench {
namespace {

/// The type of the "mount" under synthetic data.
constexpr const char* kNoStorage = "none";

/// Whether the kernel has mounted it. An object store, for one, has no device.
bool is_kernel_mount(const Mount& mount) { return !mount.device.empty(); }

/// Whether a value of --expect-mount is the storage's type, its source, one of its endpoints or its mount
/// point.
bool is_named_by(const Mount& mount, const std::string& expected) {
  // The type of a FUSE mount is "fuse.NAME".
  const std::string type = lower(mount.type);
  if (type == lower(expected) || type == "fuse." + lower(expected)) return true;

  if (!is_kernel_mount(mount)) {
    const Strings endpoints = split(mount.source);
    std::string without_slash = expected;
    if (without_slash.ends_with('/')) without_slash.pop_back();
    return has(endpoints, expected) || has(endpoints, without_slash);
  }

  if (expected == mount.source) return true;
  if (!expected.starts_with('/')) return false;
  std::error_code ignored;
  return std::filesystem::canonical(expected, ignored) == mount.point;
}

/// The path with its links resolved and a final slash, so that `starts_with` compares whole names.
std::string real_folder(const std::string& path) {
  std::error_code ignored;
  return (std::filesystem::weakly_canonical(path, ignored) / "").string();
}

/// Whether a value of --expect-mount is a path above the folder, at which nothing is mounted.
bool lacks_mount_at(const MountedFolder& folder, const std::string& expected) {
  if (!expected.starts_with('/') || !is_kernel_mount(folder.mount)) return false;
  const std::string expected_point = real_folder(expected);
  const bool folder_is_below = real_folder(folder.path).starts_with(expected_point);
  return folder_is_below && !real_folder(folder.mount.point).starts_with(expected_point);
}

/// The values of --expect-mount that a folder should meet and does not. Meeting one value is enough, except
/// that an expected mount point above the folder must be mounted in any case.
Strings unmet_by(const MountedFolder& folder, const Strings& expected) {
  for (const std::string& value : expected) {
    if (lacks_mount_at(folder, value)) return {value};
  }
  for (const std::string& value : expected) {
    if (is_named_by(folder.mount, value)) return {};
  }
  return expected;
}

/// `mount_of` for a path on which the call may hang.
Mount watched_mount_of(const std::string& path, Activities& activities) {
  Activities::Watch watch(activities, path);
  return watch.during("looking at", [&] { return mount_of(path); });
}

/// For a folder of a mounted back end. If the subfolder with the measured files lies on another mount, the
/// result names the subfolder.
MountedFolder find_kernel_mount(const Location& folder, Activities& activities) {
  const std::string files_folder = join_path(folder.path, folder.files_below);
  const Mount files_mount = watched_mount_of(files_folder, activities);
  const Mount folder_mount = watched_mount_of(folder.path, activities);
  const bool files_are_elsewhere = files_mount.point != folder_mount.point;
  return {.key = folder.key, .path = files_are_elsewhere ? files_folder : folder.path, .mount = files_mount};
}

}  // namespace

std::string describe_storage(const Mount& mount) {
  if (mount.type == kNoStorage) return "no storage";
  if (is_kernel_mount(mount))
    return fmt::format("{} from {}, mounted at {}", mount.type, mount.source, mount.point);
  if (mount.source.empty()) return mount.type + " storage";
  return mount.type + " at " + mount.source;
}

std::vector<MountedFolder> find_mounts(const Registry& registry, const Job& job, Activities& activities) {
  if (job.folders.empty()) {
    const std::string& typed_in = job.options.base_folder;
    return {{.path = typed_in, .mount = watched_mount_of(typed_in, activities)}};
  }

  std::vector<MountedFolder> found;
  for (const Location& folder : job.folders) {
    const Backend& backend = find_backend(registry.backends, folder.backend);
    // Only the first folder, which is the measured one, can be synthetic.
    const bool is_synthetic = job.synthetic && found.empty();
    if (backend.traits.mounted && !is_synthetic) {
      found.push_back(find_kernel_mount(folder, activities));
      continue;
    }
    Mount mount{.point = folder.path, .type = backend.traits.mounted ? kNoStorage : lower(backend.name)};
    if (!backend.traits.mounted && backend.endpoint) mount.source = backend.endpoint(job.values);
    found.push_back({.key = folder.key, .path = folder.path, .mount = mount});
  }
  return found;
}

void check_mounts(const std::vector<MountedFolder>& folders, const Strings& expected,
                  Activities& activities) {
  if (expected.empty()) return;
  for (const MountedFolder& folder : folders) {
    // With synthetic data, the checkpoints are what lies on storage.
    if (folder.mount.type == kNoStorage && folders.size() > 1) continue;
    Activities::Watch watch(activities, folder.path);
    Strings unmet = watch.during("looking at", [&] { return unmet_by(folder, expected); });
    if (unmet.empty()) continue;
    for (std::string& value : unmet) value = redacted(value);
    throw failure(ErrorCode::kNotFound,
                  fmt::format("{} is on {}, and --expect-mount asks for {}", folder.path,
                              describe_storage(folder.mount), listed(unmet, "or")),
                  fmt::format("correct --expect-mount if it is wrong; otherwise mount that storage on this "
                              "host or set its endpoint, and point {} at it",
                              folder.key.empty() ? "the command" : folder.key));
  }
}

void check_same_mounts(const std::vector<MountedFolder>& before, const std::vector<MountedFolder>& now) {
  for (size_t i = 0; i < std::min(before.size(), now.size()); ++i) {
    const std::string old_storage = describe_storage(before[i].mount);
    const std::string new_storage = describe_storage(now[i].mount);
    if (old_storage == new_storage) continue;
    throw failure(
        ErrorCode::kIo,
        fmt::format("the mount has changed during the job: {} was on {}, and is now on {}", before[i].path,
                    old_storage, new_storage),
        "mount it again and repeat the command; anything written meanwhile lies on the other file system");
  }
}

bool is_on_measured_mount(const std::string& path, const Joined& world) {
  const std::string device = mount_of(path).device;
  if (device.empty()) return false;
  for (size_t host = 0; host < world.hosts.size(); ++host) {
    if (world.hosts[host].facts.hostname != hostname()) continue;
    if (std::ranges::count(mounts_used_by(world, host), device, &Mount::device) > 0) return true;
  }
  return false;
}

Strings describe_mounts(const Joined& world) {
  Strings lines;
  for (const MountedFolder& folder : world.folders) {
    if (folder.mount.type == kNoStorage) {
      lines.emplace_back("Storage: none, since the data is synthetic");
    } else {
      lines.push_back(fmt::format("Storage: {} is on {}", folder.path, describe_storage(folder.mount)));
    }
  }
  return lines;
}

Strings warnings_of_unlike_mounts(const Joined& world) {
  Strings warnings;
  const HostRanks& first = world.hosts.at(0);
  for (size_t i = 0; i < world.folders.size(); ++i) {
    // Sources are not compared: hosts may reach one storage by different addresses or device names.
    const auto is_unlike = [&](const HostRanks& host) {
      const Mount& mount = host.mounts.at(i);
      return mount.type != first.mounts.at(i).type || mount.point != first.mounts.at(i).point;
    };
    const auto other = std::ranges::find_if(world.hosts, is_unlike);
    if (other == world.hosts.end()) continue;
    const auto unlike_hosts = std::ranges::count_if(world.hosts, is_unlike);
    warnings.push_back(
        fmt::format("{} has {} on {}, but {} has it on {}; in all it is unlike the first on {}. {}",
                    first.facts.hostname, world.folders[i].path, describe_storage(first.mounts[i]),
                    other->facts.hostname, describe_storage(other->mounts[i]), counted(unlike_hosts, "host"),
                    by_program("If a mount is missing, --expect-mount refuses the job",
                               "Check that no mount is missing")));
  }
  return warnings;
}

}  // namespace feedbench
