// Encodes TFRecord files. tfrecord.hpp has their layout.

#include <array>

#include "file_images.hpp"
#include "formats/crc.hpp"
#include "sample_layout.hpp"
#include "tfrecord.hpp"
#include "varint.hpp"

namespace feedbench {
namespace {

/// A length-delimited protobuf field. Its content is `body`, and then `pending` bytes that the caller adds.
std::string protobuf_field(unsigned number, const std::string& body, uint64_t pending = 0) {
  constexpr unsigned kWireTypeBits = 3;
  constexpr unsigned kLengthDelimited = 2;
  const auto tag = static_cast<char>((number << kWireTypeBits) | kLengthDelimited);
  return tag + varint(body.size() + pending) + body;
}

/// A tf.train.Example up to its `image_size` bytes of image, which come last so that all else is one string.
std::string example_prefix(uint64_t image_size, uint64_t side) {
  // The field numbers of TensorFlow's example.proto and feature.proto.
  constexpr unsigned kExampleFeatures = 1;
  constexpr unsigned kFeaturesEntry = 1;
  constexpr unsigned kEntryKey = 1;
  constexpr unsigned kEntryValue = 2;
  constexpr unsigned kFeatureBytesList = 1;
  constexpr unsigned kFeatureInt64List = 3;
  constexpr unsigned kListValue = 1;

  const std::string size_list = protobuf_field(kListValue, varint(side));
  const std::string size_feature = protobuf_field(kFeatureInt64List, size_list);
  const std::string size_entry =
      protobuf_field(kEntryKey, "size") + protobuf_field(kEntryValue, size_feature);

  const std::string image_list = protobuf_field(kListValue, "", image_size);
  const std::string image_feature = protobuf_field(kFeatureBytesList, image_list, image_size);
  const std::string image_entry =
      protobuf_field(kEntryKey, "image") + protobuf_field(kEntryValue, image_feature, image_size);

  const std::string features =
      protobuf_field(kFeaturesEntry, size_entry) + protobuf_field(kFeaturesEntry, image_entry, image_size);
  return protobuf_field(kExampleFeatures, features, image_size);
}

/// All of a frame that comes before the image's bytes.
std::string frame_prefix(uint64_t image_size, uint64_t side) {
  const std::string example = example_prefix(image_size, side);
  std::string header;
  append<uint64_t>(header, example.size() + image_size);
  const uint32_t length_crc = crc32c(0, header);
  append(header, masked(length_crc));
  return header + example;
}

SampleLayout frames_of(const FileContent& content) {
  return {content, [&](uint64_t image_size) {
            return frame_prefix(image_size, content.nominal_side).size() + image_size + kRecordCrcSize;
          }};
}

/// Gives any range of a file. It keeps a running CRC, so a sequential pass produces each image only once.
class TfrecordEncoder {
 public:
  explicit TfrecordEncoder(const FileContent& content)
      : frames_(frames_of(content)),
        side_(content.nominal_side),
        image_size_(frames_.sample_bytes(0)),
        prefix_(frame_prefix(image_size_, side_)),
        payload_(payload_for(content, frames_.outline(frames_.end(), prefix_.size()))) {
    begin_frame(0);
  }

  [[nodiscard]] uint64_t size() const { return frames_.end(); }

  /// A PartFiller. The parts of a frame are its prefix, its image and its final CRC.
  uint64_t fill_part(uint64_t offset, Buffer out) {
    const uint64_t frame = frames_.sample_at(offset);
    if (frame != frame_) begin_frame(frame);
    const uint64_t in_frame = offset - frames_.offset_of(frame);
    if (in_frame < prefix_.size()) return copy_from(prefix_, in_frame, out);

    const uint64_t in_image = in_frame - prefix_.size();
    advance_crc_to(std::min(in_image, image_size_));
    if (in_image < image_size_) {
      const uint64_t length = std::min<uint64_t>(out.size(), image_size_ - in_image);
      produce_image_bytes(out.first(length));
      return length;
    }
    std::string footer;
    append(footer, masked(crc_));
    return copy_from(footer, in_image - image_size_, out);
  }

 private:
  void begin_frame(uint64_t frame) {
    if (frames_.is_uneven()) {
      image_size_ = frames_.sample_bytes(frame);
      prefix_ = frame_prefix(image_size_, side_);
    }
    frame_ = frame;
    covered_ = 0;
    crc_ = crc32c(0, Bytes(prefix_).substr(kRecordHeaderSize));
  }

  /// Makes the running CRC cover the first `image_bytes` of the image. In a sequential pass it already does.
  void advance_crc_to(uint64_t image_bytes) {
    if (image_bytes < covered_) begin_frame(frame_);
    while (covered_ < image_bytes) {
      std::array<char, 16 * kKiB> skipped{};
      const uint64_t length = std::min<uint64_t>(skipped.size(), image_bytes - covered_);
      produce_image_bytes(Buffer(skipped).first(length));
    }
  }

  /// Fills `out` with the current image's next bytes, and adds them to the running CRC.
  void produce_image_bytes(Buffer out) {
    const uint64_t in_file = frames_.offset_of(frame_) + prefix_.size() + covered_;
    payload_.fill(frames_.is_uneven() ? in_file : (frame_ * image_size_) + covered_, in_file, out);
    crc_ = crc32c(crc_, {out.data(), out.size()});
    covered_ += out.size();
  }

  SampleLayout frames_;
  uint64_t side_;
  // Of the current frame.
  uint64_t image_size_;
  std::string prefix_;
  uint64_t frame_ = 0;
  uint64_t covered_ = 0;  ///< The bytes of its image that the CRC covers.
  uint32_t crc_ = 0;

  Payload payload_;
};

}  // namespace

FileImage encode_tfrecord(const FileContent& content) {
  auto encoder = std::make_shared<TfrecordEncoder>(content);
  const auto fill_part = [encoder](uint64_t offset, Buffer out) { return encoder->fill_part(offset, out); };
  return compressed_as(content.encoding, image_in_parts(encoder->size(), fill_part));
}

double estimate_tfrecord_size(const FileContent& content) {
  return static_cast<double>(frames_of(content).end());
}

}  // namespace feedbench
