// Reads HDF5 files, whose layout is in hdf5.hpp. For each sample the reader takes these steps:
//
//  1. It opens the file in libhdf5, from the structure that is in memory, and asks where the sample lies.
//  2. If the library needs structure that is not in memory, its call fails and the driver notes the range.
//     The reader closes the file, which releases the library's lock, reads that range, and returns to
//     step 1. A cursor keeps what has been found so far.
//  3. It reads the parts of the sample itself, without the lock.
//
// The first two fall away where the file is laid out as the last one that the thread has read.

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "compression.hpp"
#include "config/list_text.hpp"
#include "hdf5_driver.hpp"
#include "hdf5_known_layout.hpp"
#include "hdf5_queries.hpp"
#include "hdf5_shape.hpp"
#include "readers.hpp"

namespace feedbench {
namespace {

/// The fewest bytes of a read of structure, where the file has that many left.
constexpr uint64_t kSmallestStructureRead = 4 * kKiB;
/// The most bytes of structure that may be needed to find one chunk.
constexpr uint64_t kMostStructureBytes = 256 * kMiB;
/// Structure beyond this size is forgotten, and read again where it is needed. libhdf5's cache is as large.
constexpr uint64_t kKeptStructureBytes = 32 * kMiB;
/// The most parts of a sample that are found before they are read.
constexpr size_t kMostQueuedParts = 65'536;
/// The most bytes of one read of samples.
constexpr uint64_t kLargestPartRead = kMiB;

/// The size of libhdf5's cache of chunks, unless a program sets another. Releases from 2.0 on have 8 MiB.
constexpr uint64_t kChunkCacheBytes = kMiB;

/// Where some of a sample is stored: in one chunk, or in a range of a contiguous dataset.
struct SamplePart {
  /// Its length is 0 if the part costs no read, because it was never written or lies within the structure.
  FileRange range;
  bool deflated = false;  ///< Whether it is a zlib stream.
};

/// How far the search for the parts of one sample has come.
struct SampleCursor {
  uint64_t dataset = 0;       ///< The number of the dataset that is being searched.
  Hdf5Dims corner;            ///< The position of the next chunk in that dataset. Empty before its first.
  uint64_t parts_found = 0;   ///< In all datasets so far.
  uint64_t sample_bytes = 0;  ///< The sample's bytes in the datasets before the current one.
  bool at_end = false;        ///< Whether all parts have been found.
  /// The file's first sample in each dataset so far that is contiguous and written.
  std::vector<FileRange> first_sample;
};

class Hdf5Reader final : public SampleReader {
 public:
  Hdf5Reader(Input& input, ReadRequest request)
      : input_(input),
        request_(std::move(request)),
        names_(request_.option(kDatasetNamesOption, Strings())),
        memory_{.size = input.size()} {
    if (input.size() == 0) throw damaged(request_, "it is empty");
    // The library is sure to need the start of the file.
    fetch_structure({.offset = 0, .length = kSmallestStructureRead});
  }

  /// Finds the first sample, and so checks the file's structure. Call it before `advance`. A request whose
  /// `samples_in_file` is 0 takes that number from the file.
  void start() { find_parts(); }
  [[nodiscard]] uint64_t samples_in_file() const { return request_.samples_in_file; }

  /// The path of the file's largest dataset, or nothing if it has none or one of those that are read by
  /// default.
  std::optional<std::string> find_dataset_to_name() {
    std::optional<std::string> largest;
    with_structure([&] {
      const Hdf5File file(memory_);
      if (!has_link(file, "records") && !has_link(file, "records_0")) largest = largest_dataset(file);
    });
    return largest;
  }

  uint64_t advance() override {
    if (parts_.empty()) find_parts();
    if (parts_.front().range.length > 0) read_piece(parts_.front());
    if (part_left_ == 0) parts_.pop_front();
    if (parts_.empty() && cursor_.at_end) {
      ++samples_done_;
      cursor_ = {};
    }
    return samples_done_;
  }

