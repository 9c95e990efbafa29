// The loaders on files with unequal numbers of samples of unequal sizes.

#include <map>
#include <mutex>

#include "job_support.hpp"
#include "storage/simulated.hpp"

using namespace feedbench;

namespace {

/// A generated dataset on simulated storage, which notes the ranges that are read of each data file.
class WatchedDataset {
 public:
  explicit WatchedDataset(const std::string& overrides)
      : job_(job_of("unet3d", overrides)),
        dataset_(Dataset::of(job_.values, builtin_registry().formats)),
        model_(make_loader_model(builtin_registry().loaders, job_.values, {.mounted = true},
                                 FileTraits::of(dataset_.format(), dataset_.uneven))),
        storage_(simulated_storage({.files = [this](const std::string& path) { return open(path); }})) {}

  [[nodiscard]] Pass pass(uint64_t ranks) const {
    const Pass all{.counts = dataset_.counts[kTrain],
                   .batch_size = job_.values.get<ReaderSettings>().batch_size,
                   .ranks = ranks,
                   .workers = model_->workers_with_own_batches()};
    return all.with_steps();
  }

  /// Takes every batch of a rank's shard. Reads that only find the shard's start are not noted.
  void read_epoch(const Shard& shard) {
    LoaderSetup setup{.storage = *storage_,
                      .format = dataset_.format(),
                      .files = dataset_.file_set(kTrain),
                      .shard = shard,
                      .reader = job_.values.get<ReaderSettings>()};
    is_watching_ = false;
    if (model_->streams_files()) setup.shard = with_start_located(setup);
    is_watching_ = true;
    const auto loader = model_->start(setup);
    for (uint64_t step = 0; step < shard.pass().steps; ++step) loader->next();
    loader->finish();
  }

  /// How often each read of at least `least` bytes was made, by its file and offset.
  [[nodiscard]] std::map<std::pair<std::string, uint64_t>, uint64_t> reads_of(uint64_t least) const {
    std::map<std::pair<std::string, uint64_t>, uint64_t> times;
    for (const auto& [path, range] : reads_) {
      if (range.length >= least) ++times[{path, range.offset}];
    }
    return times;
  }

 private:
  std::optional<FileImage> open(const std::string& path) {
    const FileImage image =
        simulated_file(*dataset_.formats, dataset_.spec, dataset_.folder, path).value_or(FileImage());
    return FileImage{image.size, [this, image, path](uint64_t at, Buffer out) {
                       image.fill(at, out);
                       const std::lock_guard lock(mutex_);
                       if (is_watching_ && !path.ends_with(".idx"))
                         reads_.emplace_back(path, FileRange{.offset = at, .length = out.size()});
                     }};
  }

  Job job_;
  Dataset dataset_;
  std::unique_ptr<LoaderModel> model_;
  std::mutex mutex_;
  bool is_watching_ = false;
  std::vector<std::pair<std::string, FileRange>> reads_;
  std::unique_ptr<Storage> storage_;
};

}  // namespace

TEST_CASE("every loader delivers every step of unequal files, and no rank reads another's sample") {
  // Samples are longer than any header, and each is one read. Parquet's reads ignore their bytes, and are not
  // seen.
  constexpr uint64_t kSmallestSample = 2000;
  const std::string reading =
      GENERATE("dataset.format=tfrecord reader.data_loader=tensorflow", "dataset.format=tfrecord",
               "dataset.format=webdataset", "dataset.format=webdataset reader.data_loader=tensorflow",
               "dataset.format=indexed_binary", "dataset.format=indexed_binary reader.access=mmap",
               "dataset.format=parquet", "dataset.format=parquet reader.loader_version=v3.0");
  Random random(17);
  for (int trial = 0; trial < 25; ++trial) {
    const auto pick = [&](const char* key, uint64_t lowest, uint64_t highest) {
      return " " + std::string(key) + "=" + std::to_string(lowest + (random() % (highest - lowest + 1)));
    };
    std::string overrides =
        reading + " dataset.record_length_quantiles=[0:2000,100:3000] reader.transfer_size=0" +
        " dataset.num_samples_per_file_quantiles=[0:1,80:6,100:30] dataset.parquet.row_group_size=4";
    if (trial % 2 == 0) overrides += " reader.sample_shuffle=off";
    overrides += pick("dataset.num_files_train", 12, 30);
    overrides += pick("reader.batch_size", 1, 4);
    overrides += pick("reader.read_threads", 0, 4);
    overrides += pick("reader.prefetch_size", 0, 6);
    overrides += pick("reader.shuffle_size", 0, 10);
    overrides += pick("reader.shuffle_initial", 0, 3);
    overrides += pick("storage.storage_options.prefetch_window", 1, 4);
    INFO(overrides);
    WatchedDataset dataset(overrides);
    const Pass pass = dataset.pass(1 + (random() % 3));
    REQUIRE(pass.steps > 0);
    const Shuffle shuffle{.files = random(), .samples = random()};
    for (uint64_t rank = 0; rank < pass.ranks; ++rank) dataset.read_epoch(Shard(pass, rank, shuffle));
    if (contains(reading, "parquet")) continue;
    const auto samples = dataset.reads_of(kSmallestSample);
    REQUIRE(samples.size() >= pass.samples_used());
    REQUIRE(std::ranges::all_of(samples, [](const auto& sample) { return sample.second == 1; }));
  }
}
