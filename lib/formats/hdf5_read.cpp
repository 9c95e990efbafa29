#include <fmt/core.h>

#include <deque>

#include "compression.hpp"
#include "hdf5.hpp"

namespace feedbench {
namespace {

using Sizes = std::vector<hsize_t>;

constexpr uint64_t kStructureRead = 4 * kKiB;
constexpr uint64_t kMostStructure = 256 * kMiB;
constexpr uint64_t kMostChunksOfSample = 10'000'000;
constexpr uint64_t kLargestRead = kMiB;

/// Where some of a sample is stored.
struct Part : Span {
  bool deflated = false;
};

class Reader final : public SampleReader {
 public:
  Reader(Input& input, ReadRequest request)
      : input_(input), request_(std::move(request)), memory_{input.size()} {
    if (input.size() == 0) throw damaged(request_.path, "it is empty");
    fetch({0, 1});
    locate();
  }

  uint64_t advance() override {
    if (parts_.empty()) locate();
    const Part part = parts_.front();
    if (left_ == 0) {
      input_.select(part.offset, left_ = part.length, kLargestRead);
      inflater_.reset();
      if (part.deflated && request_.checksums) inflater_.emplace(Wrapping::kZlib);
    }
    const Bytes bytes = input_.next().bytes;
    left_ -= bytes.size();
    if (inflater_ && (!inflater_->add(bytes, [](Bytes) {}) || (left_ == 0 && !inflater_->finished()))) {
      throw damaged(
          request_.path,
          fmt::format("the chunk at byte {} does not inflate, or does not match its checksum", part.offset));
    }
    if (left_ == 0) parts_.pop_front();
    return parts_.empty() ? ++done_ : done_;
  }

  [[nodiscard]] uint64_t sample_bytes() const override { return sample_bytes_; }

 private:
  void fetch(Span span) {
    const uint64_t length = std::min(std::max(span.length, kStructureRead), memory_.size - span.offset);
    fetched_ += length;
    if (fetched_ > kMostStructure) throw damaged(request_.path, "its HDF5 structure is too large");
    memory_.known[span.offset] = read_range(input_, span.offset, length);
  }

  /// Finds the parts of the next sample. When the library lacks bytes, they are fetched and it starts over.
  void locate() {
    for (;;) {
      try {
        memory_.missing.reset();
        look_up(request_.first + done_);
        if (!memory_.missing) return;
      } catch (const Hdf5Failure&) {
        if (!memory_.missing)
          throw damaged(request_.path,
                        "it is cut short, or has no `records` dataset that " + hdf5_version() + " can read");
      }
      fetch(memory_.missing.value_or(Span()));
    }
  }

  void look_up(uint64_t sample) {
    const Hdf5File file(memory_);
    passed_ = 0;
    sample_bytes_ = 0;
    for (int number = 0;; ++number) {
      std::string name = fmt::format("records_{}", number);
      const bool exists = checked(H5Lexists(file, name.c_str(), H5P_DEFAULT)) > 0;
      if (!exists && number > 0) return;
      if (!exists) name = "records";
      H5L_info_t link{};
      if (H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD)
        throw Hdf5Failure();
      add_parts(Hdf5Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT)), sample);
    }
  }

  /// Those that an earlier try has found are kept.
  void add(const std::function<Part()>& find) {
    if (++passed_ > kMostChunksOfSample) throw Hdf5Failure();
    if (passed_ <= parts_.size()) return;
    const Part part = find();
    if (part.length == 0 || part.offset > memory_.size || part.length > memory_.size - part.offset)
      throw Hdf5Failure();
    parts_.push_back(part);
  }

  void add_parts(hid_t dataset, uint64_t sample) {
    const Hdf5Id space(H5Dget_space(dataset));
    const Hdf5Id creation(H5Dget_create_plist(dataset));
    Sizes shape(checked(H5Sget_simple_extent_ndims(space)));
    if (shape.empty() || H5Sget_simple_extent_dims(space, shape.data(), nullptr) < 0) throw Hdf5Failure();
    if (shape[0] != request_.samples_in_file) throw wrong_sample_count(request_, shape[0]);
    const uint64_t bytes =
        checked(H5Sget_simple_extent_npoints(space)) / shape[0] * H5Tget_size(Hdf5Id(H5Dget_type(dataset)));
    sample_bytes_ += bytes;
    if (H5Pget_layout(creation) != H5D_CHUNKED) {
      const haddr_t start = H5Dget_offset(dataset);
      if (start == HADDR_UNDEF) throw Hdf5Failure();
      return add([&] { return Part{{start + (sample * bytes), bytes}}; });
    }
    Sizes chunk(shape.size());
    checked(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
    if (std::ranges::count(chunk, 0) > 0) throw Hdf5Failure();
    // Under any other filter a chunk is read without a check.
    const bool deflated =
        H5Pget_nfilters(creation) == 1 &&
        H5Pget_filter2(creation, 0, nullptr, nullptr, nullptr, 0, nullptr, nullptr) == H5Z_FILTER_DEFLATE;
    Sizes low(shape.size());
    low[0] = sample / chunk[0] * chunk[0];
    shape[0] = sample + 1;
    Sizes corner = low;
    do {
      add([&] {
        // The driver notes the place, and moves no bytes, so any pointer serves.
        uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
        checked(H5Dread_chunk1(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, this));
#else
        checked(H5Dread_chunk(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, this));
#endif
        return Part{memory_.last_data, deflated && skipped_filters == 0};
      });
    } while (next_chunk(corner, chunk, low, shape));
  }

  Input& input_;
  ReadRequest request_;
  Hdf5Memory memory_;
  uint64_t fetched_ = 0;
  std::deque<Part> parts_;  ///< What is left of the current sample.
  uint64_t passed_ = 0;
  uint64_t left_ = 0;  ///< Of the first part, once it is begun.
  std::optional<Inflater> inflater_;
  uint64_t done_ = 0;
  uint64_t sample_bytes_ = 0;
};

}  // namespace

std::unique_ptr<SampleReader> read_hdf5(Input& input, const ReadRequest& request) {
  return make_reader<Reader>(input, request);
}

}  // namespace feedbench