  [[nodiscard]] uint64_t sample_bytes() const override { return sample_bytes_; }

 private:
  /// Makes one read of a part. A deflated part is inflated only to verify its checksum.
  void read_piece(const SamplePart& part) {
    if (part_left_ == 0) {
      part_left_ = part.range.length;
      input_.select(part.range.offset, part.range.length, kLargestPartRead);
      inflater_.reset();
      if (part.deflated && request_.checksums) inflater_.emplace(Wrapping::kZlib);
    }
    const Bytes bytes = input_.next().bytes;
    part_left_ -= bytes.size();
    if (!inflater_) return;
    const bool sound = inflater_->add(bytes, [](Bytes /*plain*/) {});
    const bool is_cut_short = part_left_ == 0 && !inflater_->finished();
    if (!sound || is_cut_short) {
      throw damaged(request_,
                    fmt::format("the chunk at byte {} does not inflate, or does not match its checksum",
                                part.range.offset));
    }
  }

  /// Reads a range of structure into memory. The library's lock must not be held.
  void fetch_structure(FileRange range) {
    const uint64_t length =
        std::min(std::max(range.length, kSmallestStructureRead), memory_.size - range.offset);
    if (structure_bytes_ > kKeptStructureBytes && structure_gave_part_) {
      memory_.structure = {};
      structure_bytes_ = 0;
      structure_gave_part_ = false;
    }
    structure_bytes_ += length;
    if (structure_bytes_ > kMostStructureBytes)
      throw unsupported(request_, "its HDF5 structure is above 256 MiB");
    std::string bytes = read_range(input_, range.offset, length);
    memory_.structure.keep(range.offset, std::move(bytes));
  }

  /// Steps 1 and 2: calls `search` until the library has had all the structure that it asked for.
  void with_structure(const std::function<void()>& search) {
    for (;;) {
      memory_.missing.reset();
      try {
        search();
      } catch (const Hdf5Failure&) {
        // A failure is the file's fault only if the library had all the bytes that it asked for.
        if (!memory_.missing) throw damaged(request_, "it is cut short, or its HDF5 structure is not sound");
      }
      if (!memory_.missing) return;
      fetch_structure(*memory_.missing);
    }
  }

  /// Queues the next parts of the current sample, at least one.
  void find_parts() {
    thread_local std::optional<Hdf5KnownLayout> known;
    const uint64_t sample = request_.first + samples_done_;
    if (known && has_only_its_start() && known->describes(memory_, request_.samples_in_file, names_)) {
      with_structure([&] { queue_known_parts(*known, sample); });
      return;
    }
    with_structure([&] { search_datasets(sample); });
    const bool is_contiguous = cursor_.at_end && cursor_.first_sample.size() == cursor_.dataset;
    if (!is_contiguous || !has_only_its_start()) return;
    known = {.file_size = memory_.size,
             .samples_in_file = request_.samples_in_file,
             .dataset_names = names_,
             .start = memory_.structure.pieces().at(0).substr(0, memory_.structure_end),
             .first_sample = cursor_.first_sample};
  }

  /// Whether the first read has brought all the structure that was needed so far. Only then does a known
  /// layout leave the reads of storage as they are.
  [[nodiscard]] bool has_only_its_start() const { return memory_.structure_end <= kSmallestStructureRead; }

  void queue_known_parts(const Hdf5KnownLayout& layout, uint64_t sample) {
    sample_bytes_ = 0;
    for (const FileRange& first : layout.first_sample) {
      queue_part(contiguous_part(first, sample));
      sample_bytes_ += first.length;
    }
    cursor_.at_end = true;
  }

