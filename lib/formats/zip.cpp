// ZIP's records. Each begins with a signature of 4 bytes, and its integers are little-endian. The namespaces
// below give each record's fixed size, and the offsets of the fields that are read. The encoders list all
// fields.
//
// A size or an offset that does not fit in 32 bits is stored as 0xffffffff, with its value in the ZIP64 block
// of the record's extra field.

#include "zip.hpp"

#include "readers.hpp"

namespace feedbench {
namespace {

/// A member's local header. The member's name and an extra field follow it.
namespace local_header {
constexpr Bytes kSignature = "PK\3\4";
constexpr uint64_t kFlagsAt = 6;
constexpr uint64_t kMethodAt = 8;
constexpr uint64_t kCrcAt = 14;
constexpr uint64_t kStoredSizeAt = 18;
constexpr uint64_t kSizeAt = 22;
constexpr uint64_t kNameLengthAt = 26;
constexpr uint64_t kExtraLengthAt = 28;
constexpr uint64_t kFixedSize = 30;
}  // namespace local_header

/// A member's entry in the directory. The member's name, an extra field and a comment follow it.
namespace directory_entry {
constexpr Bytes kSignature = "PK\1\2";
constexpr uint64_t kMethodAt = 10;
constexpr uint64_t kCrcAt = 16;
constexpr uint64_t kStoredSizeAt = 20;
constexpr uint64_t kSizeAt = 24;
constexpr uint64_t kNameLengthAt = 28;
constexpr uint64_t kExtraLengthAt = 30;
constexpr uint64_t kCommentLengthAt = 32;
constexpr uint64_t kMemberOffsetAt = 42;
constexpr uint64_t kFixedSize = 46;
}  // namespace directory_entry

/// The last record of a file. Only a comment may follow it.
namespace end_record {
constexpr Bytes kSignature = "PK\5\6";
constexpr uint64_t kDirectorySizeAt = 12;
constexpr uint64_t kDirectoryOffsetAt = 16;
constexpr uint64_t kFixedSize = 22;
}  // namespace end_record

/// The end record's fields in 64 bits.
namespace zip64_end_record {
constexpr Bytes kSignature = "PK\6\6";
constexpr uint64_t kDirectorySizeAt = 40;
constexpr uint64_t kDirectoryOffsetAt = 48;
constexpr uint64_t kFixedSize = 56;
}  // namespace zip64_end_record

/// Stands between the two end records, and points to the first.
namespace zip64_locator {
constexpr Bytes kSignature = "PK\6\7";
constexpr uint64_t kFixedSize = 20;
}  // namespace zip64_locator

/// An extra field is a row of blocks: [tag: 2][length of the data: 2][data].
namespace extra_block {
constexpr uint64_t kLengthAt = 2;
constexpr uint64_t kDataAt = 4;
constexpr uint16_t kZip64Tag = 1;
}  // namespace extra_block

/// The numbers of the compression methods.
namespace method_number {
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflate = 8;
constexpr uint16_t kBzip2 = 12;
constexpr uint16_t kLzma = 14;
constexpr uint16_t kZstandard = 93;
}  // namespace method_number

/// Version 4.5 of the format, which brought ZIP64.
constexpr uint16_t kZipVersion = 45;
/// The flag of a member whose CRC and sizes come after its data, and not in its local header.
constexpr uint16_t kSizesFollowDataFlag = 8;
/// In a field of 32 bits: the value is in the ZIP64 block.
constexpr uint32_t kInZip64 = 0xffffffff;
/// Python's zipfile turns to ZIP64 at 2 GiB, and the same choice gives the same file sizes.
constexpr uint64_t kZip64Threshold = 2 * kGiB;

/// The fields that the local header and the directory entry share, from the version to the extra field's
/// length.
std::string shared_member_fields(const ZipEntry& entry, bool sizes_in_zip64, uint64_t extra_length) {
  constexpr uint16_t kFirstOfJanuary1980 = 0x21;  // The earliest MS-DOS date.
  std::string out;
  append<uint16_t>(out, kZipVersion);  // The version needed to extract it.
  append<uint16_t>(out, 0);            // Flags.
  append<uint16_t>(out, entry.is_deflated() ? method_number::kDeflate : method_number::kStored);
  append<uint16_t>(out, 0);  // The time of day.
  append<uint16_t>(out, kFirstOfJanuary1980);
  append<uint32_t>(out, entry.crc);
  append<uint32_t>(out, sizes_in_zip64 ? kInZip64 : entry.stored_size);
  append<uint32_t>(out, sizes_in_zip64 ? kInZip64 : entry.size);
  append<uint16_t>(out, entry.name.size());
  append<uint16_t>(out, extra_length);
  return out;
}

/// An extra field that holds these values in a ZIP64 block. Empty when there are none.
std::string zip64_extra_field(const std::vector<uint64_t>& values) {
  std::string out;
  if (values.empty()) return out;
  append<uint16_t>(out, extra_block::kZip64Tag);
  append<uint16_t>(out, values.size() * sizeof(uint64_t));
  for (const uint64_t value : values) append(out, value);
  return out;
}

std::string encode_directory_entry(const ZipEntry& entry) {
  constexpr uint16_t kMadeOnUnix = 0x300;
  constexpr uint32_t kOwnerMayReadAndWrite = 0600U << 16U;  // The upper half holds a Unix mode.
  const bool sizes_in_zip64 = std::max(entry.size, entry.stored_size) >= kZip64Threshold;
  const bool offset_in_zip64 = entry.offset >= kZip64Threshold;
  std::vector<uint64_t> zip64_values;
  if (sizes_in_zip64) zip64_values = {entry.size, entry.stored_size};
  if (offset_in_zip64) zip64_values.push_back(entry.offset);
  const std::string extra = zip64_extra_field(zip64_values);

  std::string out(directory_entry::kSignature);
  append<uint16_t>(out, kMadeOnUnix | kZipVersion);
  out += shared_member_fields(entry, sizes_in_zip64, extra.size());
  append<uint16_t>(out, 0);  // The length of the comment.
  append<uint16_t>(out, 0);  // The disk on which the member starts.
  append<uint16_t>(out, 0);  // Internal attributes.
  append<uint32_t>(out, kOwnerMayReadAndWrite);
  append<uint32_t>(out, offset_in_zip64 ? kInZip64 : entry.offset);
  return out + entry.name + extra;
}

/// Where a directory lies in its file, in bytes.
struct DirectoryPlace {
  uint64_t offset = 0;
  uint64_t size = 0;
};

/// The ZIP64 end record and its locator.
std::string encode_zip64_end(DirectoryPlace directory, uint64_t members) {
  std::string out(zip64_end_record::kSignature);
  const uint64_t bytes_after_this_field = zip64_end_record::kFixedSize - out.size() - sizeof(uint64_t);
  append<uint64_t>(out, bytes_after_this_field);
  append<uint16_t>(out, kZipVersion);  // The version that made it.
  append<uint16_t>(out, kZipVersion);  // The version needed to extract it.
  append<uint32_t>(out, 0);            // This disk.
  append<uint32_t>(out, 0);            // The disk on which the directory starts.
  append<uint64_t>(out, members);      // On this disk.
  append<uint64_t>(out, members);      // On all disks.
  append<uint64_t>(out, directory.size);
  append<uint64_t>(out, directory.offset);

  out += zip64_locator::kSignature;
  append<uint32_t>(out, 0);                                  // The disk of the ZIP64 end record.
  append<uint64_t>(out, directory.offset + directory.size);  // The offset of that record.
  append<uint32_t>(out, 1);                                  // The number of disks.
  return out;
}

std::string encode_end_record(DirectoryPlace directory, uint64_t members) {
  std::string out(end_record::kSignature);
  append<uint16_t>(out, 0);        // This disk.
  append<uint16_t>(out, 0);        // The disk on which the directory starts.
  append<uint16_t>(out, members);  // On this disk.
  append<uint16_t>(out, members);  // On all disks.
  append<uint32_t>(out, directory.size);
  append<uint32_t>(out, std::min<uint64_t>(directory.offset, kInZip64));
  append<uint16_t>(out, 0);  // The length of the comment.
  return out;
}

/// Replaces each of the entry's sizes and its offset that is `kInZip64` with its value from the extra field.
/// The ZIP64 block holds only those values, in the order of the list below.
void apply_zip64_extra_field(Bytes extra, ZipEntry& entry) {
  while (extra.size() >= extra_block::kDataAt) {
    const auto tag = load<uint16_t>(extra);
    Bytes data = extra.substr(extra_block::kDataAt, load<uint16_t>(extra, extra_block::kLengthAt));
    extra.remove_prefix(extra_block::kDataAt + data.size());
    if (tag != extra_block::kZip64Tag) continue;
    for (uint64_t* field : {&entry.size, &entry.stored_size, &entry.offset}) {
      if (*field != kInZip64 || data.size() < sizeof(uint64_t)) continue;
      *field = load<uint64_t>(data);
      data.remove_prefix(sizeof(uint64_t));
    }
  }
}

Error unsound_directory(const std::string& path) { return damaged(path, "its ZIP directory is not sound"); }

/// Nothing for any number that Python's zipfile does not write, which is taken for damage.
std::optional<ZipMethod> zip_method_of(uint16_t number) {
  switch (number) {
    case method_number::kStored:
      return ZipMethod::kStored;
    case method_number::kDeflate:
      return ZipMethod::kDeflate;
    case method_number::kBzip2:
    case method_number::kLzma:
    case method_number::kZstandard:
      return ZipMethod::kOther;
    default:
      return std::nullopt;
  }
}

/// Parses the entry at the start of `rest`, and removes it from `rest`.
ZipEntry take_directory_entry(Bytes& rest, const std::string& path) {
  using namespace directory_entry;
  if (rest.size() < kFixedSize || !rest.starts_with(kSignature)) throw unsound_directory(path);
  const uint64_t name_length = load<uint16_t>(rest, kNameLengthAt);
  const uint64_t extra_length = load<uint16_t>(rest, kExtraLengthAt);
  const uint64_t comment_length = load<uint16_t>(rest, kCommentLengthAt);
  const uint64_t entry_length = kFixedSize + name_length + extra_length + comment_length;
  const std::optional<ZipMethod> method = zip_method_of(load<uint16_t>(rest, kMethodAt));
  if (entry_length > rest.size() || !method) throw unsound_directory(path);

  ZipEntry entry{.name = std::string(rest.substr(kFixedSize, name_length)),
                 .method = *method,
                 .crc = load<uint32_t>(rest, kCrcAt),
                 .stored_size = load<uint32_t>(rest, kStoredSizeAt),
                 .size = load<uint32_t>(rest, kSizeAt),
                 .offset = load<uint32_t>(rest, kMemberOffsetAt)};
  apply_zip64_extra_field(rest.substr(kFixedSize + name_length, extra_length), entry);
  rest.remove_prefix(entry_length);
  return entry;
}

/// The end records in the tail of a file.
struct EndRecords {
  uint64_t start = 0;  ///< The offset of the first of them in the tail, which is where the directory ends.
  DirectoryPlace directory;
};

EndRecords parse_end_records(Bytes tail, const std::string& path) {
  // A comment may follow the end record, so the record is searched for.
  const bool has_room = tail.size() >= end_record::kFixedSize;
  const size_t end =
      has_room ? tail.rfind(end_record::kSignature, tail.size() - end_record::kFixedSize) : Bytes::npos;
  if (end == Bytes::npos)
    throw damaged(path, "it is cut short, or is no ZIP file: there is no directory at its end");

  constexpr uint64_t kZip64RecordsSize = zip64_end_record::kFixedSize + zip64_locator::kFixedSize;
  const bool has_zip64 = end >= kZip64RecordsSize &&
                         tail.substr(end - zip64_locator::kFixedSize).starts_with(zip64_locator::kSignature);
  if (!has_zip64) {
    return {.start = end,
            .directory = {.offset = load<uint32_t>(tail, end + end_record::kDirectoryOffsetAt),
                          .size = load<uint32_t>(tail, end + end_record::kDirectorySizeAt)}};
  }
  const uint64_t start = end - kZip64RecordsSize;
  return {.start = start,
          .directory = {.offset = load<uint64_t>(tail, start + zip64_end_record::kDirectoryOffsetAt),
                        .size = load<uint64_t>(tail, start + zip64_end_record::kDirectorySizeAt)}};
}

}  // namespace

std::string zip_local_header(const ZipEntry& entry) {
  // NumPy puts the sizes of a local header in a ZIP64 block, however small they are.
  const std::string extra = zip64_extra_field({entry.size, entry.stored_size});
  const std::string fields = shared_member_fields(entry, /*sizes_in_zip64=*/true, extra.size());
  return std::string(local_header::kSignature) + fields + entry.name + extra;
}

std::string zip_directory(std::span<const ZipEntry> entries, uint64_t offset) {
  std::string out;
  for (const ZipEntry& entry : entries) out += encode_directory_entry(entry);
  const DirectoryPlace directory{.offset = offset, .size = out.size()};
  if (offset >= kZip64Threshold) out += encode_zip64_end(directory, entries.size());
  return out + encode_end_record(directory, entries.size());
}

ZipDirectory parse_zip_directory(Bytes tail, uint64_t tail_offset, const std::string& path) {
  const EndRecords end = parse_end_records(tail, path);
  const uint64_t directory_end = tail_offset + end.start;
  ZipDirectory directory{.offset = end.directory.offset};
  if (directory.offset >= directory_end) throw unsound_directory(path);
  if (directory.offset < tail_offset) {
    // The caller will read from that offset, so the size must confirm it first.
    if (end.directory.size != directory_end - directory.offset) throw unsound_directory(path);
    return directory;
  }

  Bytes rest = tail.substr(directory.offset - tail_offset, directory_end - directory.offset);
  while (!rest.empty()) {
    ZipEntry entry = take_directory_entry(rest, path);
    const bool lies_before_directory =
        entry.offset < directory.offset && entry.stored_size <= directory.offset - entry.offset;
    if (!lies_before_directory) throw unsound_directory(path);
    directory.entries.push_back(std::move(entry));
  }
  return directory;
}

std::optional<ZipLocalHeader> parse_zip_local_header(Bytes bytes) {
  using namespace local_header;
  if (bytes.size() < kFixedSize || !bytes.starts_with(kSignature)) return std::nullopt;
  const uint64_t extra_start = kFixedSize + load<uint16_t>(bytes, kNameLengthAt);
  const uint64_t extra_length = load<uint16_t>(bytes, kExtraLengthAt);
  ZipEntry sizes{.stored_size = load<uint32_t>(bytes, kStoredSizeAt), .size = load<uint32_t>(bytes, kSizeAt)};
  apply_zip64_extra_field(without_first(bytes, extra_start).substr(0, extra_length), sizes);
  return ZipLocalHeader{.length = extra_start + extra_length,
                        .deflated = load<uint16_t>(bytes, kMethodAt) == method_number::kDeflate,
                        .stored_size = sizes.stored_size,
                        .sizes_follow_data = (load<uint16_t>(bytes, kFlagsAt) & kSizesFollowDataFlag) != 0};
}

uint64_t check_zip_local_header(Bytes bytes, const ZipEntry& entry, const std::string& path) {
  using namespace local_header;
  if (const auto header = parse_zip_local_header(bytes)) {
    const Bytes name = bytes.substr(kFixedSize, load<uint16_t>(bytes, kNameLengthAt));
    const bool crc_agrees = header->sizes_follow_data || load<uint32_t>(bytes, kCrcAt) == entry.crc;
    if (name == entry.name && crc_agrees) return header->length;
  }
  throw damaged(path, "the header of " + entry.name + " does not match the ZIP directory");
}

}  // namespace feedbench
