#include <fmt/core.h>

#include <array>
#include <utility>

#include "npy.hpp"
#include "payload/payload.hpp"
#include "zip.hpp"

namespace feedbench {
namespace {

// The payload does not compress, so a deflated member is a row of stored blocks, as zlib would make it.
constexpr uint64_t kBlockData = 65535;
constexpr uint64_t kBlockHeader = 5;

/// One array as a ZIP member: its local header, then its .npy bytes.
class Member {
 public:
  Member(std::string name, std::string header, uint64_t array_size, Filler array, bool deflated,
         uint64_t offset)
      : header_(std::move(header)), array_(std::move(array)) {
    const uint64_t size = header_.size() + array_size;
    entry_ = {std::move(name),
              deflated,
              0,
              size + (deflated ? kBlockHeader * divide_up(size, kBlockData) : 0),
              size,
              offset};
    local_size_ = zip_local_header(entry_).size();
  }

  [[nodiscard]] uint64_t end() const { return entry_.offset + local_size_ + entry_.stored_size; }
  [[nodiscard]] const ZipEntry& entry_without_checksum() const { return entry_; }

  /// The checksum stands before the data, so the first call takes a pass over the array.
  const ZipEntry& entry() {
    if (!std::exchange(summed_, true)) {
      std::array<char, 32 * kKiB> buffer{};
      for (uint64_t at = 0; at < entry_.size;) {
        const uint64_t done = fill_npy(at, buffer);
        entry_.crc = crc32(entry_.crc, {buffer.data(), done});
        at += done;
      }
    }
    return entry_;
  }

  /// Fills some of `out` from the file offset `at`, and returns how much.
  uint64_t fill(uint64_t at, Buffer out) {
    at -= entry_.offset;
    if (at < local_size_) return copy_from(zip_local_header(entry()), at, out);
    at -= local_size_;
    if (!entry_.deflated) return fill_npy(at, out);
    const uint64_t start = at / (kBlockHeader + kBlockData) * kBlockData;
    const uint64_t length = std::min(kBlockData, entry_.size - start);
    at %= kBlockHeader + kBlockData;
    if (at >= kBlockHeader) {
      at -= kBlockHeader;
      return fill_npy(start + at, out.first(std::min<uint64_t>(out.size(), length - at)));
    }
    std::string block(1, start + length == entry_.size ? '\1' : '\0');
    append(block, static_cast<uint16_t>(length));
    append(block, static_cast<uint16_t>(~length));
    return copy_from(block, at, out);
  }

 private:
  uint64_t fill_npy(uint64_t at, Buffer out) {
    if (at < header_.size()) return copy_from(header_, at, out);
    out = out.first(std::min<uint64_t>(out.size(), entry_.size - at));
    array_(at - header_.size(), out);
    return out.size();
  }

  std::string header_;
  Filler array_;
  ZipEntry entry_;
  uint64_t local_size_;
  bool summed_ = false;
};

class NpzEncoder {
 public:
  explicit NpzEncoder(const FileContent& c)
      : payload_(c.payload_name),
        x_(
            "x.npy", npy_header(c), c.rows * c.columns * c.samples,
            [this](uint64_t at, Buffer out) { payload_.fill(at, out); }, c.encoding.compressed(), 0),
        y_(
            "y.npy", npy_header("<i8", {c.samples}), sizeof(int64_t) * c.samples,
            [](uint64_t, Buffer out) { std::ranges::fill(out, 0); }, c.encoding.compressed(), x_.end()) {}

  [[nodiscard]] uint64_t size() const {
    return y_.end() +
           zip_directory({x_.entry_without_checksum(), y_.entry_without_checksum()}, y_.end()).size();
  }

  uint64_t fill_part(uint64_t at, Buffer out) {
    if (at < y_.end()) return (at < x_.end() ? x_ : y_).fill(at, out);
    return copy_from(zip_directory({x_.entry(), y_.entry()}, y_.end()), at - y_.end(), out);
  }

 private:
  Payload payload_;
  Member x_;
  Member y_;
};

}  // namespace

FileImage encode_npz(const FileContent& content) {
  auto encoder = std::make_shared<NpzEncoder>(content);
  return image_in_parts(encoder->size(),
                        [encoder](uint64_t at, Buffer out) { return encoder->fill_part(at, out); });
}

}  // namespace feedbench