  /// The dataset at the cursor: one of those that the workload names, or else of DLIO's. Nothing after the
  /// last.
  [[nodiscard]] std::optional<std::string> dataset_name(hid_t file) const {
    if (!names_.empty())
      return cursor_.dataset < names_.size() ? std::optional(names_[cursor_.dataset]) : std::nullopt;
    std::string numbered_name = fmt::format("records_{}", cursor_.dataset);
    if (has_link(file, numbered_name)) return numbered_name;
    return cursor_.dataset == 0 ? std::optional("records") : std::nullopt;
  }

  /// Step 1: goes on from the cursor, until the sample has no more parts, the queue is full, or structure is
  /// missing. It and the functions that it calls may throw Hdf5Failure, for missing structure as for damage.
  void search_datasets(uint64_t sample) {
    const Hdf5File file(memory_);
    for (;;) {
      const std::optional<std::string> name = dataset_name(file);
      if (memory_.missing) return;
      if (!name) break;
      const Hdf5Id dataset(open_dataset(file, *name));
      const bool is_finished = search_dataset(dataset, sample);
      if (!is_finished) return;
    }
    cursor_.at_end = true;
    sample_bytes_ = cursor_.sample_bytes;
  }

  /// Opens a dataset, which the caller closes. Throws `kUnsupported` when the name stands for anything else.
  [[nodiscard]] hid_t open_dataset(hid_t file, const std::string& name) const {
    H5L_info_t link{};
    const herr_t status = H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT);
    if (status < 0) {
      if (memory_.missing || has_link(file, name)) throw Hdf5Failure();
      if (is_generated(request_) && !names_.empty()) {
        throw usage_error(
            fmt::format("{} was generated, and so has no dataset named `{}`", request_.path, name),
            "remove dataset.hdf5.datasets from the workload");
      }
      throw unsupported(request_,
                        names_.empty() ? "it has no dataset named `records` or `records_0`"
                                       : "it has no dataset named `" + name + "`",
                        "name the datasets of samples in dataset.hdf5.datasets");
    }
    if (link.type != H5L_TYPE_HARD) throw unsupported(request_, "`" + name + "` is a link");
    const hid_t dataset = H5Dopen2(file, name.c_str(), H5P_DEFAULT);
    if (dataset >= 0) return dataset;
    if (memory_.missing) throw Hdf5Failure();
    if (met_newer_structure()) {
      throw unsupported(request_, "its HDF5 format is newer than this build's library, " + hdf5_version(),
                        "use feedbench's portable archive, which has a current libhdf5, or write the files "
                        "with h5py's libver='v110'");
    }
    // If the name does not open as a group either, this line throws Hdf5Failure.
    const Hdf5Id group(H5Gopen2(file, name.c_str(), H5P_DEFAULT));
    throw unsupported(request_, "`" + name + "` is a group, and not a dataset");
  }

  /// Queues the sample's parts in one dataset, and moves the cursor to the next dataset. Returns false if it
  /// has stopped within this dataset because the queue is full.
  bool search_dataset(hid_t dataset, uint64_t sample) {
    const Hdf5Id creation(H5Dget_create_plist(dataset));
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
      throw unsupported(request_, "its samples lie in other files");
    const Hdf5Id space(H5Dget_space(dataset));
    const Hdf5Dims shape = checked_shape(space);
    if (shape[0] == 0) throw unsupported(request_, "its dataset is empty");
    const uint64_t elements_per_sample = checked(H5Sget_simple_extent_npoints(space)) / shape[0];
    const uint64_t bytes_per_sample = elements_per_sample * element_bytes_of(dataset);
    if (bytes_per_sample == 0) throw unsupported(request_, "its samples are empty");

    if (layout == H5D_CHUNKED) {
      const bool is_finished = search_chunks(dataset, creation, shape, sample);
      if (!is_finished) return false;
    } else if (layout == H5D_COMPACT) {
      // A compact dataset lies within the structure, which has been read already.
      queue_part(SamplePart());
    } else {
      search_contiguous(dataset, sample, bytes_per_sample);
    }
    ++cursor_.dataset;
    cursor_.corner.clear();
    cursor_.sample_bytes += bytes_per_sample;
    return true;
  }

