#include "readers.hpp"

#include "slices.hpp"

namespace feedbench::model_load {
namespace {

/// Reads the header's length and then the header, as the libraries do, and returns the header.
std::string read_header(CheckedInput& input, const StoredFile& file) {
  input.read_and_keep(0, kLengthFieldBytes);
  return input.read_and_keep(kLengthFieldBytes, file.head_bytes - kLengthFieldBytes);
}

void touch_slices(ModelSource& source, const StoredFile& file, const LoadSettings& settings, uint64_t place) {
  CheckedInput input(source, file, Access::kForward);
  const Tensors tensors =
      parse_header(read_header(input, file), file.size - file.head_bytes, input.path(), source.fix);
  const Share rank{.index = place, .count = settings.replica_ranks};
  for (const Tensor& tensor : tensors) {
    const Slice slice = settings.joins_slices ? joined_slice_of(tensor, rank) : slice_of(tensor, rank);
    for (uint64_t run = 0; run < slice.runs; ++run)
      input.read(file.head_bytes + slice.offset + (run * slice.stride), slice.run_bytes, settings.read_bytes);
  }
}

/// One thread of the streamer. It keeps a file open until it needs another.
class StreamerThread {
 public:
  /// The arguments must outlive this object.
  StreamerThread(ModelSource& source, const StoredModel& model, const LoadSettings& settings)
      : source_(source), model_(model), settings_(settings) {}

  /// Reads a stretch of the tensors of all files, taken as if they lay end to end.
  void read_stretch(uint64_t stretch_begin, uint64_t stretch_end) {
    uint64_t file_begin = 0;
    for (const StoredFile& file : model_.files) {
      const uint64_t file_end = file_begin + file.size - file.head_bytes;
      const uint64_t begin = std::max(stretch_begin, file_begin);
      const uint64_t end = std::min(stretch_end, file_end);
      if (begin < end) read_in_file(file, file.head_bytes + begin - file_begin, end - begin);
      file_begin = file_end;
    }
  }

 private:
  void read_in_file(const StoredFile& file, uint64_t offset, uint64_t length) {
    if (open_file_ != &file) {
      input_.reset();
      input_ = std::make_unique<CheckedInput>(source_, file, Access::kKnownRanges);
      open_file_ = &file;
    }
    // An object store gets a request for each piece. A mount gets the whole range, so that direct reads can
    // queue.
    const uint64_t range_bytes = settings_.request_per_range ? settings_.read_bytes : length;
    for (uint64_t done = 0; done < length; done += range_bytes)
      input_->read(offset + done, std::min(range_bytes, length - done), settings_.read_bytes);
  }

  ModelSource& source_;
  const StoredModel& model_;
  const LoadSettings& settings_;
  const StoredFile* open_file_ = nullptr;
  std::unique_ptr<CheckedInput> input_;  ///< Of `open_file_`.
};

/// The streamer fills its memory buffer by buffer, and gives each thread one stretch of each buffer. So the
/// threads are mostly in the same file. `total_bytes` are all that the rank streams.
uint64_t stretch_bytes_of(uint64_t total_bytes, const LoadSettings& settings) {
  constexpr uint64_t kMemoryLimit = 40'000'000'000;
  constexpr uint64_t kBuffers = 18;
  // A buffer holds at least the largest tensor, which in a language model has about this size.
  constexpr uint64_t kSmallestBuffer = kGiB;
  const uint64_t buffer_bytes = std::max(std::min(total_bytes, kMemoryLimit) / kBuffers, kSmallestBuffer);
  if (total_bytes <= buffer_bytes) return divide_up(total_bytes, settings.threads);
  const uint64_t reads = divide_up(buffer_bytes, settings.threads * settings.read_bytes);
  return reads * settings.read_bytes;
}

void stream_model(ModelSource& source, const StoredModel& model, const LoadSettings& settings,
                  uint64_t place) {
  for (const StoredFile& file : model.files) {
    CheckedInput input(source, file, Access::kKnownRanges);
    read_header(input, file);
  }
  const Share part = settings.distributed ? Share{.index = place, .count = settings.replica_ranks} : Share();
  const uint64_t begin = part.begin(model.tensor_bytes);
  const uint64_t end = part.end(model.tensor_bytes);
  const uint64_t stretch_bytes = stretch_bytes_of(end - begin, settings);
  // Each thread begins with a stretch of its own, and then takes whichever is next.
  std::atomic<uint64_t> next_begin{begin + (settings.threads * stretch_bytes)};
  run_in_parallel(settings.threads, settings.threads, source.progress, [&](uint64_t number) {
    StreamerThread thread(source, model, settings);
    uint64_t stretch_begin = begin + (number * stretch_bytes);
    while (stretch_begin < end) {
      thread.read_stretch(stretch_begin, std::min(stretch_begin + stretch_bytes, end));
      stretch_begin = next_begin.fetch_add(stretch_bytes);
    }
  });
}

}  // namespace

ReplicaBytes ReplicaBytes::of(const StoredModel& model, const LoadSettings& settings) {
  uint64_t divided = 0;
  if (settings.reader == Reader::kMapped) divided = model.divided_bytes;
  if (settings.distributed) divided = model.tensor_bytes;
  return {.common = model.bytes() - divided, .divided = divided};
}

void load_model(ModelSource& source, const StoredModel& model, const LoadSettings& settings, uint64_t place) {
  if (model.index) CheckedInput(source, *model.index, Access::kRecord).read(0, model.index->size, kMiB);
  if (settings.reader == Reader::kStreamer) {
    stream_model(source, model, settings, place);
    return;
  }
  for (const StoredFile& file : model.files) {
    if (settings.reader == Reader::kMapped) {
      touch_slices(source, file, settings, place);
    } else {
      CheckedInput(source, file, Access::kWhole).read(0, file.size, settings.read_bytes);
    }
  }
}

}  // namespace feedbench::model_load
