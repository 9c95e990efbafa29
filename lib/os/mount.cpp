// Finds the mount that holds a path, in the kernel's mount table.

#include <fmt/format.h>
#include <libmount.h>
#include <sys/sysmacros.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "base/files.hpp"
#include "mount_table.hpp"
#include "os/facts.hpp"
#include "proc.hpp"

namespace feedbench {
namespace {

constexpr const char* kMountInfoFile = "/proc/self/mountinfo";

using MountTable = std::unique_ptr<libmnt_table, void (*)(libmnt_table*)>;

/// libmount's parser replaces the source "/dev/root" with its guess of the real device, for which it may
/// probe block devices, and no option turns that off. So the parser is shown another spelling of the name.
constexpr std::string_view kRootDevice = "/dev/root";
constexpr std::string_view kDisguisedRootDevice = "/dev//root";

/// Parses the text of a mountinfo file. Lines that are malformed are left out.
MountTable parse_mount_table(std::string text) {
  const std::string root_field = fmt::format(" {} ", kRootDevice);
  for (size_t at = text.find(root_field); at != std::string::npos; at = text.find(root_field, at))
    text.replace(at + 1, kRootDevice.size(), kDisguisedRootDevice);
  MountTable table(mnt_new_table(), mnt_unref_table);
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(fmemopen(text.data(), text.size(), "r"), std::fclose);
  if (table && stream) mnt_table_parse_stream(table.get(), stream.get(), kMountInfoFile);
  return table;
}

/// A field of an entry as the kernel gave it. libmount has a null pointer for a field that is missing.
std::string mount_field(const char* field) {
  if (field == nullptr) return "";
  return std::string(field == kDisguisedRootDevice ? kRootDevice : field);
}

/// The options of the mount point and then those of the file system. mnt_fs_get_options would merge the two
/// lists, and so hide which of them is read-only.
std::string mount_options(libmnt_fs* entry) {
  const std::string options =
      mount_field(mnt_fs_get_vfs_options(entry)) + "," + mount_field(mnt_fs_get_fs_options(entry));
  // Results store the options as one word, with the kernel's octal escapes for blanks and backslashes.
  const std::unique_ptr<char, void (*)(void*)> escaped(mnt_mangle(options.c_str()), std::free);
  return mount_field(escaped.get());
}

Mount to_mount(libmnt_fs* entry) {
  const dev_t device = mnt_fs_get_devno(entry);
  return {.point = mount_field(mnt_fs_get_target(entry)),
          .type = mount_field(mnt_fs_get_fstype(entry)),
          .source = mount_field(mnt_fs_get_source(entry)),
          .options = mount_options(entry),
          .device = fmt::format("{}:{}", major(device), minor(device))};
}

std::optional<uint64_t> read_ahead_kib_of(const std::string& device) {
  const auto own_setting = number_in(fmt::format("/sys/class/bdi/{}/read_ahead_kb", device));
  if (own_setting) return own_setting;
  // A partition has the setting of its whole disk.
  return number_in(fmt::format("/sys/dev/block/{}/../bdi/read_ahead_kb", device));
}

}  // namespace

bool Mount::is_local() const {
  return has({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "ramfs", "overlay"}, type);
}

Mount find_in_mount_table(std::string mountinfo, const std::string& real_path) {
  const MountTable table = parse_mount_table(std::move(mountinfo));
  const std::unique_ptr<libmnt_iter, void (*)(libmnt_iter*)> cursor(mnt_new_iter(MNT_ITER_FORWARD),
                                                                    mnt_free_iter);
  if (!table || !cursor) return {};

  // mnt_table_find_mountpoint is not used, since it calls stat on the path, which hangs on a dead mount.
  const std::string folder = real_path + "/";
  Mount deepest;
  libmnt_fs* entry = nullptr;
  while (mnt_table_next_fs(table.get(), cursor.get(), &entry) == 0) {
    const std::string point = mount_field(mnt_fs_get_target(entry));
    const bool holds_path = point == "/" || folder.starts_with(point + "/");
    // Of two mounts on one folder, the later hides the earlier.
    if (holds_path && point.size() >= deepest.point.size()) deepest = to_mount(entry);
  }
  return deepest;
}

std::vector<CgroupMount> cgroup_mounts(const std::string& controller) {
  const MountTable table = parse_mount_table(read_file(kMountInfoFile).value_or(""));
  const std::unique_ptr<libmnt_iter, void (*)(libmnt_iter*)> cursor(mnt_new_iter(MNT_ITER_FORWARD),
                                                                    mnt_free_iter);
  if (!table || !cursor) return {};
  std::vector<CgroupMount> mounts;
  libmnt_fs* entry = nullptr;
  while (mnt_table_next_fs(table.get(), cursor.get(), &entry) == 0) {
    const std::string type = mount_field(mnt_fs_get_fstype(entry));
    const bool has_controller =
        type == "cgroup" && has(split(mount_field(mnt_fs_get_fs_options(entry)), ","), controller);
    const bool is_wanted = controller.empty() ? type == "cgroup2" : has_controller;
    if (!is_wanted) continue;
    const std::string point = mount_field(mnt_fs_get_target(entry));
    // Of two mounts on one folder, the later hides the earlier.
    std::erase_if(mounts, [&](const CgroupMount& earlier) { return earlier.point == point; });
    mounts.push_back({.point = point, .root = mount_field(mnt_fs_get_root(entry))});
  }
  return mounts;
}

Mount mount_of(const std::string& path) {
  // An automounter mounts a folder only once something inside it is looked at.
  path_exists(path + "/.");
  std::error_code ignored;
  const std::string real_path = std::filesystem::canonical(nearest_existing(path), ignored);
  Mount mount = find_in_mount_table(read_file(kMountInfoFile).value_or(""), real_path);
  mount.read_ahead_kib = read_ahead_kib_of(mount.device);
  return mount;
}

}  // namespace feedbench
