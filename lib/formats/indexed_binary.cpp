// Indexed binary. A data file has two companions, with one little-endian uint64 for each sample:
//
//   FILE          the samples' bytes, end to end
//   FILE.off.idx  each sample's offset in FILE
//   FILE.sz.idx   each sample's size in bytes

#include <fmt/format.h>

#include "file_images.hpp"
#include "formats.hpp"
#include "readers.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kIndexEntrySize = sizeof(uint64_t);
constexpr std::string_view kOffsetsSuffix = ".off.idx";
constexpr std::string_view kSizesSuffix = ".sz.idx";

/// The entries of an index when all samples have one size: entry i is `first + i × step`.
struct RegularIndex {
  uint64_t first = 0;
  uint64_t step = 0;

  static RegularIndex of_offsets(uint64_t sample_size) { return {.first = 0, .step = sample_size}; }
  static RegularIndex of_sizes(uint64_t sample_size) { return {.first = sample_size, .step = 0}; }

  [[nodiscard]] uint64_t entry(uint64_t sample) const { return first + (sample * step); }
};

FileImage index_image(uint64_t samples, RegularIndex index) {
  return image_in_parts(samples * kIndexEntrySize, [index](uint64_t offset, Buffer out) {
    std::string entry;
    append(entry, index.entry(offset / kIndexEntrySize));
    return copy_from(entry, offset % kIndexEntrySize, out);
  });
}

FileImage encode_offsets(const FileContent& content) {
  return index_image(content.samples, RegularIndex::of_offsets(content.sample_bytes()));
}

FileImage encode_sizes(const FileContent& content) {
  return index_image(content.samples, RegularIndex::of_sizes(content.sample_bytes()));
}

/// Samples must be equal in size, so a sample's offset needs no index. The reader of a file's first sample
/// checks that against the start of each index. Each index is thereby opened once in an epoch, as by a real
/// loader.
class IndexedReader final : public SampleReader {
 public:
  IndexedReader(Input& input, ReadRequest request)
      : input_(input), request_(std::move(request)), sample_size_(input.size() / request_.samples_in_file) {
    constexpr uint64_t kLargestSampleRead = 4 * kMiB;
    if (input.size() == 0) throw damaged(request_.path, "it is empty");
    if (request_.first == 0) {
      check_index(kSizesSuffix, RegularIndex::of_sizes(sample_size_));
      check_index(kOffsetsSuffix, RegularIndex::of_offsets(sample_size_));
    }
    if (input.size() % request_.samples_in_file != 0) throw diagnose();
    input_.select(request_.first * sample_size_, request_.count * sample_size_,
                  std::min(sample_size_, kLargestSampleRead));
  }

  uint64_t advance() override {
    const Bytes bytes = input_.next().bytes;
    bytes_read_ += bytes.size();
    return bytes_read_ / sample_size_;
  }

 private:
  [[nodiscard]] std::unique_ptr<Input> open_index(std::string_view suffix) const {
    return request_.storage->open(request_.path + std::string(suffix), Access::kRanges);
  }

  /// Throws unless the index has an entry for each sample, and its first entries are the `expected` ones.
  void check_index(std::string_view suffix, RegularIndex expected) const {
    constexpr uint64_t kCheckedBytes = 4 * kKiB;
    const auto index = open_index(suffix);
    if (index->size() != request_.samples_in_file * kIndexEntrySize) throw diagnose();
    const std::string start = read_range(*index, 0, std::min(index->size(), kCheckedBytes));
    for (uint64_t sample = 0; sample < start.size() / kIndexEntrySize; ++sample) {
      if (load<uint64_t>(start, sample * kIndexEntrySize) != expected.entry(sample)) throw diagnose();
    }
  }

  /// Whether the indexes lay their samples end to end over the whole file. It reads both in full.
  [[nodiscard]] bool indexes_cover_file() const {
    constexpr uint64_t kIndexReadSize = kMiB;
    const auto offsets = open_index(kOffsetsSuffix);
    const auto sizes = open_index(kSizesSuffix);
    if (offsets->size() != sizes->size() || sizes->size() % kIndexEntrySize != 0) return false;
    uint64_t covered = 0;
    for (uint64_t from = 0; from < sizes->size(); from += kIndexReadSize) {
      const uint64_t length = std::min(kIndexReadSize, sizes->size() - from);
      const std::string some_offsets = read_range(*offsets, from, length);
      const std::string some_sizes = read_range(*sizes, from, length);
      for (uint64_t at = 0; at < length; at += kIndexEntrySize) {
        const auto offset = load<uint64_t>(some_offsets, at);
        const auto size = load<uint64_t>(some_sizes, at);
        if (offset != covered || size > input_.size() - covered) return false;
        covered += size;
      }
    }
    return covered == input_.size();
  }

  /// Says why the file is not the workload's number of equal samples.
  [[nodiscard]] Error diagnose() const {
    if (!indexes_cover_file()) {
      return damaged(request_.path, fmt::format("it is cut short, or its index is wrong: the index does not "
                                                "describe its {} bytes",
                                                input_.size()));
    }
    const uint64_t samples = open_index(kSizesSuffix)->size() / kIndexEntrySize;
    if (samples != request_.samples_in_file)
      return wrong_sample_count(request_, samples, Truncation::kRuledOut);
    return unsupported(request_, "its samples differ in size");
  }

  Input& input_;
  ReadRequest request_;
  uint64_t sample_size_;
  uint64_t bytes_read_ = 0;
};

}  // namespace

Format indexed_binary_format(std::string name) {
  return {.name = std::move(name),
          .cost = Format::Cost::kRanges,
          .companions = {{.suffix = kOffsetsSuffix, .encode = encode_offsets},
                         {.suffix = kSizesSuffix, .encode = encode_sizes}},
          .encode = [](const FileContent& content) { return payload_image(content); },
          .read = make_reader<IndexedReader>};
}

}  // namespace feedbench
