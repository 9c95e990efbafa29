// Indexed binary. A data file has two companions, with one little-endian uint64 for each sample:
//
//   FILE          the samples' bytes, end to end
//   FILE.off.idx  each sample's offset in FILE
//   FILE.sz.idx   each sample's size in bytes

#include <fmt/format.h>

#include "file_images.hpp"
#include "formats.hpp"
#include "readers.hpp"
#include "sample_layout.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kIndexEntrySize = sizeof(uint64_t);
constexpr uint64_t kLargestSampleRead = 4 * kMiB;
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

SampleLayout samples_end_to_end(const FileContent& content) { return {content, std::identity()}; }

/// The index whose entries the layout's method `entry` gives.
FileImage index_image(const FileContent& content, uint64_t (SampleLayout::*entry)(uint64_t) const) {
  const auto layout = std::make_shared<SampleLayout>(samples_end_to_end(content));
  return image_in_parts(content.samples * kIndexEntrySize, [layout, entry](uint64_t offset, Buffer out) {
    std::string bytes;
    append(bytes, std::invoke(entry, *layout, offset / kIndexEntrySize));
    return copy_from(bytes, offset % kIndexEntrySize, out);
  });
}

std::unique_ptr<Input> open_index(const ReadRequest& request, std::string_view suffix) {
  return request.storage->open(request.path + std::string(suffix), Access::kRanges);
}

/// Reads both indexes of a data file of `size` bytes. Throws unless all their samples lie inside it.
SampleIndex read_indexes(const ReadRequest& request, uint64_t size) {
  constexpr uint64_t kIndexReadSize = kMiB;
  constexpr uint64_t kMostEntries = 100'000'000;
  const auto offsets = open_index(request, kOffsetsSuffix);
  const auto sizes = open_index(request, kSizesSuffix);
  if (offsets->size() != sizes->size() || sizes->size() % kIndexEntrySize != 0) {
    throw damaged(
        request,
        fmt::format(
            "its index is wrong: that of the offsets ends at byte {}, and that of the sizes at byte {}",
            offsets->size(), sizes->size()));
  }
  if (sizes->size() / kIndexEntrySize > kMostEntries)
    throw unsupported(request, "its index has more than 100 million samples");
  SampleIndex index;
  index.reserve(sizes->size() / kIndexEntrySize);
  for (uint64_t from = 0; from < sizes->size(); from += kIndexReadSize) {
    const uint64_t length = std::min(kIndexReadSize, sizes->size() - from);
    const std::string some_offsets = read_range(*offsets, from, length);
    const std::string some_sizes = read_range(*sizes, from, length);
    for (uint64_t at = 0; at < length; at += kIndexEntrySize) {
      const FileRange sample{.offset = load<uint64_t>(some_offsets, at),
                             .length = load<uint64_t>(some_sizes, at)};
      if (sample.offset > size || sample.length > size - sample.offset) {
        throw damaged(
            request,
            fmt::format(
                "it is cut short at byte {}, or its index is wrong: sample {} has {} bytes from byte {}",
                size, index.size(), sample.length, sample.offset));
      }
      index.push_back(sample);
    }
  }
  return index;
}

/// Whether the file's size and, for its first sample, the start of each index say that the samples are equal.
/// Each index is thereby opened once in an epoch, as by a real loader.
bool has_equal_samples(const ReadRequest& request, uint64_t size) {
  constexpr uint64_t kCheckedBytes = 4 * kKiB;
  const auto starts_as = [&](std::string_view suffix, RegularIndex expected) {
    const auto index = open_index(request, suffix);
    if (index->size() != request.samples_in_file * kIndexEntrySize) return false;
    const std::string start = read_range(*index, 0, std::min(index->size(), kCheckedBytes));
    for (uint64_t sample = 0; sample < start.size() / kIndexEntrySize; ++sample) {
      if (load<uint64_t>(start, sample * kIndexEntrySize) != expected.entry(sample)) return false;
    }
    return true;
  };
  if (request.uneven || size % request.samples_in_file != 0) return false;
  const uint64_t sample_size = size / request.samples_in_file;
  return request.first > 0 || (starts_as(kSizesSuffix, RegularIndex::of_sizes(sample_size)) &&
                               starts_as(kOffsetsSuffix, RegularIndex::of_offsets(sample_size)));
}

