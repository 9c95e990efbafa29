#pragma once

// The JSON files that feedbench keeps in a data folder: the manifest, and the record of damaged files.
// docs/datasets.md describes their formats. Only one rank at a time may change them. Besides the errors that
// are named here, each function passes on those of the storage.

#include <set>
#include <vector>

#include "dataset/spec.hpp"

namespace feedbench {

/// The record of a generated dataset.
struct Manifest {
  DatasetSpec spec;
  std::string id;         ///< Random, so the same spec generated twice gets two different ids.
  uint64_t bytes = 0;     ///< Of all data files and their companions. It is set when generation finishes.
  bool complete = false;  ///< False while the files are being written or deleted. It decides the file's name.
  /// While incomplete: earlier datasets in this folder whose files have yet to be renamed or removed.
  std::vector<DatasetSpec> earlier;
  /// Whether the files of `earlier` are to be removed, and not renamed into this dataset.
  bool discard_earlier = false;
  /// While incomplete: a foreign file may have one of the names of `spec`, since the folder could not be
  /// listed, or since a removal has found such files. Only its bytes then show that a file is feedbench's.
  bool names_unproven = false;

  /// The libraries that decided the files' exact bytes: empty if none did, "several" if versions were mixed.
  std::string encoder;
  /// Folders such as "train/0" that were there before a dataset needed them, and so are never removed.
  std::set<std::string> users_folders;

  void serialize(auto& archive) {
    archive(spec, id, bytes, complete, earlier, discard_earlier, names_unproven, encoder, users_folders);
  }
};

/// A manifest's state is in its name, so that a dataset becomes complete by one atomic publication.
std::string manifest_path(const std::string& data_folder, bool complete);
/// The path of the record of damaged files.
std::string damage_path(const std::string& data_folder);

/// Reads the folder's manifest. If both an incomplete and a complete one are there, the incomplete one
/// counts. Returns nothing when there is neither. Throws `kDamaged` for a manifest that cannot be parsed, and
/// `kUnsupported` for another format version.
std::optional<Manifest> read_manifest(Storage& storage, const std::string& data_folder);
/// Whether this rank sees the incomplete manifest with that id, which another has just published. Another
/// server of an object store may take a moment to show it, so this looks for 3 s. Mounts that cache names
/// need longer, which is the caller's to wait for.
bool sees_incomplete_manifest(Storage& storage, const std::string& data_folder, const std::string& id);
/// Throws an Error that says how to resume, unless the manifest is complete.
void require_complete(const Manifest& manifest, const std::string& data_folder);

/// Publishes the manifest durably under the name for its state, complete or incomplete, and then removes the
/// file of the other state. After a failure both files may exist. Throws `kDamaged` when storage acknowledges
/// either change and does not keep it.
void write_manifest(Storage& storage, const std::string& data_folder, const Manifest& manifest);

/// Some of a dataset's files, each by its split and its index in that split.
using FileIndices = std::set<std::pair<Split, uint64_t>>;

/// The files that `verify` has found damaged, for `datagen` to write again. Empty when there is no record, or
/// when the record is for a manifest with another `id`. Throws `kDamaged` for a record that cannot be parsed.
FileIndices read_damage(Storage& storage, const std::string& data_folder, const std::string& id);
/// Replaces the record of damaged files, for the manifest with that `id`. With no files, removes the record.
void write_damage(Storage& storage, const std::string& data_folder, const std::string& id,
                  const FileIndices& files);

/// Removes the record of damaged files and the manifest in both its states, as far as they exist.
void remove_records(Storage& storage, const std::string& data_folder);

}  // namespace feedbench
