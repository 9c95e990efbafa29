// Reads TFRecord files, whose layout is in tfrecord.hpp.

#include <fmt/format.h>

#include "formats.hpp"
#include "formats/crc.hpp"
#include "sample_stream.hpp"
#include "tfrecord.hpp"

namespace feedbench {
namespace {

/// The bytes of the frame that begins with this header, or 0 when the header is cut short or its CRC is
/// wrong.
uint64_t frame_size_in(Bytes header) {
  if (header.size() < kRecordHeaderSize) return 0;
  const uint32_t length_crc = crc32c(0, header.substr(0, kRecordLengthSize));
  if (masked(length_crc) != load<uint32_t>(header, kRecordLengthSize)) return 0;
  // The limit keeps the sum from wrapping around.
  return std::min(load<uint64_t>(header), UINT64_MAX - kRecordFramingSize) + kRecordFramingSize;
}

/// The header's CRC decides first, since a record's length may begin like a compressed stream.
Wrapping wrapping_of_records(Bytes start, const ReadRequest& /*request*/) {
  return frame_size_in(start) > 0 ? Wrapping::kNone : wrapping_at(start);
}

/// Checks each piece at once, while it is in the CPU's cache, and keeps none of it.
class FrameParser final : public StreamParser {
 public:
  explicit FrameParser(ParserSetup setup)
      : setup_(std::move(setup)), frame_(setup_.first_sample), frame_start_(setup_.offset) {}

  void consume(Bytes bytes) override {
    while (!bytes.empty()) {
      const uint64_t taken = consume_part(bytes);
      bytes.remove_prefix(taken);
    }
  }

  void finish() override {
    if (in_frame_ == 0) return;
    const std::string place = setup_.place(frame_start_);
    if (in_frame_ < kRecordHeaderSize)
      throw damaged(setup_.request, "it is cut short inside the record header at " + place);
    throw damaged(setup_.request, fmt::format("it is cut short: the record at {} has {} of its {} bytes",
                                              place, in_frame_, frame_size_));
  }

  [[nodiscard]] uint64_t part_left() const override {
    return (in_frame_ < kRecordHeaderSize ? kRecordHeaderSize : frame_size_) - in_frame_;
  }
  [[nodiscard]] uint64_t content_left() const override {
    return in_frame_ < kRecordHeaderSize ? 0 : record_end() - std::min(in_frame_, record_end());
  }
  void skip(uint64_t bytes) override { in_frame_ += bytes; }

 private:
  [[nodiscard]] uint64_t record_end() const { return frame_size_ - kRecordCrcSize; }

  /// Takes bytes up to the end of the frame's current part: its header, its record or its final CRC. Returns
  /// how many it has taken.
  uint64_t consume_part(Bytes bytes) {
    const bool is_header = in_frame_ < kRecordHeaderSize;
    if (content_left() > 0) {
      bytes = bytes.substr(0, content_left());
      if (setup_.request.checksums) crc_ = crc32c(crc_, bytes);
    } else {
      bytes = bytes.substr(0, part_left());
      framing_ += bytes;
    }
    in_frame_ += bytes.size();
    if (is_header && in_frame_ == kRecordHeaderSize) end_header();
    if (!is_header && in_frame_ == frame_size_) end_frame();
    return bytes.size();
  }

  void end_header() {
    frame_size_ = frame_size_in(framing_);
    if (frame_size_ == 0)
      throw damaged(setup_.request, fmt::format("the record header at {} has a wrong checksum or length",
                                                setup_.place(frame_start_)));
    framing_.clear();
  }

  void end_frame() {
    if (setup_.request.checksums && masked(crc_) != load<uint32_t>(framing_)) {
      throw damaged(setup_.request, fmt::format("the checksum of record {}, at {}, does not match", frame_,
                                                setup_.place(frame_start_)));
    }
    framing_.clear();
    crc_ = 0;
    in_frame_ = 0;
    ++frame_;
    frame_start_ += frame_size_;
    setup_.on_sample(frame_size_ - kRecordFramingSize, frame_start_);
  }

