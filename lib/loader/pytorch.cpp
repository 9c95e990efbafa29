// The keys of PyTorch's DataLoader, and the choice between its three models: pytorch_indexed.cpp,
// pytorch_iterable.cpp and row_groups.cpp.

#include <algorithm>

#include "config/value_types.hpp"
#include "models.hpp"

namespace feedbench {
namespace {

constexpr const char* kWindowKey = "storage.storage_options.prefetch_window";
constexpr const char* kCoalesceKey = "storage.storage_options.coalesce_rgs";
/// The files in flight for each worker of the v3.0 loader, unless `kWindowKey` gives a number.
constexpr uint64_t kDefaultV3Window = 64;
/// The batches that each worker reads ahead when `reader.prefetch_size` is 0: PyTorch's `prefetch_factor`.
constexpr uint64_t kDefaultPrefetchFactor = 2;

/// The release of MLPerf Storage whose way of reading a file is modelled.
enum class LoaderVersion : uint8_t { kV2, kV3 };

/// Whether a worker opens a file for each sample, or keeps its files for the epoch.
enum class ReadType : uint8_t { kOnDemand, kMemory };

struct PytorchSettings {
  LoaderVersion version{};
  ReadType read_type{};
  bool iterable = false;
  uint64_t window = 0;  ///< Files or row groups in flight for each worker, or 0 for the version's default.
  uint64_t coalesced_groups = 0;

  // clang-format off
  Keys keys() {
    return {
      {"reader.loader_version", "v2.0", "pytorch: v3.0 reads a whole file in one call, and Parquet through a window of row groups, as MLPerf Storage v3.0 does",
       choice_of_enum(version, {{"v2.0", LoaderVersion::kV2}, {"v3.0", LoaderVersion::kV3}})},
      {"reader.read_type", "on_demand", "pytorch: on_demand opens a file for each sample; with memory, a worker keeps its files open, or loaded, for the epoch",
       choice_of_enum(read_type, {{"on_demand", ReadType::kOnDemand}, {"memory", ReadType::kMemory}})},
      {"reader.iterable", "false", "pytorch: each worker streams whole files, as with an IterableDataset. It always does where samples have no index", flag(iterable)},
      {kWindowKey, "0", "pytorch, on object storage or with O_DIRECT: files that each worker reads at once; 0 means 64 with loader_version v3.0, and otherwise 1. For Parquet under v3.0, row groups on any storage",
       whole(window, 0, kMostReadThreads)},
      {kCoalesceKey, "8", "Parquet under loader_version v3.0, on object storage: adjacent row groups in one request", whole(coalesced_groups, 1, 1e6)},
    };
  }
  // clang-format on
};

/// The batches that each worker may have begun or ready, besides the one that the training thread is using.
uint64_t prefetch_factor(const ReaderSettings& reader) {
  if (reader.prefetch_size == 0) return kDefaultPrefetchFactor;
  return divide_up(reader.prefetch_size, std::max<uint64_t>(reader.read_threads, 1));
}

const char* name_of_model(LoaderVersion version) {
  return version == LoaderVersion::kV3 ? "pytorch-v3.0" : "pytorch";
}

/// Workers that are given the indices of their samples.
class IndexedModel final : public LoaderModel {
 public:
  IndexedModel(const PytorchSettings& settings, LoaderContext context)
      : context_(std::move(context)), version_(settings.version), window_(choose_window(settings)) {
    pattern_.keeps_files = settings.read_type == ReadType::kMemory;
    pattern_.maps_files = context_.storage.mapped && context_.traits.mounted;
    if (version_ == LoaderVersion::kV3 || context_.traits.request_per_range) {
      // With many files in flight, a buffer for each whole file would not fit in memory.
      pattern_.whole_piece = window_ > 1 ? kMiB : kGiB;
    }
  }

  [[nodiscard]] std::string name() const override { return name_of_model(version_); }
  [[nodiscard]] bool reads_in_one_pass() const override { return pattern_.whole_piece > 0; }
  [[nodiscard]] uint64_t batches_ahead() const override {
    return context_.reader.read_threads + context_.reader.prefetch_size;
  }
  [[nodiscard]] Strings ineffective_keys() const override {
    Strings keys{kCoalesceKey, "reader.shuffle_size", "reader.shuffle_initial"};
    if (!window_applies()) keys.emplace_back(kWindowKey);
    return keys;
  }

  [[nodiscard]] uint64_t most_in_flight(const Pass& pass) const override {
    return std::max<uint64_t>(reader_threads(pass), 1);
  }

  [[nodiscard]] LoaderNeeds needs(const Dataset& dataset, const Pass& pass) const override {
    const uint64_t threads = reader_threads(pass);
    const bool keeps_open = pattern_.keeps_files && dataset.format().cost != Format::Cost::kWholeFile;
    // Each thread may come to keep every file, but each sample opens at most one.
    const uint64_t kept_files = keeps_open ? std::min(pass.samples_per_rank, threads * pass.files()) : 0;
    return needs_of_readers(context_, pattern_, dataset, threads, kept_files);
  }

  [[nodiscard]] std::unique_ptr<Loader> start(const LoaderSetup& setup) const override {
    if (setup.reader.read_threads == 0) return start_inline_loader(setup, pattern_);
    return start_indexed_loader(setup, pattern_, prefetch_factor(setup.reader), window_);
  }

 private:
  /// The threads that have something to read in the pass.
  [[nodiscard]] uint64_t reader_threads(const Pass& pass) const {
    const uint64_t workers = std::min(context_.reader.read_threads, pass.steps);
    return std::min(workers * window_, pass.samples_per_rank);
  }

