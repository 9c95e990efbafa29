// Makes the calls of `reader.calls` for each sample. The bytes have no layout, so there is nothing to check.

#include <cmath>

#include "base/random.hpp"
#include "formats/calls.hpp"
#include "pattern.hpp"
#include "readers.hpp"

namespace feedbench {
namespace {

/// Divides a file, or a region of it, among its samples.
class SamplePlaces {
 public:
  /// Without `weights` the samples are equal. They must outlive this object.
  SamplePlaces(uint64_t samples, std::span<const uint64_t> weights, uint64_t seed)
      : samples_(samples), weights_(weights), seed_(seed) {}

  /// The share of the room that lies before a sample. It is 1 for the number of samples.
  [[nodiscard]] double share_before(uint64_t sample) const {
    // Each group of samples has its equal part, so no more than a group's weights are ever added up.
    constexpr uint64_t kGroup = 64;
    const uint64_t first = sample / kGroup * kGroup;
    if (weights_.empty() || sample == first || sample >= samples_)
      return share_of(static_cast<double>(sample));
    const uint64_t count = std::min(kGroup, samples_ - first);
    double before = 0;
    double all = 0;
    for (uint64_t other = first; other < first + count; ++other) {
      all += static_cast<double>(weights_[derive_seed(seed_, other) % weights_.size()]);
      if (other + 1 == sample) before = all;
    }
    return share_of(static_cast<double>(first) + (static_cast<double>(count) * before / all));
  }

 private:
  [[nodiscard]] double share_of(double samples) const { return samples / static_cast<double>(samples_); }

  uint64_t samples_;
  std::span<const uint64_t> weights_;
  uint64_t seed_;
};

/// Reads a range, a read at a time, in a call's sizes.
class RangeInPieces {
 public:
  /// The range is moved and cut to lie in the file. `input` and `sizes` must outlive this object.
  RangeInPieces(Input& input, FileRange range, const ReadSizes& sizes)
      : input_(input), sizes_(sizes), sequence_(sizes, input.block_size()) {
    position_ = std::min(range.offset, std::max<uint64_t>(input.size(), 1) - 1);
    end_ = position_ + std::min(range.length, input.size() - position_);
  }

  [[nodiscard]] bool is_done() const { return position_ >= end_; }

  /// Call it only until `is_done`.
  void read_piece() {
    const uint64_t size = std::min(next_size(), input_.size() - position_);
    // Selecting again would cost an object store another request.
    if (size != selected_size_ || position_ + size > end_)
      input_.select(position_, std::max(end_ - position_, size), size);
    selected_size_ = size;
    position_ += input_.next().size();
  }

 private:
  uint64_t next_size() {
    const uint64_t left = end_ - position_;
    const uint64_t size = sizes_.is_set() ? sequence_.next() : kGiB;
    if (size <= left) return size;
    if (!sizes_.buffered || end_ == input_.size()) return left;
    // A buffered reader takes the whole blocks directly, and then fills its buffer past the range's end.
    const uint64_t block = input_.block_size();
    return std::max(left / block * block, block);
  }

  Input& input_;
  const ReadSizes& sizes_;
  ReadSequence sequence_;
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  uint64_t selected_size_ = 0;
};

/// A reader is made for each sample, which must not cost a parse.
std::shared_ptr<const Calls> calls_of(const ReadRequest& request) {
  thread_local std::string parsed_text;
  thread_local std::shared_ptr<const Calls> parsed;
  const auto text = request.option<std::string>(kCallsOption, "[]");
  if (text != parsed_text) {
    parsed = std::make_shared<const Calls>(calls_in(records_in_text(text)));
    parsed_text = text;
  }
  return parsed;
}

uint64_t offset_at(double share, uint64_t size) { return std::llround(share * static_cast<double>(size)); }

/// Without calls: reads the requested samples' bytes as one stream.
class OwnBytesReader final : public SampleReader {
 public:
  OwnBytesReader(Input& input, const ReadRequest& request)
      : input_(input),
        weights_(request.option(kSampleWeightsOption, Dims())),
        places_(request.samples_in_file, weights_, input.size()),
        first_(request.first),
        count_(request.count),
        position_(offset_of(first_)),
        sample_end_(offset_of(first_ + 1)) {
    input_.select(position_, offset_of(first_ + count_) - position_, kDefaultReadSize);
    input_.ignore_bytes();
  }

  uint64_t advance() override {
    position_ += input_.next().size();
    while (samples_done_ < count_ && position_ >= sample_end_) {
      ++samples_done_;
      sample_end_ = offset_of(first_ + samples_done_ + 1);
    }
    return samples_done_;
  }

 private:
  [[nodiscard]] uint64_t offset_of(uint64_t sample) const {
    return offset_at(places_.share_before(sample), input_.size());
  }

  Input& input_;
  Dims weights_;
  SamplePlaces places_;
  uint64_t first_;
  uint64_t count_;
  uint64_t position_;
  uint64_t sample_end_;
  uint64_t samples_done_ = 0;
};

class CallsReader final : public SampleReader {
 public:
  CallsReader(Input& input, ReadRequest request, std::shared_ptr<const Calls> calls)
      : input_(input),
        request_(std::move(request)),
        calls_(std::move(calls)),
        weights_(request_.samples_in_file > 1 ? request_.option(kSampleWeightsOption, Dims()) : Dims()),
        places_(request_.samples_in_file, weights_, input.size()) {
    input_.ignore_bytes();
  }

  uint64_t advance() override {
    if (!range_) begin_next_call();
    if (range_ && !range_->is_done()) range_->read_piece();
    if (range_ && range_->is_done()) {
      range_.reset();
      other_file_.reset();
    }
    if (!range_) skip_made_calls();
    return samples_done_;
  }

