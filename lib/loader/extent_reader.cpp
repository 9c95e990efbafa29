#include "extent_reader.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace feedbench {
namespace {

std::shared_ptr<Input> open_for_request(const LoaderSetup& setup, const ReadRequest& request) {
  return with_read_sizes(setup.storage.open(request.path, access_for(setup.format, request)),
                         setup.reader.read_sizes);
}

/// Opens a file only at its first use. Returns null for a file that is in memory by now.
std::shared_ptr<Input> open_or_reuse(const LoaderSetup& setup, const ReadRequest& request, uint64_t file,
                                     KeptFiles& kept) {
  const auto found = kept.find(file);
  if (found != kept.end()) return found->second;
  std::shared_ptr<Input> input = open_for_request(setup, request);
  const bool is_read_whole = setup.format.cost == Format::Cost::kWholeFile;
  kept.emplace(file, is_read_whole ? nullptr : input);
  return input;
}

}  // namespace

ReadRequest request_for(const LoaderSetup& setup, const Extent& extent) {
  ReadRequest request =
      setup.files.request(extent.file, setup.shard.pass().counts.of(extent.file), setup.storage);
  request.first = extent.first;
  request.count = extent.count;
  request.first_offset = extent.offset;
  request.transfer_size = setup.reader.transfer_size;
  request.checksums = setup.checksums;
  request.indexes = setup.indexes.get();
  return request;
}

Error changed_size_error(const std::string& path, uint64_t size, std::string_view before) {
  return failure(ErrorCode::kDamaged,
                 fmt::format("{} has changed: it has {} bytes, and had {}", path, size, before),
                 "stop whatever is changing the files, then repeat the command");
}

void check_known_size(const FileSet& files, uint64_t index, uint64_t size) {
  if (files.file_size > 0 && size != files.file_size) check_size(files.path(index), size, files.file_size);
  if (!files.names || size == files.names->sizes[index]) return;
  throw changed_size_error(files.path(index), size,
                           fmt::format("{} when the files were listed", files.names->sizes[index]));
}

void preprocess(const TimeModel& time, uint64_t samples, Random& random) {
  if (time.expected() == 0 && time.stdev == 0) return;
  double seconds = 0;
  for (uint64_t sample = 0; sample < samples; ++sample) seconds += time.draw(random);
  sleep_until(Clock::now() + from_seconds(seconds));
}

Shard with_start_located(const LoaderSetup& setup) {
  const Extent extent = setup.shard.extent(0);
  const bool can_be_computed = !setup.files.uneven && (setup.files.encoding || !setup.format.always_streamed);
  if (extent.first == 0 || can_be_computed || setup.format.locate == nullptr) return setup.shard;
  const ReadRequest request = request_for(setup, extent);
  const uint64_t offset = setup.format.locate(*setup.storage.open(request.path, Access::kRanges), request);
  // The samples before it are another rank's, which must not find them in the cache.
  setup.storage.evict(request.path);
  return setup.shard.starting_at(offset);
}

ExtentReader::ExtentReader(const LoaderSetup& setup, const ReadPattern& pattern, const Extent& extent,
                           KeptFiles* kept)
    : preprocess_time_(setup.reader.preprocess_time),
      random_(derive_seed(derive_seed(setup.seed, extent.file), extent.first)),
      samples_(extent.count) {
  if (setup.format.source == Format::Source::kNone) return;
  ReadRequest request = request_for(setup, extent);
  request.whole_piece = pattern.whole_piece;
  const bool keeps_mapping =
      pattern.maps_files && setup.format.cost == Format::Cost::kRanges && request.samples_in_file > 1;
  if ((pattern.keeps_files || keeps_mapping) && kept != nullptr) {
    request.is_newly_opened = !kept->contains(extent.file);
    input_ = open_or_reuse(setup, request, extent.file, *kept);
  } else {
    input_ = open_for_request(setup, request);
  }
  if (!input_) return;
  check_known_size(setup.files, extent.file, input_->size());
  reader_ = setup.format.read(*input_, request);
}

void ExtentReader::advance() {
  const uint64_t done_before = samples_done_;
  if (reader_) {
    samples_done_ = reader_->advance();
  } else {
    ++samples_done_;
  }
  if (samples_done_ > done_before) preprocess(preprocess_time_, samples_done_ - done_before, random_);
}

}  // namespace feedbench
