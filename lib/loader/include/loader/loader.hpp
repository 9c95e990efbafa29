#pragma once

// Models of the data loaders of training frameworks. A `LoaderType` is an entry of the table of loaders. With
// a job's settings it makes a `LoaderModel`, which starts one `Loader` on each rank for each epoch and each
// evaluation. The training thread is the rank's main thread, on which the accelerator runs.

#include <memory>

#include "base/clock.hpp"
#include "config/time_model.hpp"
#include "dataset/dataset.hpp"
#include "dataset/shard.hpp"
#include "formats/index_cache.hpp"
#include "storage/backend.hpp"
#include "storage/read_sizes.hpp"

namespace feedbench {

/// The upper limit of `reader.read_threads`, and of the other keys that count a rank's threads.
constexpr uint64_t kMostReadThreads = 1024;

/// Whether and how an epoch's order is shuffled.
enum class Shuffling : uint8_t {
  kOff,
  kSeed,    ///< From `train.seed`, so that a run can be repeated.
  kRandom,  ///< Differently in every run.
};

/// The values of the keys that every loader model honours.
struct ReaderSettings {
  std::string loader;            ///< The name of a `LoaderType`.
  uint64_t batch_size = 0;       ///< Samples in a training batch of one rank.
  uint64_t eval_batch_size = 0;  ///< Samples in an evaluation batch of one rank.
  /// For each rank. With 0 the training thread does the reading. A model may start more threads: the one of
  /// TensorFlow streams this many files at once, with three threads for each. See `LoaderNeeds::threads`.
  uint64_t read_threads = 0;
  uint64_t prefetch_size = 0;  ///< Batches that are read ahead.
  uint64_t transfer_size = 0;  ///< Bytes in one read of a format that is a stream.
  ReadSizes read_sizes;        ///< If set, they replace the sizes of all reads.
  Shuffling file_shuffle{};
  Shuffling sample_shuffle{};
  uint64_t shuffle_size = 0;  ///< See `shuffle_buffer`.
  uint64_t shuffle_initial =
      0;                      ///< Above 0, a worker's buffer starts with this many, and grows as it is used.
  TimeModel preprocess_time;  ///< Seconds that a reader sleeps for each sample.
  double handover_time = 0;   ///< Seconds that the training thread takes to receive a batch that is ready.

  /// The keys that fill these fields. They refer to this object, which must outlive their use.
  Keys keys();
  /// The samples that a loader which streams files holds back, to shuffle them.
  [[nodiscard]] uint64_t shuffle_buffer() const {
    return sample_shuffle == Shuffling::kOff ? 0 : shuffle_size;
  }
};

/// Reads one rank's shard for one epoch, the way a framework's data loader would. It counts samples and never
/// keeps their bytes. Reader threads start at construction. The destructor stops them, and waits for the
/// calls on storage that are under way.
///
/// Only the thread that started the loader, the training thread, may call it. After a method has thrown, the
/// only thing left to do is to destroy the loader.
class Loader {
 public:
  virtual ~Loader() = default;
  /// Waits for the next batch, and returns the moment at which it became ready, which may be long past. Call
  /// it at most once for each step of the pass. Throws the first error that any reader has met.
  virtual Instant next() = 0;
  /// Waits for the remaining reads and ends the readers; call it once, after the last step. Returns the
  /// seconds, summed over the readers, for which they were ready to run but had no CPU. May throw a reader's
  /// error.
  virtual double finish() = 0;
  /// Takes the place of `finish` before the last step. It waits only for the calls that are under way.
  virtual double stop() = 0;
};

/// What one loader reads, and how. The storage and the format must outlive the loader.
struct LoaderSetup {
  Storage& storage;
  const Format& format;
  FileSet files;  ///< The files of the split that the shard belongs to.
  Shard shard;    ///< Its pass must have at least one step.
  ReaderSettings reader;
  bool checksums = true;  ///< Whether to verify the checksums that the format has.
  uint64_t seed = 0;      ///< For preprocessing times that are drawn from a distribution.
  /// The indexes of files that this loader has read. Copies share them.
  std::shared_ptr<IndexCache> indexes = std::make_shared<IndexCache>();
};

/// The most resources that one rank's loader holds at a time.
struct LoaderNeeds {
  uint64_t threads = 0;       ///< Reader threads, without the training thread.
  uint64_t open_files = 0;    ///< File descriptors.
  uint64_t buffer_bytes = 0;  ///< Read buffers of all reader threads together.
};

/// One framework's way of reading, with a job's settings. It never changes, so any thread may call it. Only
/// `start` touches storage.
class LoaderModel {
 public:
  virtual ~LoaderModel() = default;
  /// The name that results record, such as "pytorch-v3.0".
  [[nodiscard]] virtual std::string name() const = 0;
  /// Whether the loader reads a whole file from start to end, without reading the file's end first.
  [[nodiscard]] virtual bool reads_in_one_pass() const = 0;
  /// About how many batches the loader reads ahead of the training thread.
  [[nodiscard]] virtual uint64_t batches_ahead() const = 0;
  /// How many files the loader streams side by side. Once fewer are left in a shard, it reads more slowly.
  [[nodiscard]] virtual uint64_t files_a_round() const { return 1; }
  /// Whether it reads a shard by its extents, and not sample by sample.
  [[nodiscard]] virtual bool streams_files() const { return false; }
  /// The `Pass::workers` of this loader.
  [[nodiscard]] virtual uint64_t workers_with_own_batches() const { return 0; }
  /// The most opens and reads that one rank's loader can keep in flight throughout the pass. At least 1.
  [[nodiscard]] virtual uint64_t most_in_flight(const Pass& pass) const = 0;
  /// The names of the model's own keys that have no effect on this storage.
  [[nodiscard]] virtual Strings ineffective_keys() const { return {}; }
  /// The most that one rank's loader holds during a pass over the dataset.
  [[nodiscard]] virtual LoaderNeeds needs(const Dataset& dataset, const Pass& pass) const = 0;
  /// Starts a loader for one epoch's shard. The loader copies `setup`, and may outlive this model. Throws
  /// `std::system_error` when a thread cannot be started.
  [[nodiscard]] virtual std::unique_ptr<Loader> start(const LoaderSetup& setup) const = 0;
};

/// What the dataset's files allow a loader.
struct FileTraits {
  /// No sample can be reached without reading those before it, or others beside it.
  bool must_be_streamed = false;
  bool has_row_groups = false;  ///< The format has `Format::row_groups`.

