#include <fmt/core.h>
#include <png.h>

#include "compression.hpp"
#include "image.hpp"

namespace feedbench {
namespace {

constexpr Bytes kSignature = "\x89PNG\r\n\x1a\n";

struct PngCompressor {
  PngCompressor() {
    if (state == nullptr || info == nullptr) throw std::bad_alloc();
  }
  PngCompressor(const PngCompressor&) = delete;
  PngCompressor& operator=(const PngCompressor&) = delete;
  ~PngCompressor() { png_destroy_write_struct(&state, &info); }

  png_structp state = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp text) {
        throw failure(fmt::format("libpng cannot encode an image: {}", text));
      },
      nullptr);
  png_infop info = png_create_info_struct(state);
};

FileImage encode_png(const FileContent& content) {
  if (is_raw_image(content.encoding)) return payload_image(content);
  const std::string pixels = pixels_of(content, PNG_USER_WIDTH_MAX);
  std::string out;
  const PngCompressor png;
  png_set_write_fn(
      png.state, &out,
      [](png_structp state, png_bytep bytes, size_t size) {
        static_cast<std::string*>(png_get_io_ptr(state))->append(reinterpret_cast<const char*>(bytes), size);
      },
      [](png_structp) {});
  // Noise does not compress, so trying would only cost time.
  png_set_compression_level(png.state, 0);
  png_set_filter(png.state, 0, PNG_FILTER_NONE);
  png_set_compression_buffer_size(png.state, 64 * kKiB);
  png_set_IHDR(png.state, png.info, content.columns, content.rows, 8, PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png.state, png.info);
  for (uint64_t row = 0; row < content.rows; ++row)
    png_write_row(png.state, reinterpret_cast<png_const_bytep>(&pixels[row * content.columns]));
  png_write_end(png.state, nullptr);
  return image_of(std::move(out));
}

/// The pixels are stored as they are, with one byte before each row.
double estimate_png_size(const FileContent& content) {
  constexpr double kFraming = 68;
  if (is_raw_image(content.encoding)) return static_cast<double>(content.sample_bytes());
  return kFraming + static_cast<double>(content.sample_bytes() + content.rows);
}

/// Chunks of [length: 4][type: 4][data][CRC of type and data: 4], up to the one of type IEND.
class PngReader final : public ImageReader {
 public:
  using ImageReader::ImageReader;

 private:
  static constexpr uint64_t kLengthSize = 4;
  static constexpr uint64_t kHeaderSize = 8;
  static constexpr uint64_t kCrcSize = 4;

  [[nodiscard]] bool is_real(Bytes start) const override { return start.starts_with(kSignature); }

  void follow(Bytes bytes) override {
    while (!bytes.empty() && !ended_) {
      const uint64_t data_end = kHeaderSize + (at_ < kHeaderSize ? 0 : load_big_endian<uint32_t>(start_, 0));
      const uint64_t part_end = at_ < kLengthSize ? kLengthSize
                                : at_ < data_end  ? data_end
                                                  : data_end + kCrcSize;
      const Bytes part = bytes.substr(0, skip_ > 0 ? skip_ : part_end - at_);
      bytes.remove_prefix(part.size());
      if (skip_ > 0) {
        skip_ -= part.size();
        continue;
      }
      keep_start(start_, part, 2 * kHeaderSize);
      if (at_ >= data_end) stored_crc_ += part;
      if (at_ >= kLengthSize && at_ < data_end && request_.checksums) crc_ = crc32(crc_, part);
      at_ += part.size();
      if (stored_crc_.size() == kCrcSize) end_chunk();
    }
  }

  void end_chunk() {
    if (request_.checksums && crc_ != load_big_endian<uint32_t>(stored_crc_, 0)) {
      throw damaged(request_.path,
                    fmt::format("the checksum of the chunk at byte {} does not match", chunk_offset_));
    }
    const Bytes type = Bytes(start_).substr(kLengthSize, 4);
    if (type == "IHDR")
      pixels_ = uint64_t{load_big_endian<uint32_t>(start_, 8)} * load_big_endian<uint32_t>(start_, 12);
    ended_ = type == "IEND";
    chunk_offset_ += std::exchange(at_, 0);
    crc_ = 0;
    start_.clear();
    stored_crc_.clear();
  }

  [[nodiscard]] bool is_whole() const override { return ended_; }

  uint64_t skip_ = kSignature.size();
  uint64_t chunk_offset_ = kSignature.size();
  uint64_t at_ = 0;
  std::string start_;
  std::string stored_crc_;
  uint32_t crc_ = 0;
  bool ended_ = false;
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
  return format;
}

}  // namespace feedbench
