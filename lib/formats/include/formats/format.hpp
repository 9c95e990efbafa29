#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "storage/storage.hpp"

namespace feedbench {

/// What one generated file holds: `samples` arrays of `rows` × `columns` bytes, cut from one payload stream.
struct FileContent {
  uint64_t rows = 0;
  uint64_t columns = 0;
  uint64_t samples = 0;
  uint64_t nominal_side = 0;
  bool compressed = false;
  std::string payload_name;
};

/// Which samples of a file to read, and how.
struct ReadRequest {
  std::string path;  ///< For messages.
  uint64_t samples_in_file = 0;
  uint64_t first = 0;
  uint64_t count = 0;
  uint64_t transfer_size = 0;
  bool checksums = true;
};

/// Reads samples without keeping them. Damage is an Error that names the file and the fault.
class SampleReader {
 public:
  virtual ~SampleReader() = default;
  /// Makes about one read, and returns how many of the requested samples are complete by now.
  virtual uint64_t advance() = 0;
};

/// One file format. It never knows where its bytes live.
struct Format {
  std::string_view name;
  /// The bytes of a file, on demand and at any offset. One thread uses the result at a time.
  FileImage (*encode)(const FileContent& content);
  /// The input must outlive the reader.
  std::unique_ptr<SampleReader> (*read)(Input& input, const ReadRequest& request);
};

const Format& find_format(std::string_view name);

}  // namespace feedbench
