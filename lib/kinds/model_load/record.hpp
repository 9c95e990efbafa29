#pragma once

// Which files in a folder belong to a generated model.
//
// datagen publishes a record before it writes the model's first file. But those files have the names of the
// real model's, which a user may download into the same folder. So a file is feedbench's only if the record
// names it and its bytes agree.

#include "generated_model.hpp"

namespace feedbench::model_load {

/// The record's name in the model's folder.
constexpr const char* kRecordName = "feedbench-model.json";

/// What datagen has written in a folder, or is writing.
struct ModelRecord {
  std::string id;  ///< New each time that datagen begins to write.
  bool complete = false;
  ModelShape shape;
  Strings damaged;  ///< The files in which verify has found wrong bytes, and which datagen must write again.

  /// The text of the record's file.
  [[nodiscard]] std::string text() const;
  void serialize(auto& archive) { archive(id, complete, shape, damaged); }
};

/// The folder's record, or nothing. Throws `kDamaged` for one that cannot be understood, and `kUnsupported`
/// for one of a newer format.
std::optional<ModelRecord> read_model_record(Storage& storage, const std::string& folder);
/// Publishes the record, and reads it back. The caller must have the folder's lease.
void publish_model_record(Storage& storage, const std::string& folder, const ModelRecord& record);

/// What lies under the name of a generated file.
enum class FileState : uint8_t {
  kMissing,
  kWhole,    ///< It has the size, the head and the last bytes of the generated file.
  kFlawed,   ///< datagen has written it, but it is cut short or changed.
  kForeign,  ///< Nothing shows that datagen has written it.
};

/// Reads a little of `file` in `folder`, whose record is `record`. The name must not be that of a folder.
FileState examine_file(Storage& storage, const std::string& folder, const GeneratedFile& file,
                       const ModelRecord& record);

}  // namespace feedbench::model_load
