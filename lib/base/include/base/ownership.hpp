#pragma once

// The only calls that delete, replace or move anything in a file system.
//
// A name is feedbench's when a record says so: a manifest, a checkpoint's record, or the word "feedbench" in
// the name itself. Callers answer for that. These functions answer for what stands at the name: feedbench
// makes only plain files and folders, so a link, a pipe, a device or a mount point is always somebody else's.
// Links among the folders above a name are followed. Every failure is an Error that names the path.

#include <string>

#include "base/error.hpp"
#include "base/files.hpp"

namespace feedbench {

/// Whether anything has that name, even a link that leads nowhere.
bool name_is_taken(const std::string& path);
/// The error for something at one of our files' names that is no plain file. It is a usage error but for a
/// folder.
Error not_our_file(const std::string& path);

/// Makes an empty file for writing, and its folders. A plain file of that name is unlinked and not emptied,
/// so its hard links keep their bytes. An invalid descriptor, with `errno` set, means that the system
/// refused.
Descriptor try_create_own_file(const std::string& path, int more_flags = 0);
/// The same, but it throws.
Descriptor create_own_file(const std::string& path, int more_flags = 0);
/// Makes `text` durable, then moves it under `path` in one step.
void publish_file(const std::string& path, Bytes text);

/// Renames a plain file, over any plain file at `to`, and makes the folders there. Throws `kUnsupported` when
/// the two lie on different file systems.
void move_own_file(const std::string& from, const std::string& to);
/// Gives anything, ours or not, a name that is free. Nothing is lost.
void move_to_free_name(const std::string& from, const std::string& to);
/// Moves what is about to be replaced, if anything has that name, to the first free PATH.1, PATH.2, …
void keep_earlier(const std::string& path);

/// A name that is missing is no failure.
void remove_own_file(const std::string& path);
/// Removes an empty folder. Anything else stays, without an error: a folder with entries, a link, a mount
/// point.
void remove_own_folder(const std::string& path);
/// Removes a temporary file, or folder with all that is in it, as far as it can. It follows no link, and
/// never throws.
void remove_own_tree(const std::string& path);

}  // namespace feedbench
