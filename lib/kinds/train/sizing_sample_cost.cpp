#include "sizing_sample_cost.hpp"

#include <algorithm>
#include <cmath>

#include "storage/metered.hpp"
#include "storage/simulated.hpp"

namespace feedbench {
namespace {

/// The job's dataset, cut down to one file of the mean size.
Dataset one_mean_file(const Dataset& whole) {
  Dataset dataset = whole;
  dataset.folder = "/sizing";
  dataset.spec.files = {1, 0};
  dataset.spec.subfolders = {};
  dataset.spec.kind.record_length_stdev = 0;
  dataset.spec.kind.sample_sizes = {};
  dataset.spec.kind.file_samples = {};
  return dataset;
}

/// Whether feedbench can make and read a file of the dataset within some seconds.
bool is_quick_to_read(const Dataset& dataset) {
  constexpr uint64_t kMostSamples = 10'000'000;
  constexpr double kMostPlainBytes = 4.0 * kGiB;
  constexpr double kMostEncodedBytes = 256.0 * kMiB;
  const Format& format = dataset.format();
  const DatasetKind& kind = dataset.spec.kind;
  if (format.source != Format::Source::kGenerated || kind.samples_per_file > kMostSamples) return false;
  const double bytes = static_cast<double>(kind.samples_per_file) * kind.record_length;
  const bool is_encoded = is_compressed(format, kind.encoding) || format.writes_text;
  if (bytes > (is_encoded ? kMostEncodedBytes : kMostPlainBytes)) return false;
  try {
    dataset.spec.check_shapes(*dataset.formats);
  } catch (const Error&) {
    // A user's own files may have a shape that feedbench reads and does not write.
    return false;
  }
  return format.is_slow_to_lay_out == nullptr ||
         !format.is_slow_to_lay_out(dataset.spec.content(kTrain, 0, nominal_shape(kind)));
}

/// What it costs in all to read the first `samples` of the one file of `dataset`.
SampleCost count_calls(const Training& training, const Dataset& dataset, uint64_t samples) {
  const auto file_at = [&](const std::string& path) {
    return simulated_file(*dataset.formats, dataset.spec, dataset.folder, path);
  };
  Activities activities;
  MeteredStorage storage(simulated_storage({.files = file_at}), activities);
  const Pass pass{.counts = dataset.spec.counts(kTrain),
                  .batch_size = samples,
                  .ranks = 1,
                  .workers = std::min<uint64_t>(training.loader->workers_with_own_batches(), 1)};
  LoaderSetup setup{.storage = storage,
                    .format = dataset.format(),
                    .files = dataset.file_set(kTrain),
                    .shard = Shard(pass.with_steps(1), 0, {}),
                    .reader = training.reader,
                    .checksums = training.storage.checksums};
  setup.files.encoding = dataset.spec.kind.encoding;
  setup.files.uneven = training.dataset.uneven;
  setup.reader.read_threads = 0;
  setup.reader.sample_shuffle = Shuffling::kOff;
  setup.reader.preprocess_time = {};

  const auto loader = training.loader->start(setup);
  loader->next();
  loader->finish();
  const IoStats calls = storage.take();
  return {.bytes = static_cast<double>(calls[Operation::kRead].bytes),
          .opens = static_cast<double>(calls[Operation::kOpen].latency.count()),
          .reads = static_cast<double>(calls[Operation::kRead].latency.count()),
          .is_counted = true};
}

/// The share of an epoch's samples that are the first which their reader takes from a file. Only those pay
/// for what a reader keeps: an index, a mapping, an open file or its bytes.
double share_of_first_samples(const Training& training, uint64_t ranks, bool keeps_files) {
  const ReaderSettings& reader = training.reader;
  const auto per_file = static_cast<double>(training.dataset.spec.kind.samples_per_file);
  // A rank's workers share their indexes and mappings, but each keeps its own files.
  const bool is_by_worker = keeps_files && !training.storage.mapped && reader.read_threads > 0;
  const double workers = is_by_worker ? static_cast<double>(reader.read_threads) : 1;
  if (reader.sample_shuffle == Shuffling::kOff) {
    const double batches = std::ceil(per_file / static_cast<double>(reader.batch_size));
    return std::min(workers, batches) / per_file;
  }
  const double readers = workers * static_cast<double>(ranks);
  const double readers_of_a_file = readers * (1 - std::pow(1 - (1 / readers), per_file));
  return readers_of_a_file / per_file;
}

/// For a loader that reads sample by sample.
SampleCost count_by_sample(const Training& training, const Dataset& dataset, double first_share) {
  constexpr double kMostLaterSamples = 256;
  constexpr double kMostLaterBytes = 64.0 * kMiB;
  const SampleCost first = count_calls(training, dataset, 1);
  const auto others = static_cast<double>(dataset.spec.kind.samples_per_file - 1);
  if (others == 0) return first;
  const double later = std::min({others, kMostLaterSamples, std::ceil(kMostLaterBytes / first.bytes)});
  const SampleCost all = count_calls(training, dataset, 1 + static_cast<uint64_t>(later));
  const auto mean = [&](double SampleCost::* part) {
    return std::lerp((all.*part - first.*part) / later, first.*part, first_share);
  };
  return {.bytes = mean(&SampleCost::bytes),
          .opens = mean(&SampleCost::opens),
          .reads = mean(&SampleCost::reads),
          .is_counted = true};
}

/// For a loader that streams files.
SampleCost count_by_file(const Training& training, const Dataset& dataset) {
  const SampleCost file = count_calls(training, dataset, dataset.spec.kind.samples_per_file);
  const auto samples = static_cast<double>(dataset.spec.kind.samples_per_file);
  return {.bytes = file.bytes / samples,
          .opens = file.opens / samples,
          .reads = file.reads / samples,
          .is_counted = true};
}

/// An open for each file that is streamed or else each sample, and reads of one size.
SampleCost estimate_cost(const Training& training) {
  const Dataset& dataset = training.dataset;
  const ReaderSettings& reader = training.reader;
  const Format::Cost cost = dataset.format().cost;
  const auto per_file = static_cast<double>(dataset.spec.kind.samples_per_file);
  const double samples_an_open = training.loader->streams_files() ? per_file : 1;
  const double bytes_an_open =
      dataset.sample_bytes() * (cost == Format::Cost::kWholeFile ? per_file : samples_an_open);
  uint64_t read_bytes = 256 * kKiB;
  if (cost == Format::Cost::kStream && reader.transfer_size > 0) read_bytes = reader.transfer_size;
  if (cost == Format::Cost::kWholeFile && training.loader->reads_in_one_pass()) read_bytes = kGiB;
  if (reader.read_sizes.is_set()) read_bytes = reader.read_sizes.requests.back();
  return {.bytes = bytes_an_open / samples_an_open,
          .opens = 1 / samples_an_open,
          .reads = std::ceil(bytes_an_open / static_cast<double>(read_bytes)) / samples_an_open};
}

}  // namespace

double typical_file_bytes(const Dataset& dataset) {
  constexpr uint64_t kManyFiles = 1'000'000;
  DatasetSpec spec = dataset.spec;
  spec.files[kTrain] = kManyFiles;
  return spec.mean_file_size(*dataset.formats);
}

SampleCost cost_of_sample(const Training& training, uint64_t ranks, bool keeps_files) {
  const Dataset dataset = one_mean_file(training.dataset);
  if (!is_quick_to_read(dataset)) return estimate_cost(training);
  SampleCost cost =
      training.loader->streams_files()
          ? count_by_file(training, dataset)
          : count_by_sample(training, dataset, share_of_first_samples(training, ranks, keeps_files));
  // Sizes that are drawn need not average to that of the one file.
  cost.bytes *= typical_file_bytes(training.dataset) / typical_file_bytes(dataset);
  return cost;
}

}  // namespace feedbench
