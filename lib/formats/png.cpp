// PNG. A file is an 8-byte signature and a row of chunks. Integers are big-endian.
//
//   bytes  field
//       4  the length of the data
//       4  the chunk's type
//  length  the data
//       4  the CRC-32 of the type and the data
//
// The first chunk has the type IHDR, and its data begins with [width: 4][height: 4]. IDAT chunks hold the
// pixels as one zlib stream, and IEND is the last. libpng encodes. The reader only follows the chunks and
// verifies their CRCs, since decoding is not I/O.

#include <fmt/format.h>
#include <png.h>

#include "compression.hpp"
#include "file_images.hpp"
#include "formats.hpp"
#include "formats/crc.hpp"
#include "image.hpp"

namespace feedbench {
namespace {

constexpr Bytes kPngSignature = "\x89PNG\r\n\x1a\n";

/// libpng's error handler, which must not return.
[[noreturn]] void throw_png_error(png_structp /*state*/, png_const_charp text) {
  throw failure(fmt::format("libpng cannot encode an image: {}", text));
}

/// libpng's write function, for an output that is a std::string.
void append_png_bytes(png_structp state, png_bytep bytes, size_t size) {
  auto* out = static_cast<std::string*>(png_get_io_ptr(state));
  out->append(reinterpret_cast<const char*>(bytes), size);
}

/// Owns libpng's state.
struct PngCompressor {
  PngCompressor() {
    if (state == nullptr || info == nullptr) throw std::bad_alloc();
  }
  PngCompressor(const PngCompressor&) = delete;
  PngCompressor& operator=(const PngCompressor&) = delete;
  ~PngCompressor() { png_destroy_write_struct(&state, &info); }

