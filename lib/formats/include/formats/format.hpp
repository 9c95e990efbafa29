#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "storage/storage.hpp"

namespace feedbench {

using Dims = std::vector<uint64_t>;

/// The choices within a format. Each format ignores those that are not its own.
struct Encoding {
  std::string compression = "none";
  uint64_t level = 0;
  Dims dims;  ///< A sample's shape in elements. Empty for rows × columns.
  std::string element_type = "uint8";
  uint64_t chunk_side = 0;
  Dims chunk_dims;
  Dims max_shape;
  uint64_t datasets = 1;
  bool raw_images = false;

  [[nodiscard]] bool compressed() const { return compression != "none"; }
  bool operator==(const Encoding&) const = default;
  void serialize(auto& archive) {
    archive(compression, level, dims, element_type, chunk_side, chunk_dims, max_shape, datasets, raw_images);
  }
};

/// What one generated file holds: `samples` arrays of `rows` × `columns` bytes, cut from one payload stream.
struct FileContent {
  uint64_t rows = 0;
  uint64_t columns = 0;
  uint64_t samples = 0;
  uint64_t nominal_side = 0;
  Encoding encoding;
  std::string payload_name;

  [[nodiscard]] uint64_t sample_bytes() const { return rows * columns; }
  [[nodiscard]] Dims dims() const { return encoding.dims.empty() ? Dims{rows, columns} : encoding.dims; }
};

/// Which samples of a file to read, and how.
struct ReadRequest {
  std::string path;
  uint64_t samples_in_file = 0;
  uint64_t first = 0;
  uint64_t count = 0;
  uint64_t transfer_size = 0;
  bool checksums = true;
  /// Above 0: a format that always costs its whole file reads it from start to end, in pieces of this size.
  uint64_t whole_piece = 0;
  bool known_real = false;     ///< An image that is known not to be of the raw kind.
  Storage* storage = nullptr;  ///< For the files that accompany this one.
};

/// Reads samples without keeping them. Damage is an Error that names the file and the fault.
class SampleReader {
 public:
  virtual ~SampleReader() = default;

  /// Makes about one read, and returns how many of the requested samples are complete by now.
  virtual uint64_t advance() = 0;
  /// After a first sample, and for a format with an `expansion`: the bytes of a sample once decoded.
  [[nodiscard]] virtual uint64_t sample_bytes() const { return 0; }
};

/// A file that stands beside a data file, under its name and a suffix.
struct Companion {
  std::string_view suffix;
  FileImage (*encode)(const FileContent& content);
};

/// One file format. It never knows where its bytes live.
struct Format {
  enum class Cost : uint8_t {
    kWholeFile,  ///< Any sample costs the whole file.
    kStream,     ///< Samples follow one another from the first byte.
    kRanges,     ///< The reader seeks to its samples.
  };

  std::string_view name;
  /// The bytes of a file, on demand and at any offset. One thread uses the result at a time.
  FileImage (*encode)(const FileContent& content);
  /// The input must outlive the reader.
  std::unique_ptr<SampleReader> (*read)(Input& input, const ReadRequest& request);
  Cost cost = Cost::kWholeFile;
  /// Null when a file is its samples and a fixed overhead. Otherwise about its size for each byte of them.
  double (*expansion)(const Encoding& encoding) = nullptr;
  std::vector<Companion> companions;
};

/// By name, or by a file's ending such as "csv.gz".
const Format& find_format(std::string_view name);

/// The version of the library that decides a file's exact bytes. Empty where feedbench alone does.
std::string encoder_version(std::string_view format, const Encoding& encoding);

/// Throws, as for any damage, when a file does not have the size that it was generated with.
void check_size(const std::string& path, uint64_t size, uint64_t generated);

/// How to open the file of a request.
Access access_for(const Format& format, const ReadRequest& request);

}  // namespace feedbench
