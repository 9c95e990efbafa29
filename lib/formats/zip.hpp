#pragma once

// The parts of ZIP that NumPy uses, ZIP64 included.

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace feedbench {

struct ZipEntry {
  std::string name;
  bool deflated = false;
  uint32_t crc = 0;
  uint64_t stored_size = 0;
  uint64_t size = 0;
  uint64_t offset = 0;        ///< Of its local header.
  bool other_method = false;  ///< It is compressed with bzip2, LZMA or Zstandard.
};

/// Its length depends on the name alone.
std::string zip_local_header(const ZipEntry& entry);
/// The directory and the end records, for a file in which they start at `offset`.
std::string zip_directory(const std::vector<ZipEntry>& entries, uint64_t offset);

/// The parsers throw an Error that names `path`. `tail` is the end of a file and starts at `tail_offset`;
/// when the directory begins before that, the result is empty and `directory_offset` says where.
std::vector<ZipEntry> parse_zip_directory(Bytes tail, uint64_t tail_offset, const std::string& path,
                                          uint64_t& directory_offset);
/// The length of the local header at the start of `bytes`, after checking it against the directory's entry.
uint64_t check_zip_local_header(Bytes bytes, const ZipEntry& entry, const std::string& path);

/// What a local header says by itself.
struct ZipLocalHeader {
  uint64_t length = 0;
  bool deflated = false;
  uint64_t stored_size = 0;
  bool sizes_follow_data = false;  ///< The file was written to a pipe, so `stored_size` means nothing.
};
std::optional<ZipLocalHeader> parse_zip_local_header(Bytes bytes);

}  // namespace feedbench
