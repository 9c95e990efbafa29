#pragma once

// A few files in one folder, such as a model's or an index's, and the record that accounts for them.

#include "base/json_fwd.hpp"
#include "bench/context.hpp"
#include "storage/removable.hpp"

namespace feedbench {

/// Reads the record at `path`, if there is one, and hands it to `take`. That returns what is wrong with it,
/// or nothing, and may throw for a member that it cannot get. Either becomes a `kDamaged` error that advises
/// `fix`. A `format_version` above `newest_format` throws `kUnsupported`. Returns whether there is a record.
bool read_versioned_record(Storage& storage, const std::string& path, uint64_t newest_format,
                           const std::string& fix, const std::function<std::string(const Json&)>& take);

/// The usage error for a folder in which datagen finds another `noun`, which has these KEY=VALUE `settings`.
Error holds_another(const std::string& folder, std::string_view noun, const Strings& settings);

/// What a record says that feedbench has written beside it.
struct RecordedFiles {
  std::string description;  ///< Such as "an incomplete model".
  Strings names;
  /// Whether the plain file with the name at that position, which exists, is the one that feedbench wrote.
  std::function<bool(size_t position)> is_own;
};

/// Reads a folder's record. Nothing if it has only a draft. Throws as `read_versioned_record` does.
using ReadRecordedFiles = std::optional<RecordedFiles> (*)(Storage& storage, const std::string& folder);

/// Collective. As `KindFiles::find`, for the record `record_name`. Rank 0 does all the work. It does not mark
/// the record as incomplete, which a full file system would refuse, so every job must look for each file.
std::unique_ptr<Removable> removable_files(RankContext& context, const std::string& key,
                                           const std::string& record_name, ReadRecordedFiles read);

}  // namespace feedbench