  /// Reads through the page cache have no window, since the kernel's read-ahead does that work.
  [[nodiscard]] bool window_applies() const {
    return context_.traits.request_per_range || context_.storage.direct();
  }

  [[nodiscard]] uint64_t choose_window(const PytorchSettings& settings) const {
    if (!window_applies() || context_.reader.read_threads == 0) return 1;
    if (settings.window > 0) return settings.window;
    return version_ == LoaderVersion::kV3 ? kDefaultV3Window : 1;
  }

  LoaderContext context_;
  LoaderVersion version_;
  uint64_t window_;  ///< Files in flight for each worker.
  ReadPattern pattern_;
};

/// Workers that each stream files of their own.
class IterableModel : public LoaderModel {
 public:
  IterableModel(const PytorchSettings& settings, LoaderContext context)
      : context_(std::move(context)), version_(settings.version) {
    if (version_ == LoaderVersion::kV3 || context_.traits.request_per_range) pattern_.whole_piece = kGiB;
  }

  [[nodiscard]] std::string name() const override { return name_of_model(version_); }
  [[nodiscard]] bool reads_in_one_pass() const override { return pattern_.whole_piece > 0; }
  [[nodiscard]] bool streams_files() const override { return true; }
  [[nodiscard]] uint64_t workers_with_own_batches() const override {
    return std::max<uint64_t>(context_.reader.read_threads, 1);
  }
  [[nodiscard]] uint64_t batches_ahead() const override {
    return workers_with_own_batches() * prefetch_factor(context_.reader);
  }
  [[nodiscard]] uint64_t most_in_flight(const Pass& pass) const override { return workers_with_files(pass); }
  [[nodiscard]] Strings ineffective_keys() const override {
    return {kWindowKey, kCoalesceKey, "reader.read_type"};
  }

  [[nodiscard]] LoaderNeeds needs(const Dataset& dataset, const Pass& /*pass*/) const override {
    return needs_of_readers(context_, pattern_, dataset, context_.reader.read_threads, /*kept_files=*/0);
  }

  [[nodiscard]] std::unique_ptr<Loader> start(const LoaderSetup& setup) const override {
    if (setup.reader.read_threads == 0) return start_inline_loader(setup, pattern_);
    return start_iterable_loader(setup, pattern_, prefetch_factor(setup.reader));
  }

 protected:
  [[nodiscard]] uint64_t workers_with_files(const Pass& pass) const {
    const uint64_t files = divide_up(pass.samples_per_rank, pass.samples_per_file());
    return std::clamp<uint64_t>(files, 1, workers_with_own_batches());
  }

  LoaderContext context_;

 private:
  LoaderVersion version_;
  ReadPattern pattern_{.streams_files = true};
};

/// The same workers as MLPerf Storage v3.0 has them for Parquet.
class RowGroupModel final : public IterableModel {
 public:
  RowGroupModel(const PytorchSettings& settings, const LoaderContext& context)
      : IterableModel(settings, context) {
    constexpr uint64_t kMostRequests = 32;
    constexpr uint64_t kDirectBufferBytes = 32 * kMiB;  // Of all threads together.
    pattern_ = {.prefetch_factor = prefetch_factor(context.reader),
                .window = settings.window > 0 ? settings.window : kDefaultV3Window,
                .is_on_object_store = context.traits.request_per_range};
    if (pattern_.is_on_object_store) {
      pattern_.window = std::min(pattern_.window, kMostRequests);
      pattern_.groups_per_fetch = settings.coalesced_groups;
    }
    if (context.storage.direct()) {
      const uint64_t reads = workers_with_own_batches() * pattern_.window * context.storage.io_depth;
      pattern_.largest_read = std::bit_floor(std::max(kDirectBufferBytes / reads, kSmallestBuffer));
    }
  }

  [[nodiscard]] uint64_t most_in_flight(const Pass& pass) const override {
    return workers_with_files(pass) * pattern_.window;
  }
  [[nodiscard]] Strings ineffective_keys() const override {
    Strings keys{"reader.read_type", "reader.pre_buffer"};
    if (!pattern_.is_on_object_store) keys.emplace_back(kCoalesceKey);
    return keys;
  }

  [[nodiscard]] LoaderNeeds needs(const Dataset& dataset, const Pass& /*pass*/) const override {
    const uint64_t threads = workers_with_own_batches() * pattern_.window;
    LoaderNeeds all = needs_of_readers(context_, {}, dataset, threads, /*kept_files=*/0);
    all.buffer_bytes =
        threads *
        (context_.storage.direct() ? context_.storage.io_depth * pattern_.largest_read : kSmallestBuffer);
    return all;
  }

  [[nodiscard]] std::unique_ptr<Loader> start(const LoaderSetup& setup) const override {
    return start_row_group_loader(setup, pattern_);
  }

 private:
  static constexpr uint64_t kSmallestBuffer = 64 * kKiB;
  RowGroupPattern pattern_;
};

std::unique_ptr<LoaderModel> make_pytorch_model(const Values& values, const LoaderContext& context) {
  const auto settings = values.get<PytorchSettings>();
  if (context.files.has_row_groups && settings.version == LoaderVersion::kV3)
    return std::make_unique<RowGroupModel>(settings, context);
  if (context.files.must_be_streamed || settings.iterable)
    return std::make_unique<IterableModel>(settings, context);
  return std::make_unique<IndexedModel>(settings, context);
}

}  // namespace

LoaderType pytorch_loader_type() {
  return {.name = "pytorch", .keys = keys_of<PytorchSettings>(), .make = make_pytorch_model};
}

}  // namespace feedbench
