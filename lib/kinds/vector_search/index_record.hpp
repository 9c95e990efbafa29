#pragma once

// Which files in a folder belong to a generated index, and which of their bytes can be trusted.
//
// datagen publishes a record before it writes the index's first byte. A file is feedbench's only if the
// record's shape gives its name, and its bytes agree. docs/vector-index.md has the format.

#include "file_ranges.hpp"

namespace feedbench::vector_search {

/// The record's name in the index's folder.
constexpr const char* kIndexRecordName = "feedbench-index.json";

/// A file that is written in place is made with this many of its bytes, which are synced before it grows.
/// From then on, they show whose it is.
constexpr uint64_t kFileHeadBytes = 64 * kKiB;

/// What datagen has written in a folder, or is writing.
struct IndexRecord {
  std::string id;  ///< New each time that datagen begins to write.
  bool complete = false;
  IndexShape shape;
  /// The work of the next datagen. Until the index is complete, that is all which is not known to be durable.
  /// Afterwards it is the damage that verify has found.
  FileRanges to_write;

  /// The text of the record's file.
  [[nodiscard]] std::string text() const;
  void serialize(auto& archive) { archive(id, complete, shape, to_write); }
};

/// The folder's record, or nothing. Throws `kDamaged` for one that cannot be understood, and `kUnsupported`
/// for one of a newer format.
std::optional<IndexRecord> read_index_record(Storage& storage, const std::string& folder);
/// Publishes the record, and reads it back. The caller must have the folder's lease.
void publish_index_record(Storage& storage, const std::string& folder, const IndexRecord& record);

/// Whether datagen has written the plain file at `path`, which has the name of a segment of `record`. It
/// reads a little of the file, which must exist, and may be damaged or have any size.
bool is_generated_file(Storage& storage, const std::string& path, const Segment& segment,
                       const IndexRecord& record);

}  // namespace feedbench::vector_search