  /// The shape of a dataset's space. Throws unless its first axis has the workload's number of samples.
  Hdf5Dims checked_shape(hid_t space) {
    Hdf5Dims shape(checked(H5Sget_simple_extent_ndims(space)));
    if (shape.empty()) throw unsupported(request_, "its dataset has no axis of samples");
    checked(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
    if (request_.samples_in_file == 0) request_.samples_in_file = shape[0];
    if (request_.is_own && cursor_.dataset > 0 && shape[0] != request_.samples_in_file)
      throw unsupported(request_, "its datasets differ in the length of their first axis",
                        "name only datasets with one entry for each sample in dataset.hdf5.datasets");
    if (shape[0] != request_.samples_in_file)
      throw wrong_sample_count(request_, shape[0], Truncation::kRuledOut);
    return shape;
  }

  /// Queues the chunks that hold some of the sample, from the cursor on. Returns false if it has stopped
  /// because the queue is full.
  bool search_chunks(hid_t dataset, hid_t creation, const Hdf5Dims& shape, uint64_t sample) {
    Hdf5Dims chunk(shape.size());
    checked(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
    if (std::ranges::count(chunk, 0) > 0) throw Hdf5Failure();
    // Under any other filter a chunk is read without a check.
    const bool deflated = has_only_deflate(creation);

    // The sample lies in one layer of chunks along the first axis, and in all chunks along the other axes.
    Hdf5Dims low(shape.size());
    low[0] = sample - (sample % chunk[0]);
    Hdf5Dims high = shape;
    high[0] = sample + 1;
    // libhdf5 reads a chunk whole if it has filters or fits the cache, and then finds it there for the next
    // sample.
    auto chunk_bytes = static_cast<double>(element_bytes_of(dataset));
    double layer_bytes = chunk_bytes * static_cast<double>(chunk[0]);
    for (size_t axis = 0; axis < chunk.size(); ++axis) {
      chunk_bytes *= static_cast<double>(chunk[axis]);
      if (axis > 0) layer_bytes *= static_cast<double>(divide_up(shape[axis], chunk[axis]) * chunk[axis]);
    }
    const bool reads_only_its_share = H5Pget_nfilters(creation) == 0 && chunk_bytes > kChunkCacheBytes;
    const bool is_cached = sample > request_.first && sample != low[0] && layer_bytes <= kChunkCacheBytes;
    if (is_cached) {
      queue_part(SamplePart());
      return true;
    }

    if (cursor_.corner.empty()) cursor_.corner = low;
    // The structure may have been read again since the cursor stopped, and the file may have changed.
    if (cursor_.corner.size() != shape.size()) throw Hdf5Failure();

    while (parts_.size() < kMostQueuedParts) {
      SamplePart part = find_chunk(dataset, cursor_.corner, deflated);
      if (reads_only_its_share) {
        part.range.length /= chunk[0];
        part.range.offset += part.range.length * (sample - low[0]);
      }
      queue_part(part);
      const bool has_more = move_to_next_chunk(cursor_.corner, chunk, low, high);
      if (!has_more) return true;
    }
    return false;
  }

  /// Finds a chunk by having the library read it. The driver notes the place and moves no bytes.
  SamplePart find_chunk(hid_t dataset, const Hdf5Dims& corner, bool deflated) {
    void* unused_buffer = this;
    uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
    const herr_t status =
        H5Dread_chunk1(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, unused_buffer);
#else
    const herr_t status = H5Dread_chunk(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, unused_buffer);
#endif
    if (status >= 0) return stored_part(memory_.last_sample_access, deflated && skipped_filters == 0);
    if (memory_.missing || is_chunk_written(dataset, corner)) throw Hdf5Failure();
    return unwritten_part();
  }

  void search_contiguous(hid_t dataset, uint64_t sample, uint64_t bytes_per_sample) {
    const FileRange first{.offset = H5Dget_offset(dataset), .length = bytes_per_sample};
    if (first.offset == HADDR_UNDEF) {
      queue_part(unwritten_part());
      return;
    }
    queue_part(contiguous_part(first, sample));
    cursor_.first_sample.push_back(first);
  }

  /// A sample of a contiguous dataset whose first sample lies at `first`.
  [[nodiscard]] SamplePart contiguous_part(FileRange first, uint64_t sample) const {
    return stored_part({.offset = first.offset + (sample * first.length), .length = first.length},
                       /*deflated=*/false);
  }

  /// A part at a place that the library has named, which must lie inside the file.
  [[nodiscard]] SamplePart stored_part(FileRange range, bool deflated) const {
    if (range.length == 0 || range.offset > memory_.size || range.length > memory_.size - range.offset)
      throw Hdf5Failure();
    return {.range = range, .deflated = deflated};
  }

  /// A part that was never written. libhdf5 would give the dataset's fill value for it, with no read. A
  /// generated file has no such part.
  [[nodiscard]] SamplePart unwritten_part() const {
    if (is_generated(request_) || memory_.missing) throw Hdf5Failure();
    return {};
  }

  void queue_part(const SamplePart& part) {
    // The library passes over some reads that fail, and what it says after such a read cannot be trusted.
    if (memory_.missing) throw Hdf5Failure();
    ++cursor_.parts_found;
    if (cursor_.parts_found > kMostHdf5Chunks)
      throw unsupported(request_, fmt::format("a sample has more than {} chunks", kMostHdf5Chunks));
    parts_.push_back(part);
    structure_gave_part_ = true;
  }

  Input& input_;
  ReadRequest request_;
  Strings names_;  ///< Of the datasets to read, if the workload names them.
  Hdf5Memory memory_;
  uint64_t structure_bytes_ = 0;  ///< Bytes of structure in `memory_`.
  /// Whether a part has been found since the structure was last forgotten. Without that progress it is not
  /// forgotten again, since fetching and forgetting could then go on for ever.
  bool structure_gave_part_ = false;
  SampleCursor cursor_;
  std::deque<SamplePart> parts_;      ///< The parts of the current sample that are found, and not yet read.
  uint64_t part_left_ = 0;            ///< Unread bytes of the first of those parts, or 0 before it is begun.
  std::optional<Inflater> inflater_;  ///< Set while a deflated part is being verified.
  uint64_t samples_done_ = 0;
  uint64_t sample_bytes_ = 0;
};

}  // namespace

std::unique_ptr<SampleReader> read_hdf5(Input& input, const ReadRequest& request) {
  auto reader = std::make_unique<Hdf5Reader>(input, request);
  reader->start();
  return reader;
}

Census count_hdf5(const ReadRequest& request, uint64_t size) {
  ReadRequest any_number = request;
  any_number.samples_in_file = 0;
  const auto input = open_to_count(request);
  Hdf5Reader reader(*input, any_number);
  reader.start();
  // A sample of very many chunks has not been measured yet, and a compressed one takes less than it measures.
  const double decoded =
      static_cast<double>(reader.samples_in_file()) * static_cast<double>(reader.sample_bytes());
  const bool is_in_file = decoded > 0 && decoded < static_cast<double>(size);
  return Census::of(reader.samples_in_file(), is_in_file ? static_cast<uint64_t>(decoded) : size);
}

std::optional<Strings> recognize_hdf5(const UnknownFile& file) {
  if (!file.start.starts_with("\x89HDF\r\n\x1a\n")) return std::nullopt;
  const ReadRequest request{.path = file.path, .storage = file.storage, .is_own = true};
  const auto input = open_to_count(request);
  const std::optional<std::string> name = Hdf5Reader(*input, request).find_dataset_to_name();
  if (!name) return Strings();
  return Strings{fmt::format("dataset.hdf5.datasets=[{}]", list_word(*name))};
}

}  // namespace feedbench