  ParserSetup setup_;
  // Of the current frame.
  uint64_t frame_;
  uint64_t frame_start_;
  uint64_t frame_size_ = 0;  ///< Valid once its header has been seen.
  uint64_t in_frame_ = 0;    ///< Bytes seen of it.
  std::string framing_;      ///< The header or the final CRC so far, since either may span reads.
  uint32_t crc_ = 0;         ///< The CRC of its record so far.
};

constexpr StreamFormat kRecordStream{.wrapping_of = wrapping_of_records,
                                     .make_parser = [](ParserSetup setup) -> std::unique_ptr<StreamParser> {
                                       return std::make_unique<FrameParser>(std::move(setup));
                                     }};

/// Takes the frames of a file to be equal in size, as DLIO's are, so that any sample's offset follows from
/// the file's size. If the file turns out otherwise, it goes through the file to learn why, and then reads on
/// as from a stream.
class EqualFramesReader final : public SampleReader {
 public:
  EqualFramesReader(Input& input, ReadRequest request)
      : input_(input), request_(std::move(request)), frame_size_(input.size() / request_.samples_in_file) {
    if (input.size() == 0) throw damaged(request_, "it is empty");
    if (input.size() % request_.samples_in_file != 0 || frame_size_ < kRecordFramingSize) {
      give_up_equal_frames(std::nullopt);
      return;
    }
    const auto note_frame = [this](uint64_t /*sample_bytes*/, uint64_t end) {
      if (end != offset_of(samples_done_ + 1)) are_equal_ = false;
      if (are_equal_) ++samples_done_;
    };
    stream_.emplace(input_, kRecordStream,
                    ParserSetup{.request = request_,
                                .offset = offset_of(0),
                                .first_sample = request_.first,
                                .on_sample = note_frame},
                    offset_of(request_.count));
  }

  uint64_t advance() override {
    if (stream_) read_equal_frames(*stream_);
    return samples_done_ + (rest_ ? rest_->advance() : 0);
  }

  [[nodiscard]] uint64_t sample_bytes() const override {
    return rest_ ? rest_->sample_bytes() : frame_size_ - kRecordFramingSize;
  }
  [[nodiscard]] bool is_uneven() const override { return rest_ != nullptr; }

 private:
  /// Where a sample of the request starts, if the frames are equal.
  [[nodiscard]] uint64_t offset_of(uint64_t sample) const { return (request_.first + sample) * frame_size_; }

  void read_equal_frames(SampleStream& stream) {
    std::optional<Error> fault;
    try {
      stream.read();
    } catch (const Error& error) {
      if (error.code != ErrorCode::kDamaged) throw;
      fault = error;
    }
    const bool lacks_frames = stream.at_end() && samples_done_ < request_.count;
    if (fault || !are_equal_ || lacks_frames || stream.is_compressed()) give_up_equal_frames(fault);
  }

  /// Throws unless the file is sound, and its frames really differ. `fault` is what equal frames have run
  /// into.
  void give_up_equal_frames(const std::optional<Error>& fault) {
    stream_.reset();
    ReadRequest rest = request_;
    rest.checksums = false;
    const StreamCensus found = scan_stream(input_, kRecordStream, rest);
    if (found.census.samples != request_.samples_in_file)
      throw wrong_sample_count(request_, found.census.samples, Truncation::kPossible);
    if (found.is_even)
      throw fault.value_or(
          damaged(request_, "a record header was wrong when first read, and right when read again"));
    if (is_generated(request_)) throw damaged(request_, "its records differ in size");
    rest.checksums = request_.checksums;
    rest.first += samples_done_;
    rest.count -= samples_done_;
    rest_ = read_stream(input_, kRecordStream, rest);
  }

  Input& input_;
  ReadRequest request_;
  uint64_t frame_size_;
  uint64_t samples_done_ = 0;  ///< As equal frames.
  bool are_equal_ = true;
  std::optional<SampleStream> stream_;  ///< For as long as the frames seem equal.
  std::unique_ptr<SampleReader> rest_;  ///< From then on.
};

std::unique_ptr<SampleReader> read_tfrecord(Input& input, const ReadRequest& request) {
  return request.uneven ? read_stream(input, kRecordStream, request)
                        : make_reader<EqualFramesReader>(input, request);
}

std::optional<Strings> recognize_tfrecord(const UnknownFile& file) {
  if (frame_size_in(file.start) > 0) return Strings();
  const Wrapping wrapping = wrapping_at(file.start);
  if (wrapping == Wrapping::kNone ||
      frame_size_in(inflated_start(file.start, wrapping, kRecordHeaderSize)) == 0)
    return std::nullopt;
  return Strings{wrapping == Wrapping::kGzip ? "dataset.compression=gzip" : "dataset.compression=zlib"};
}

}  // namespace

Format tfrecord_format() {
  return {
      .name = "tfrecord",
      .cost = Format::Cost::kStream,
      .compressions = {"gzip", "zlib"},
      // A TFRecordDataset with parallel reads, batches and a prefetch, and no map.
      .usual_reader = {"reader.computation_threads=0", "reader.prefetch_size=2", "reader.sample_shuffle=off"},
      .encode = encode_tfrecord,
      .read = read_tfrecord,
      .estimate_size = estimate_tfrecord_size,
      .is_verbatim = is_not_compressed,
      .encoder_version = deflater_version_if_compressed,
      .count = [](const ReadRequest& request,
                  uint64_t /*size*/) { return count_stream(kRecordStream, request); },
      .check =
          [](Input& input, const ReadRequest& request) {
            return scan_stream(input, kRecordStream, request).census.samples;
          },
      .locate = [](Input& input,
                   const ReadRequest& request) { return locate_in_stream(input, kRecordStream, request); },
      .recognize = recognize_tfrecord};
}

}  // namespace feedbench
