#pragma once

// The only calls that delete, replace or move anything in a file system.
//
// A name belongs to feedbench when a record says so: a manifest, a checkpoint's record, or the word
// "feedbench" in the name itself. The caller must check that. These functions check what kind of thing has
// the name: feedbench makes only plain files and folders, so a link, a pipe, a device or a mount point is
// always somebody else's. Links among the folders above a name are followed. Every failure is thrown as an
// Error that names the path.

#include <string>

#include "base/error.hpp"
#include "base/files.hpp"

namespace feedbench {

/// Whether anything has that name, even a link that leads nowhere.
bool name_is_taken(const std::string& path);
/// The error for a path where feedbench would write or remove a file, and finds something that is no plain
/// file. Its code is `kOther` for a folder, and `kUsage` for anything else.
Error not_our_file(const std::string& path);

/// Makes an empty file for writing, and its folders. `more_flags` are added to those of open(2). A plain file
/// of that name is unlinked and not emptied, so its hard links keep their bytes. When `open` fails, it
/// returns an invalid descriptor with `errno` set. It throws when it cannot make the folders or free the
/// name.
Descriptor try_create_own_file(const std::string& path, int more_flags = 0);
/// Makes a file as `try_create_own_file` does, but throws when `open` fails.
Descriptor create_own_file(const std::string& path, int more_flags = 0);
/// Writes and syncs `text` as PATH.feedbench-draft, renames that to `path`, and syncs the folder. So a reader
/// sees the earlier file or the whole new one. After a failure up to the rename, the draft is removed and the
/// earlier file stays. Only one process at a time may publish a path.
///
/// On a file system without rename, it writes and syncs `text` first as `spare_copy_path(path)` and then as
/// `path`, and removes the copy. There a reader may find `path` missing or cut short, as may anyone after a
/// failure, but the copy is then whole.
void publish_file(const std::string& path, Bytes text);
/// PATH.feedbench-copy
std::string spare_copy_path(const std::string& path);
/// Whether a file can be renamed in a folder of feedbench's own. It tries that with an empty file.
bool can_rename_in(const std::string& own_folder);

/// Renames a plain file atomically, over any plain file at `to`, and makes the folders there. Throws
/// `kUnsupported` when the two lie on different file systems, or on one without rename.
void move_own_file(const std::string& from, const std::string& to);
/// Renames anything, feedbench's or not, and throws a usage error if the name `to` is taken. The check and
/// the rename are two steps, so another process must not make `to` meanwhile.
void move_to_free_name(const std::string& from, const std::string& to);
/// Frees the name `path` by moving whatever has it to the first free name of PATH.1, PATH.2, …
/// Returns that name, or nothing if `path` was free.
std::string keep_earlier(const std::string& path);

/// Removes a plain file. A missing name is no failure, and anything else at that name throws `not_our_file`.
void remove_own_file(const std::string& path);
/// Removes an empty folder. A missing name is no failure, and a folder with entries, a file, a link or a
/// mount point stays without an error, as does a folder that the file system does not permit to be removed.
void remove_own_folder(const std::string& path);
/// Removes a temporary file, or folder with all that is in it, as far as it can. It follows no link, and
/// reports no failure.
void remove_own_tree(const std::string& path);

}  // namespace feedbench
