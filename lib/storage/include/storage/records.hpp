#pragma once

// Reading and removing a record: a JSON object that `Storage::publish` has written, such as a manifest.
//
// On a mount without rename, a publication that is cut short leaves the record missing or incomplete, and a
// whole copy beside it (base/ownership.hpp). No proper start of a JSON object is valid JSON, which tells the
// two apart.

#include "storage/storage.hpp"

namespace feedbench {

/// The record's text, which is that of its copy if only the copy is whole. Nothing if it has never been
/// published. Throws as `read_small_file` does.
std::optional<std::string> read_published(Storage& storage, const std::string& path);

/// Removes a record and any copy of it. Throws `kDamaged` if storage still has either afterwards.
void remove_published(Storage& storage, const std::string& path);

}  // namespace feedbench
