#pragma once

#include <vector>

#include <set>

#include "dataset/spec.hpp"

namespace feedbench {

/// The record of a generated dataset. docs/datasets.md describes its two files.
struct Manifest {
  DatasetSpec spec;
  std::string id;  ///< Of this generation: the same spec generated twice gets two.
  uint64_t bytes = 0;
  bool complete = false;
  /// While incomplete: earlier datasets of ours whose files have yet to be renamed into this one, or removed.
  std::vector<DatasetSpec> earlier;
  bool discard_earlier = false;

  std::string encoder;  ///< The libraries that decided the files' exact bytes, if any did.
  /// Folders such as "train/0" that were there before a dataset needed them, and so are never removed.
  std::set<std::string> users_folders;

  void serialize(auto& archive) {
    archive(spec, id, bytes, complete, earlier, discard_earlier, encoder, users_folders);
  }
};

/// Files of a dataset by split and index.
using FileNumbers = std::set<std::pair<Split, uint64_t>>;

/// The files that `verify` has found damaged in the generation `id`, for `datagen` to write again.
FileNumbers read_damage(Storage& storage, const std::string& data_folder, const std::string& id);
/// With no files, withdraws that record.
void write_damage(Storage& storage, const std::string& data_folder, const std::string& id,
                  const FileNumbers& files);

/// Withdraws all of the folder's records.
void remove_records(Storage& storage, const std::string& data_folder);

/// The folder's record, complete or not. Nothing when feedbench has written no dataset there.
std::optional<Manifest> read_manifest(Storage& storage, const std::string& data_folder);
/// Throws unless the dataset was finished.
void require_complete(const Manifest& manifest, const std::string& data_folder);

/// Publishes the record, and withdraws the one of the other state.
void write_manifest(Storage& storage, const std::string& data_folder, const Manifest& manifest);

}  // namespace feedbench
