#pragma once

#include <vector>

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

  void serialize(auto& archive) { archive(spec, id, bytes, complete, earlier, discard_earlier); }
};

/// The folder's record, complete or not. Nothing when feedbench has written no dataset there.
std::optional<Manifest> read_manifest(Storage& storage, const std::string& data_folder);
/// Publishes the record, and withdraws the one of the other state.
void write_manifest(Storage& storage, const std::string& data_folder, const Manifest& manifest);

}  // namespace feedbench
