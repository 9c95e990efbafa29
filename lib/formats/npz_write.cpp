// Encodes NPZ files. npz.hpp has their layout.

#include <array>
#include <utility>

#include "file_images.hpp"
#include "formats/crc.hpp"
#include "npy.hpp"
#include "npz.hpp"
#include "payload/payload.hpp"
#include "zip.hpp"

namespace feedbench {
namespace {

// The payload does not compress, so a deflated member is a row of deflate's stored blocks, as zlib would make
// it. A block is [is the last: 1][length: 2][the length's complement: 2][data]. All but the last are full, so
// any offset can be computed.
constexpr uint64_t kBlockHeaderSize = 5;
constexpr uint64_t kBlockDataSize = 65535;
constexpr uint64_t kBlockSize = kBlockHeaderSize + kBlockDataSize;

/// The NPY file of one array.
struct NpyFile {
  std::string header;
  uint64_t element_bytes = 0;  ///< Of all elements together.
  /// Gives the bytes `offset` after the first element, which in a stored member lie at `file_offset`.
  std::function<void(uint64_t offset, uint64_t file_offset, Buffer out)> fill_elements;
};

/// One array as a ZIP member: its local header, and then its NPY file.
class NpzMember {
 public:
  /// `offset` is where the member starts in the archive.
  NpzMember(std::string name, NpyFile npy, ZipMethod method, uint64_t offset) : npy_(std::move(npy)) {
    const uint64_t size = npy_.header.size() + npy_.element_bytes;
    const uint64_t blocks = method == ZipMethod::kDeflate ? divide_up(size, kBlockDataSize) : 0;
    entry_ = {.name = std::move(name),
              .method = method,
              .stored_size = size + (blocks * kBlockHeaderSize),
              .size = size,
              .offset = offset};
    local_header_size_ = zip_local_header(entry_).size();
  }

  /// The offset in the archive at which the member ends.
  [[nodiscard]] uint64_t end() const { return entry_.offset + local_header_size_ + entry_.stored_size; }
  /// The entry with a CRC that may not have been computed yet, which is enough for finding sizes.
  [[nodiscard]] const ZipEntry& entry_without_crc() const { return entry_; }

  /// The complete entry. The CRC stands before the data, so the first call takes a pass over the array.
  const ZipEntry& entry() {
    if (!has_crc_) {
      entry_.crc = compute_crc();
      has_crc_ = true;
    }
    return entry_;
  }

  /// A PartFiller, for an offset in the archive that lies within this member.
  uint64_t fill_part(uint64_t offset, Buffer out) {
    const uint64_t in_member = offset - entry_.offset;
    if (in_member < local_header_size_) {
      const std::string local_header = zip_local_header(entry());
      return copy_from(local_header, in_member, out);
    }
    const uint64_t in_data = in_member - local_header_size_;
    return entry_.is_deflated() ? fill_from_blocks(in_data, out) : fill_from_npy(in_data, out);
  }

 private:
  uint32_t compute_crc() {
    std::array<char, 32 * kKiB> buffer{};
    uint32_t crc = 0;
    for (uint64_t offset = 0; offset < entry_.size;) {
      const uint64_t filled = fill_from_npy(offset, buffer);
      crc = crc32(crc, {buffer.data(), filled});
      offset += filled;
    }
    return crc;
  }

  /// A PartFiller for the deflate stream.
  uint64_t fill_from_blocks(uint64_t offset, Buffer out) {
    const uint64_t block = offset / kBlockSize;
    const uint64_t in_block = offset % kBlockSize;
    const uint64_t npy_start = block * kBlockDataSize;
    const uint64_t data_size = std::min(kBlockDataSize, entry_.size - npy_start);
    if (in_block >= kBlockHeaderSize) {
      const uint64_t in_data = in_block - kBlockHeaderSize;
      return fill_from_npy(npy_start + in_data,
                           out.first(std::min<uint64_t>(out.size(), data_size - in_data)));
    }
    const bool is_last = npy_start + data_size == entry_.size;
    std::string header;
    append<uint8_t>(header, is_last ? 1 : 0);
    append<uint16_t>(header, data_size);
    append<uint16_t>(header, ~data_size);
    return copy_from(header, in_block, out);
  }

  /// A PartFiller for the NPY file.
  uint64_t fill_from_npy(uint64_t offset, Buffer out) {
    if (offset < npy_.header.size()) return copy_from(npy_.header, offset, out);
    out = out.first(std::min<uint64_t>(out.size(), entry_.size - offset));
    npy_.fill_elements(offset - npy_.header.size(), entry_.offset + local_header_size_ + offset, out);
    return out.size();
  }

  NpyFile npy_;
  ZipEntry entry_;
  uint64_t local_header_size_ = 0;
  bool has_crc_ = false;
};

/// `payload` must outlive the result.
NpyFile samples_npy(const FileContent& content, Payload& payload) {
  return {.header = npy_header(content),
          .element_bytes = content.sample_bytes() * content.samples,
          .fill_elements = [&payload](uint64_t offset, uint64_t file_offset, Buffer out) {
            payload.fill(offset, file_offset, out);
          }};
}

NpyFile labels_npy(const FileContent& content) {
  return {.header = npy_header("<i8", {content.samples}),
          .element_bytes = sizeof(int64_t) * content.samples,
          .fill_elements = [](uint64_t /*offset*/, uint64_t /*file_offset*/, Buffer out) {
            std::ranges::fill(out, 0);
          }};
}

/// Gives any range of a file: the samples' member, the labels' member, and then the directory.
class NpzEncoder {
 public:
  explicit NpzEncoder(const FileContent& content)
      : payload_(content.payload_name),
        method_(content.encoding.compressed() ? ZipMethod::kDeflate : ZipMethod::kStored),
        samples_(kSamplesMember, samples_npy(content, payload_), method_, 0),
        labels_("y.npy", labels_npy(content), method_, samples_.end()) {
    const uint64_t head = samples_.end() - (content.sample_bytes() * content.samples);
    payload_ = payload_for(content, {.size = size(), .head = head, .tail = size() - samples_.end()});
  }

  [[nodiscard]] uint64_t size() const {
    const std::string directory =
        zip_directory(std::array{samples_.entry_without_crc(), labels_.entry_without_crc()}, labels_.end());
    return labels_.end() + directory.size();
  }

  /// A PartFiller.
  uint64_t fill_part(uint64_t offset, Buffer out) {
    if (offset < samples_.end()) return samples_.fill_part(offset, out);
    if (offset < labels_.end()) return labels_.fill_part(offset, out);
    const std::array entries{samples_.entry(), labels_.entry()};
    const std::string directory = zip_directory(entries, labels_.end());
    return copy_from(directory, offset - labels_.end(), out);
  }

 private:
  Payload payload_;
  ZipMethod method_;
  NpzMember samples_;
  NpzMember labels_;
};

}  // namespace

FileImage encode_npz(const FileContent& content) {
  auto encoder = std::make_shared<NpzEncoder>(content);
  return image_in_parts(encoder->size(),
                        [encoder](uint64_t offset, Buffer out) { return encoder->fill_part(offset, out); });
}

}  // namespace feedbench
