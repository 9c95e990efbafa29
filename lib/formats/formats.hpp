#pragma once

// What the formats share, and their entries for the table.

#include <functional>

#include "base/error.hpp"
#include "formats/format.hpp"

namespace feedbench {

Format tfrecord_format();
Format npz_format();
Format npy_format();
Format hdf5_format();
Format jpeg_format();
Format png_format();
Format csv_format();
Format indexed_binary_format(std::string name);
Format raw_format();

constexpr uint64_t kPieceSize = 256 * kKiB;

/// "PATH is damaged: FAULT".
Error damaged(const std::string& path, std::string_view fault);

/// Whether a manifest says that feedbench wrote the file. Anything unusual in such a file is damage.
inline bool is_generated(const ReadRequest& request) { return request.encoding != nullptr; }

/// "PATH is not supported: REASON", for a file that is sound as far as can be told. The fix is `way_out`, if
/// any, and reading the files as they are. For a generated file it is `damaged` instead.
Error unsupported(const ReadRequest& request, std::string_view reason, std::string_view way_out = {});

/// The file does not hold the number of samples that the workload says. `known_whole` is whether its own
/// structure shows that nothing is cut off. It is damage only if the file is generated, or may be cut short.
Error wrong_sample_count(const ReadRequest& request, uint64_t found, bool known_whole);

/// Both continue from `crc`, which is 0 at the start.
uint32_t crc32c(uint32_t crc, Bytes bytes);
uint32_t crc32(uint32_t crc, Bytes bytes);

/// Copies as much of `bytes`, from `offset` on, as fits, and returns how much that was.
inline uint64_t copy_from(Bytes bytes, uint64_t offset, Buffer out) {
  return bytes.copy(out.data(), out.size(), offset);
}

/// Fills the start of a buffer from an offset, and returns how much it has filled.
using PartFiller = std::function<uint64_t(uint64_t offset, Buffer out)>;
FileImage image_in_parts(uint64_t size, PartFiller fill_part);
FileImage image_of(std::string bytes);

/// The base of the formats that read their file once, from start to end.
class WholeFileReader : public SampleReader {
 public:
  WholeFileReader(Input& input, ReadRequest request);
  uint64_t advance() final;

 protected:
  /// Gets every piece in turn. `offset` is its place in the file.
  virtual void consume(Bytes bytes, uint64_t offset) = 0;
  virtual void finish() = 0;

  Input& input_;  ///< Only `finish` may read from it.
  ReadRequest request_;
  uint64_t size_;

 private:
  uint64_t position_ = 0;
};

template <class Reader>
std::unique_ptr<SampleReader> make_reader(Input& input, const ReadRequest& request) {
  return std::make_unique<Reader>(input, request);
}

/// Keeps the first `limit` bytes of a stream.
inline void keep_start(std::string& start, Bytes next, size_t limit) {
  start += next.substr(0, limit - start.size());
}

}  // namespace feedbench
