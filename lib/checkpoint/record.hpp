#pragma once

// FOLDER/.feedbench/NAME.json says that feedbench wrote a checkpoint, with which bytes, and whether it is
// whole.

#include <optional>

#include "checkpoint/layout.hpp"
#include "storage/storage.hpp"

namespace feedbench {

struct Record {
  bool complete = false;
  std::string seed;
  CheckpointFiles files;
  bool in_users_folder = false;  ///< Its folder was there before the first save, and so is never removed.
  void serialize(auto& archive) { archive(complete, seed, files, in_users_folder); }
};

std::string records_folder(const std::string& checkpoint_folder);
std::string record_path(const std::string& checkpoint_folder, const std::string& name);
std::optional<Record> read_record(Storage& storage, const std::string& path);
void write_record(Storage& storage, const std::string& path, const Record& record);

}  // namespace feedbench
