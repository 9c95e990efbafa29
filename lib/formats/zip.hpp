#pragma once

// The parts of ZIP that NumPy uses, ZIP64 included. A file is laid out as follows; zip.cpp has the fields.
//
//   for each member:  its local header, and its data
//   the directory:    one entry for each member
//   with ZIP64:       the ZIP64 end record, and its locator
//   the end record,   which says where the directory is
//
// libarchive cannot stand in for this code. It writes an archive from start to end, whereas a FileImage needs
// any offset, and it would choose the order and the size of the reads, which must be those of a real loader.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace feedbench {

/// How a member's data is compressed.
enum class ZipMethod : uint8_t {
  kStored,   ///< Not at all.
  kDeflate,  ///< As a bare deflate stream.
  kOther,    ///< With bzip2, LZMA or Zstandard, which feedbench does not read.
};

/// What the directory says about one member.
struct ZipEntry {
  std::string name;
  ZipMethod method = ZipMethod::kStored;
  uint32_t crc = 0;          ///< The CRC-32 of the data before compression.
  uint64_t stored_size = 0;  ///< Bytes of the data in the file.
  uint64_t size = 0;         ///< Bytes of the data before compression.
  uint64_t offset = 0;       ///< Where the member's local header starts in the file.

  /// Whether the method is `kDeflate`.
  [[nodiscard]] bool is_deflated() const { return method == ZipMethod::kDeflate; }
};

/// Encodes a member's local header. Its length depends on the member's name alone.
std::string zip_local_header(const ZipEntry& entry);
/// Encodes the directory and the end records, for a file in which they start at `offset`. Their length does
/// not depend on the members' CRCs.
std::string zip_directory(std::span<const ZipEntry> entries, uint64_t offset);

/// What the end of a file shows of its directory.
struct ZipDirectory {
  uint64_t offset = 0;            ///< Where the directory starts in the file.
  std::vector<ZipEntry> entries;  ///< Empty when it starts before the bytes that were given.
};

/// Parses the directory from `tail`, which is the file from `tail_offset` to its end. When the result has no
/// entries, call it again with a tail that starts at the result's `offset`. Throws `kDamaged`, naming `path`,
/// when the end record is missing or the directory is not sound.
ZipDirectory parse_zip_directory(Bytes tail, uint64_t tail_offset, const std::string& path);

/// What a local header says by itself.
struct ZipLocalHeader {
  uint64_t length = 0;             ///< Bytes of the header, after which the data starts.
  bool deflated = false;           ///< Whether the data is a deflate stream.
  uint64_t stored_size = 0;        ///< Bytes of the data in the file.
  bool sizes_follow_data = false;  ///< The file was written to a pipe, so `stored_size` means nothing.
};

/// Parses the local header at the start of `bytes`. Returns nothing when none starts there. The header's
/// `length` may reach beyond `bytes`.
std::optional<ZipLocalHeader> parse_zip_local_header(Bytes bytes);

/// Checks the local header at the start of `bytes` against the member's directory entry, and returns the
/// header's length in bytes. Throws `kDamaged`, naming `path`, when there is no header, or its name or CRC
/// differs.
uint64_t check_zip_local_header(Bytes bytes, const ZipEntry& entry, const std::string& path);

}  // namespace feedbench
