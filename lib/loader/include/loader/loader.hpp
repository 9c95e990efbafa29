#pragma once

#include <memory>

#include "base/clock.hpp"
#include "config/time_model.hpp"
#include "dataset/dataset.hpp"
#include "dataset/shard.hpp"
#include "storage/backend.hpp"

namespace feedbench {

constexpr uint64_t kMostReadThreads = 1024;

/// The keys that every loader model honours.
struct ReaderSettings {
  std::string loader;
  uint64_t batch_size = 0;
  uint64_t eval_batch_size = 0;
  uint64_t read_threads = 0;
  uint64_t prefetch_size = 0;
  uint64_t transfer_size = 0;
  std::string file_shuffle;
  std::string sample_shuffle;
  TimeModel preprocess_time;

  Keys keys();
};

/// Reads one rank's shard for one epoch, the way a framework's data loader would. It keeps counts, never
/// samples. Reading begins at construction, and destruction stops it. Its methods throw what any reader has
/// met.
class Loader {
 public:
  virtual ~Loader() = default;
  /// Waits for the next batch, and returns when it became ready. Call it once for each step of the pass.
  virtual Instant next() = 0;
  /// After the last step: waits for the reads that are still under way. Returns the seconds, summed over the
  /// readers, for which they were ready to run but had no CPU.
  virtual double finish() = 0;
};

/// What one loader reads. The storage and the format must outlive the loader.
struct LoaderSetup {
  Storage& storage;
  const Format& format;
  FileSet files;
  Shard shard;
  ReaderSettings reader;
  bool checksums = true;
  uint64_t seed = 0;  ///< For drawn preprocessing times.
};

/// The most that one rank's loader takes.
struct LoaderNeeds {
  uint64_t threads = 0;
  uint64_t open_files = 0;
  uint64_t buffer_bytes = 0;
};

/// One framework's way of reading, with its settings.
class LoaderModel {
 public:
  virtual ~LoaderModel() = default;
  /// As results record it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Whether it reads a whole file from start to end, with no look at its end first.
  [[nodiscard]] virtual bool reads_in_one_pass() const = 0;
  /// About how many batches it reads before the first step.
  [[nodiscard]] virtual uint64_t batches_ahead() const = 0;
  /// How many files it streams side by side. A last round with fewer is slower than the others.
  [[nodiscard]] virtual uint64_t files_a_round() const { return 1; }
  /// The most opens and reads that it can keep in flight on one rank, for as long as the pass lasts.
  [[nodiscard]] virtual uint64_t most_in_flight(const Pass& pass) const = 0;
  /// Those of its own keys that have no effect on this storage.
  [[nodiscard]] virtual Strings idle_keys() const { return {}; }
  [[nodiscard]] virtual LoaderNeeds needs(const Dataset& dataset, const Pass& pass) const = 0;
  /// Begins to read one epoch's shard.
  [[nodiscard]] virtual std::unique_ptr<Loader> start(const LoaderSetup& setup) const = 0;
};

/// What a loader model may adapt to.
struct LoaderContext {
  ReaderSettings reader;
  StorageSettings storage;
  BackendTraits traits;  ///< Of the dataset's back end.
};

/// An entry of the table of loader models.
struct LoaderType {
  std::string name;  ///< Its value of `reader.data_loader`.
  Keys keys;         ///< Its own.
  /// It suits formats that are streams, where the others suit the rest.
  bool streams_files = false;
  std::unique_ptr<LoaderModel> (*make)(const Values& values, const LoaderContext& context) = nullptr;
};
using LoaderTypes = std::vector<LoaderType>;

/// The loader models that come with feedbench.
LoaderTypes builtin_loaders();
/// Values of `reader.data_loader` that name no model, and get the one that suits the format.
Strings stand_in_loaders();
/// The first that suits a format. Throws a usage error when none does.
const LoaderType& loader_for(const LoaderTypes& loaders, const Format& format);

/// Replaces a stand-in by its model, and the synthetic loader's format by the one that has no files. Returns
/// what the user should know of that.
Strings resolve_loader(Values& values, const LoaderTypes& loaders, const Formats& formats);
/// The model that resolved values name. Throws a usage error for settings that cannot be right.
std::unique_ptr<LoaderModel> make_loader_model(const LoaderTypes& loaders, const Values& values,
                                               const BackendTraits& traits);
/// The reader's keys that have no effect with that model and format.
Strings idle_reader_keys(const LoaderTypes& loaders, const Values& values, const BackendTraits& traits,
                         const Format& format);

}  // namespace feedbench