/// Reads equal samples, whose offsets need no index.
class EqualSamplesReader final : public SampleReader {
 public:
  EqualSamplesReader(Input& input, const ReadRequest& request)
      : input_(input), sample_size_(input.size() / request.samples_in_file) {
    input_.select(request.first * sample_size_, request.count * sample_size_,
                  std::min(sample_size_, kLargestSampleRead));
  }

  uint64_t advance() override {
    bytes_read_ += input_.next().size();
    return bytes_read_ / sample_size_;
  }

 private:
  Input& input_;
  uint64_t sample_size_;
  uint64_t bytes_read_ = 0;
};

/// Reads each sample where the indexes say.
class IndexedReader final : public SampleReader {
 public:
  IndexedReader(Input& input, const ReadRequest& request) : input_(input) {
    IndexCache& cache = request.indexes == nullptr ? own_cache_ : *request.indexes;
    const SampleIndex& index = cache.get(request.path, [&] { return read_indexes(request, input.size()); });
    if (index.size() != request.samples_in_file)
      throw wrong_sample_count(request, index.size(), Truncation::kRuledOut);
    if (is_generated(request) && !request.uneven)
      throw damaged(request, "its index is wrong: its samples differ in size");
    samples_ = std::span(index).subspan(request.first, request.count);
    // The index may have been checked at an earlier open.
    const auto lies_outside = [&](FileRange sample) { return sample.offset + sample.length > input.size(); };
    if (std::ranges::any_of(samples_, lies_outside))
      throw damaged(request, fmt::format("it has been cut short at byte {}", input.size()));
  }

  uint64_t advance() override {
    const FileRange sample = samples_[samples_done_];
    if (in_sample_ == 0) input_.select(sample.offset, sample.length, kLargestSampleRead);
    in_sample_ += input_.next().size();
    if (in_sample_ == sample.length) {
      in_sample_ = 0;
      ++samples_done_;
    }
    return samples_done_;
  }

  [[nodiscard]] bool is_uneven() const override { return true; }

 private:
  Input& input_;
  IndexCache own_cache_;  ///< For a request without one.
  std::span<const FileRange> samples_;
  uint64_t in_sample_ = 0;
  uint64_t samples_done_ = 0;
};

std::unique_ptr<SampleReader> read_indexed(Input& input, const ReadRequest& request) {
  if (input.size() == 0) throw damaged(request, "it is empty");
  if (has_equal_samples(request, input.size())) return make_reader<EqualSamplesReader>(input, request);
  return make_reader<IndexedReader>(input, request);
}

Census count_indexed(const ReadRequest& request, uint64_t size) {
  Census census;
  for (const FileRange sample : read_indexes(request, size))
    census.add(1, static_cast<double>(sample.length));
  return census;
}

std::optional<Strings> recognize_indexed(const UnknownFile& file) {
  const auto exists = [&](std::string_view suffix) {
    return file.storage->size(file.path + std::string(suffix)).has_value();
  };
  if (!exists(kOffsetsSuffix) || !exists(kSizesSuffix)) return std::nullopt;
  return Strings();
}

}  // namespace

Format indexed_binary_format(std::string name) {
  const auto encode_offsets = [](const FileContent& content) {
    return index_image(content, &SampleLayout::offset_of);
  };
  const auto encode_sizes = [](const FileContent& content) {
    return index_image(content, &SampleLayout::sample_bytes);
  };
  return {
      .name = std::move(name),
      .cost = Format::Cost::kRanges,
      .companions = {{.suffix = std::string(kOffsetsSuffix), .encode = encode_offsets},
                     {.suffix = std::string(kSizesSuffix), .encode = encode_sizes}},
      .encode =
          [](const FileContent& content) { return plain_image(content, samples_end_to_end(content).end()); },
      .read = read_indexed,
      .count = count_indexed,
      .recognize = recognize_indexed};
}

}  // namespace feedbench