 private:
  [[nodiscard]] uint64_t sample() const { return request_.first + samples_done_; }

  /// How often the samples before this one have made a call.
  [[nodiscard]] static uint64_t times_before(const Call& call, uint64_t sample, double head_start = 0) {
    constexpr double kRoundingError = 1e-9;
    const double times = (static_cast<double>(sample) * call.times) - head_start - kRoundingError;
    return static_cast<uint64_t>(std::max(std::ceil(times), 0.0));
  }

  /// How often the current sample makes a call.
  [[nodiscard]] uint64_t times_now(const Call& call) const {
    if (call.kind == Call::Kind::kHeader) return samples_done_ == 0 && request_.is_newly_opened ? 1 : 0;
    // Where each file is one sample, the files take turns instead.
    const bool is_by_file = request_.samples_in_file == 1 && call.times != std::floor(call.times);
    const double head_start = is_by_file ? unit_fraction(seed_of_text(name_of_file())) : 0;
    return times_before(call, sample() + 1, head_start) - times_before(call, sample(), head_start);
  }

  [[nodiscard]] std::string_view name_of_file() const {
    return std::string_view(request_.path).substr(request_.path.rfind('/') + 1);
  }

  /// Moves on to the next call that has yet to be made, which may complete the current sample.
  void skip_made_calls() {
    while (call_ < calls_->size() && times_made_ >= times_now((*calls_)[call_])) {
      ++call_;
      times_made_ = 0;
    }
    if (call_ < calls_->size()) return;
    call_ = 0;
    ++samples_done_;
  }

  /// Begins the current call, unless the current sample has made it often enough.
  void begin_next_call() {
    const Call& call = (*calls_)[call_];
    if (times_made_ >= times_now(call)) return;
    if (call.kind == Call::Kind::kHeader) {
      range_.emplace(input_, FileRange{.offset = start_of(call), .length = call.bytes}, call.sizes);
    } else if (call.kind == Call::Kind::kRead) {
      range_.emplace(input_, range_of_read(call), call.sizes);
    } else if (call.kind == Call::Kind::kStat) {
      request_.storage->size(request_.path);
    } else {
      const std::string suffix = call.kind == Call::Kind::kSideFile ? side_file_suffix(call.number) : "";
      other_file_ = request_.storage->open(request_.path + suffix, Access::kWhole);
      other_file_->ignore_bytes();
      range_.emplace(*other_file_,
                     FileRange{.offset = start_of(call), .length = call.bytes > 0 ? call.bytes : UINT64_MAX},
                     call.sizes);
    }
    ++times_made_;
  }

  /// The call's `at`, as an offset in this file.
  [[nodiscard]] uint64_t start_of(const Call& call) const {
    const uint64_t distance = std::min<uint64_t>(std::abs(call.at), input_.size());
    return call.at >= 0 ? distance : input_.size() - distance;
  }

  /// The samples whose room the current sample's read covers.
  [[nodiscard]] std::pair<uint64_t, uint64_t> samples_covered_by(const Call& call) const {
    const auto samples = static_cast<double>(request_.samples_in_file);
    const auto rounded_up = [](double value) { return static_cast<uint64_t>(std::ceil(value)); };
    uint64_t first = sample();
    uint64_t end = first + 1;
    if (call.places > 0) {
      const double samples_a_place = samples / static_cast<double>(call.places);
      const double place = std::floor(static_cast<double>(first) / samples_a_place);
      first = std::min(first, rounded_up(place * samples_a_place));
      end = rounded_up((place + 1) * samples_a_place);
    } else if (call.times < 1) {
      end = static_cast<uint64_t>(
          std::min((static_cast<double>(times_before(call, end)) / call.times) + 1e-6, samples));
    }
    return {first, std::clamp(end, first + 1, request_.samples_in_file)};
  }

  [[nodiscard]] FileRange range_of_read(const Call& call) const {
    // A sample that reads several times does so in as many arrays, which share the region.
    const double array_share = (call.to - call.from) / std::ceil(call.times);
    const double array_start = call.from + (static_cast<double>(times_made_) * array_share);
    const auto offset_of = [&](uint64_t sample) {
      const double share = array_start + (array_share * places_.share_before(sample));
      return start_of(call) + offset_at(share, input_.size() - start_of(call));
    };
    const auto [first, end] = samples_covered_by(call);
    const uint64_t offset = offset_of(first);
    if (call.bytes > 0) return {.offset = offset, .length = call.bytes};
    const double length = call.share * static_cast<double>(offset_of(end) - offset);
    return {.offset = offset, .length = static_cast<uint64_t>(std::clamp(std::round(length), 1.0, 1e18))};
  }

  Input& input_;
  ReadRequest request_;
  std::shared_ptr<const Calls> calls_;
  Dims weights_;
  SamplePlaces places_;
  uint64_t samples_done_ = 0;
  size_t call_ = 0;          ///< The current one, of the current sample.
  uint64_t times_made_ = 0;  ///< Of that call, by that sample.
  std::unique_ptr<Input> other_file_;
  std::optional<RangeInPieces> range_;  ///< Of the call that is under way. It may refer to `other_file_`.
};

}  // namespace

std::unique_ptr<SampleReader> read_by_calls(Input& input, const ReadRequest& request) {
  if (input.size() == 0) throw damaged(request, "it is empty");
  std::shared_ptr<const Calls> calls = calls_of(request);
  if (calls->empty()) return make_reader<OwnBytesReader>(input, request);
  return std::make_unique<CallsReader>(input, request, std::move(calls));
}

}  // namespace feedbench