  /// `uneven` is as in `FileSet::uneven`.
  static FileTraits of(const Format& format, bool uneven);
};

/// The settings outside its own keys that a loader model may adapt to.
struct LoaderContext {
  ReaderSettings reader;
  StorageSettings storage;
  BackendTraits traits;  ///< Of the dataset's back end.
  FileTraits files;
};

/// An entry of the table of loader models.
struct LoaderType {
  std::string name;  ///< The value of `reader.data_loader` that chooses this model.
  Keys keys;         ///< The keys that only this model reads.
  /// True for a model that suits formats of `Format::Cost::kStream`, false for one that suits the rest.
  bool streams_files = false;
  /// Makes the model from a job's values. The model keeps no reference to either argument.
  std::unique_ptr<LoaderModel> (*make)(const Values& values, const LoaderContext& context) = nullptr;
};
/// The table of loader models, in order of preference.
using LoaderTypes = std::vector<LoaderType>;

/// The loader models that come with feedbench.
LoaderTypes builtin_loaders();
/// The values of `reader.data_loader` that are aliases for whichever model suits the dataset's format.
Strings stand_in_loaders();
/// The first entry of `loaders` that suits the format. Throws a usage error when none does.
const LoaderType& loader_for(const LoaderTypes& loaders, const Format& format);

/// If `reader.data_loader` is an alias, sets it to the model that suits the format. The alias "synthetic"
/// also sets `dataset.format` to the format that has no files. Returns notes for the user. Throws a usage
/// error when the tables have no such model or format.
Strings resolve_loader(Values& values, const LoaderTypes& loaders, const Formats& formats);
/// Makes the model that `reader.data_loader` names, which must be in `loaders`: call `resolve_loader` first.
/// `traits` are those of the dataset's back end. Throws a usage error for settings that cannot be right.
std::unique_ptr<LoaderModel> make_loader_model(const LoaderTypes& loaders, const Values& values,
                                               const BackendTraits& traits, const FileTraits& files = {});
/// The names of the loaders' keys that have no effect with the chosen model, back end and format. Call
/// `resolve_loader` first. Throws a usage error for settings that cannot be right.
Strings ineffective_reader_keys(const LoaderTypes& loaders, const Values& values, const BackendTraits& traits,
                                const Dataset& dataset);

/// For a loader that streams files: the same shard, which knows the byte at which it starts. Where the shard
/// begins inside a file without an index, that takes reads which no real job makes, so call it outside the
/// timing. It evicts what it has read. Throws the errors of the storage and the format.
Shard with_start_located(const LoaderSetup& setup);

}  // namespace feedbench
