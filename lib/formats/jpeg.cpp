#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <cstdlib>
// jpeglib.h needs FILE.
#include <jpeglib.h>

#include "image.hpp"

namespace feedbench {
namespace {

/// Owns libjpeg's state and the buffer that it grows.
struct Compressor {
  Compressor() {
    state.err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr failed) {
      std::array<char, JMSG_LENGTH_MAX> text{};
      failed->err->format_message(failed, text.data());
      throw failure(fmt::format("libjpeg cannot encode an image: {}", text.data()));
    };
    jpeg_create_compress(&state);
  }
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor() {
    jpeg_destroy_compress(&state);
    std::free(out);
  }

  jpeg_error_mgr errors{};
  jpeg_compress_struct state{};
  unsigned char* out = nullptr;
  unsigned long size = 0;
};

/// With libjpeg's default quality, which is Pillow's.
FileImage encode(const FileContent& content) {
  if (is_raw_image(content.encoding)) return payload_image(content);
  std::string pixels = pixels_of(content, JPEG_MAX_DIMENSION);
  Compressor jpeg;
  jpeg_mem_dest(&jpeg.state, &jpeg.out, &jpeg.size);
  jpeg.state.image_width = content.columns;
  jpeg.state.image_height = content.rows;
  jpeg.state.input_components = 1;
  jpeg.state.in_color_space = JCS_GRAYSCALE;
  jpeg_set_defaults(&jpeg.state);
  jpeg_start_compress(&jpeg.state, TRUE);
  for (uint64_t row = 0; row < content.rows; ++row) {
    auto* line = reinterpret_cast<JSAMPLE*>(&pixels[row * content.columns]);
    jpeg_write_scanlines(&jpeg.state, &line, 1);
  }
  jpeg_finish_compress(&jpeg.state);
  return image_of({reinterpret_cast<const char*>(jpeg.out), jpeg.size});
}

/// Noise costs the same in each block of 8 × 8 pixels.
double estimate_size(const FileContent& content) {
  constexpr double kTables = 330;
  constexpr double kBlock = 35.6;
  if (is_raw_image(content.encoding)) return static_cast<double>(content.sample_bytes());
  const uint64_t blocks = divide_up(content.rows, 8) * divide_up(content.columns, 8);
  return kTables + (kBlock * static_cast<double>(blocks));
}

/// JPEG has no checksum, so only its segments up to the frame header, and its end, can be checked.
class Reader final : public ImageReader {
 public:
  using ImageReader::ImageReader;

 private:
  static constexpr size_t kSegmentStart = 10;

  [[nodiscard]] bool is_real(Bytes start) const override {
    return start.starts_with("\xff\xd8\xff") &&
           (start.substr(6, 4) == "JFIF" || start.substr(6, 4) == "Exif");
  }

  void follow(Bytes bytes) override {
    end_ += bytes.substr(bytes.size() - std::min<size_t>(bytes.size(), 2));
    end_.erase(0, end_.size() - std::min<size_t>(end_.size(), 2));
    while (pixels_ == 0 && !bytes.empty()) {
      const uint64_t taken =
          std::min<uint64_t>(bytes.size(), skip_ > 0 ? skip_ : kSegmentStart - segment_.size());
      if (skip_ == 0) segment_ += bytes.substr(0, taken);
      skip_ -= std::min(skip_, taken);
      bytes.remove_prefix(taken);
      if (segment_.size() == kSegmentStart) end_segment_start();
    }
  }

  void end_segment_start() {
    const auto marker = load_big_endian<uint16_t>(segment_, 0);
    const uint64_t length = 2 + load_big_endian<uint16_t>(segment_, 2);
    if (marker < 0xffc0) throw damaged(request_.path, "its JPEG segments are not sound");
    if (marker <= 0xffc3) {
      pixels_ = uint64_t{load_big_endian<uint16_t>(segment_, 5)} * load_big_endian<uint16_t>(segment_, 7) *
                load<uint8_t>(segment_, 9);
    }
    skip_ = length - std::min<uint64_t>(length, kSegmentStart);
    segment_.erase(0, length);
  }

  [[nodiscard]] bool is_whole() const override { return pixels_ > 0 && end_ == "\xff\xd9"; }

  uint64_t skip_ = 2;
  std::string segment_;
  std::string end_;
};

std::string jpeg_version() {
#ifdef LIBJPEG_TURBO_VERSION_NUMBER
  return fmt::format("libjpeg-turbo {}", LIBJPEG_TURBO_VERSION_NUMBER);
#else
  return fmt::format("libjpeg {}", JPEG_LIB_VERSION);
#endif
}

}  // namespace

Format jpeg_format() {
  Format format = image_format("jpeg");
  format.encode = encode;
  format.read = make_reader<Reader>;
  format.estimate_size = estimate_size;
  format.encoder_version = [](const Encoding& encoding) {
    return is_raw_image(encoding) ? "" : jpeg_version();
  };
  return format;
}

}  // namespace feedbench
