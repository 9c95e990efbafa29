#pragma once

// Each checkpoint has a record, FOLDER/.feedbench/NAME.json. It says that feedbench wrote the checkpoint,
// with which bytes, and whether the save finished. Only files that a record names are ever removed.

#include <optional>

#include "checkpoint/layout.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// The name under which `kMetadataFile` is written, before it is renamed.
constexpr const char* kMetadataDraft = ".metadata.tmp";

/// Whether a checkpoint of that layout may have a file of this name.
bool is_checkpoint_file(std::string_view name, CheckpointSettings::Layout layout);

/// The contents of one checkpoint's record.
struct CheckpointRecord {
  bool complete = false;  ///< False from the start of a save until its end, and once removal has begun.
  std::string seed;       ///< Of the run that saved it. The files' bytes follow from the seed.
  CheckpointFiles files;  ///< Of all ranks.
  /// The checkpoint's folder was there before the first save, and so is never removed.
  bool in_users_folder = false;
  Reduction reduction;  ///< Of the files' bytes.
  CheckpointSettings::Layout layout = CheckpointSettings::Layout::kDeepSpeed;
  uint64_t ranks = 0;          ///< That saved it. It is stored only for PyTorch's layout.
  bool saved_by_time = false;  ///< Any later run that saves by time may then replace it.

  void serialize(auto& archive) {
    archive(complete, seed, files, in_users_folder, reduction, layout, ranks, saved_by_time);
  }
};

/// The folder that holds the records of a checkpoint folder.
std::string records_folder(const std::string& checkpoint_folder);
/// The path of the record of the checkpoint with that name.
std::string record_path(const std::string& checkpoint_folder, const std::string& name);

/// In a folder that may not be listed, the search for records ends after this many steps in a row have none.
constexpr uint64_t kLongestProbedGap = 100;

/// The names of the checkpoints that have a record, complete or not, in the order of their epochs and steps.
/// In a folder that may not be listed, only those of the first epoch are found.
Strings list_recorded_checkpoints(Storage& storage, const std::string& checkpoint_folder);

/// Returns nothing when there is no file at `path`. Throws `kDamaged` for a file that is no valid record, and
/// `kUnsupported` for a record of another format version.
std::optional<CheckpointRecord> read_record(Storage& storage, const std::string& path);

/// Whether an existing file in the folder of the checkpoint `name` is the one that its save wrote. A name in
/// the record is no proof of that: the record outlasts `rm -r FOLDER/*`, and other programs use the same
/// names.
bool is_saved_file(Storage& storage, const std::string& checkpoint_folder, const std::string& name,
                   const CheckpointRecord& record, const std::string& file);

/// Publishes the record in place of any earlier one, and reads it back. Throws `kDamaged` when storage has
/// not kept it.
void write_record(Storage& storage, const std::string& path, const CheckpointRecord& record);

}  // namespace feedbench