  png_structp state = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_png_error, nullptr);
  png_infop info = png_create_info_struct(state);
};

/// Encodes a grey image without compression.
FileImage encode_png(const FileContent& content) {
  constexpr int kBitsPerPixel = 8;
  constexpr size_t kIdatChunkBytes = 64 * kKiB;
  if (is_raw_image(content.encoding)) return payload_image(content);
  const std::string pixels = pixels_of(content, PNG_USER_WIDTH_MAX);
  std::string out;
  const PngCompressor png;
  const auto flush_nothing = [](png_structp /*state*/) {};
  png_set_write_fn(png.state, &out, append_png_bytes, flush_nothing);
  // Random pixels do not compress, so trying would only cost time.
  png_set_compression_level(png.state, 0);
  png_set_filter(png.state, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
  png_set_compression_buffer_size(png.state, kIdatChunkBytes);
  png_set_IHDR(png.state, png.info, content.columns, content.rows, kBitsPerPixel, PNG_COLOR_TYPE_GRAY,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png.state, png.info);
  for (uint64_t row = 0; row < content.rows; ++row)
    png_write_row(png.state, reinterpret_cast<png_const_bytep>(&pixels[row * content.columns]));
  png_write_end(png.state, nullptr);
  return image_of(std::move(out));
}

/// The pixels are stored as they are, with one byte before each row that names its filter.
double estimate_png_size(const FileContent& content) {
  constexpr double kFramingBytes = 68;
  if (is_raw_image(content.encoding)) return static_cast<double>(content.sample_bytes());
  return kFramingBytes + static_cast<double>(content.sample_bytes() + content.rows);
}

/// Follows the chunks up to IEND, and ignores any bytes after that.
class PngReader final : public ImageReader {
 public:
  using ImageReader::ImageReader;

 private:
  // Offsets in a chunk. The last two are those of IHDR.
  static constexpr uint64_t kTypeAt = 4;
  static constexpr uint64_t kDataAt = 8;
  static constexpr uint64_t kWidthAt = 8;
  static constexpr uint64_t kHeightAt = 12;
  /// The start of a chunk that is collected, which is enough for all of those fields.
  static constexpr uint64_t kChunkStartSize = 16;
  static constexpr uint64_t kChunkCrcSize = 4;

  [[nodiscard]] bool has_signature(Bytes start) const override { return start.starts_with(kPngSignature); }

  void parse(Bytes bytes) override {
    const uint64_t skipped = std::min<uint64_t>(bytes.size(), signature_left_);
    signature_left_ -= skipped;
    bytes.remove_prefix(skipped);
    while (!bytes.empty() && !has_ended_) {
      const uint64_t taken = consume_chunk_part(bytes);
      bytes.remove_prefix(taken);
    }
  }

  /// Takes bytes up to the end of the chunk's current field, and returns how many it has taken.
  uint64_t consume_chunk_part(Bytes bytes) {
    // The type is taken as if the chunk had no data. The next call then knows the length.
    const uint64_t data_size = in_chunk_ < kDataAt ? 0 : load_big_endian<uint32_t>(chunk_start_, 0);
    const uint64_t data_end = kDataAt + data_size;
    if (in_chunk_ < kTypeAt) {
      bytes = bytes.substr(0, kTypeAt - in_chunk_);
    } else if (in_chunk_ < data_end) {
      bytes = bytes.substr(0, data_end - in_chunk_);
      if (request_.checksums) crc_ = crc32(crc_, bytes);
    } else {
      bytes = bytes.substr(0, data_end + kChunkCrcSize - in_chunk_);
      stored_crc_ += bytes;
    }
    keep_start(chunk_start_, bytes, kChunkStartSize);
    in_chunk_ += bytes.size();
    if (stored_crc_.size() == kChunkCrcSize) end_chunk();
    return bytes.size();
  }

  void end_chunk() {
    if (request_.checksums && crc_ != load_big_endian<uint32_t>(stored_crc_, 0)) {
      throw damaged(request_,
                    fmt::format("the checksum of the chunk at byte {} does not match", chunk_offset_));
    }
    const Bytes type = Bytes(chunk_start_).substr(kTypeAt, kDataAt - kTypeAt);
    if (type == "IHDR") {
      const uint64_t width = load_big_endian<uint32_t>(chunk_start_, kWidthAt);
      const uint64_t height = load_big_endian<uint32_t>(chunk_start_, kHeightAt);
      // A pixel counts as one byte, whatever the image's colour type.
      decoded_bytes_ = width * height;
    }
    has_ended_ = type == "IEND";
    chunk_offset_ += in_chunk_;
    in_chunk_ = 0;
    crc_ = 0;
    chunk_start_.clear();
    stored_crc_.clear();
  }

  [[nodiscard]] bool is_complete() const override { return has_ended_; }

  uint64_t signature_left_ = kPngSignature.size();  ///< Bytes of the signature that are still to be skipped.
  uint64_t chunk_offset_ = kPngSignature.size();    ///< The offset of the current chunk in the file.
  uint64_t in_chunk_ = 0;                           ///< Bytes seen of the current chunk.
  std::string chunk_start_;                         ///< Its first bytes so far.
  std::string stored_crc_;                          ///< Its last field so far, which may span reads.
  uint32_t crc_ = 0;                                ///< The CRC of its type and data so far.
  bool has_ended_ = false;
};

std::string png_version() {
  return fmt::format("libpng {}, {}", png_get_libpng_ver(nullptr), deflater_version());
}

}  // namespace

Format png_format() {
  Format format = image_format("png");
  format.encode = encode_png;
  format.read = make_reader<PngReader>;
  format.check_shape = [](const FileContent& content) { check_image_limits(content, PNG_USER_WIDTH_MAX); };
  format.estimate_size = estimate_png_size;
  format.encoder_version = [](const Encoding& encoding) {
    return is_raw_image(encoding) ? "" : png_version();
  };
  format.recognize = [](const UnknownFile& file) { return recognize_image(file, kPngSignature); };
  return format;
}

}  // namespace feedbench
