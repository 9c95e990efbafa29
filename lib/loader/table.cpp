// The table of loader models, the keys that they share, and the choice between them.

#include <algorithm>

#include "base/error.hpp"
#include "config/value_types.hpp"
#include "models.hpp"

namespace feedbench {
namespace {

constexpr const char* kLoaderKey = "reader.data_loader";
constexpr const char* kFormatKey = "dataset.format";

}  // namespace

LoaderTypes builtin_loaders() { return {tensorflow_loader_type(), pytorch_loader_type()}; }

Strings stand_in_loaders() { return {"dali", "native_dali", "synthetic"}; }

// clang-format off
Keys ReaderSettings::keys() {
  const EnumSpellings<Shuffling> shuffles{{"off", Shuffling::kOff}, {"seed", Shuffling::kSeed}, {"random", Shuffling::kRandom}};
  return Keys{
    {kLoaderKey, "tensorflow", "Which framework's data loader is modelled: {}. DALI gets the model that fits the format", table_entry(loader)},
    {"reader.batch_size", "1", "Samples that each rank takes in a training step", whole(batch_size, 1, 1e8)},
    {"reader.batch_size_eval", "1", "Samples that each rank takes in an evaluation step", whole(eval_batch_size, 1, 1e8)},
    {"reader.read_threads", "1", "Parallel readers on each rank: pytorch's workers, or files that tensorflow streams at once; 0 reads in the training thread", whole(read_threads, 0, kMostReadThreads)},
    {"reader.prefetch_size", "2", "Batches that each rank reads ahead of training; with pytorch, 0 means 2 for each worker", whole(prefetch_size, 0, 1e6)},
    {"reader.transfer_size", "262144", "Bytes in each read of a tfrecord or webdataset file; 0 reads each header and record by itself",
     whole(transfer_size, 0, kGiB, Unit::kBytes)},
    {"reader.read_sizes", "auto", "[The bytes of each read](own-data.md#how-files-are-read), in any format: one size, a list whose last size repeats and which may begin with buffered, pil or tarfile; auto leaves them to the format",
     feedbench::read_sizes(read_sizes)},
    {"reader.file_shuffle", "off", "Shuffles the order of files: off, seed (repeatably, from train.seed) or random (differently in every run)", choice_of_enum(file_shuffle, shuffles)},
    {"reader.sample_shuffle", "off", "Shuffles the order of samples: off, seed (repeatably, from train.seed) or random (differently in every run)", choice_of_enum(sample_shuffle, shuffles)},
    {"reader.shuffle_size", "1024", "Where files are streamed: samples in the shuffle buffer, which fills before the first batch unless sample_shuffle is off",
     whole(shuffle_size, 0, 1e9)},
    {"reader.shuffle_initial", "0", "pytorch: above 0, only this many fill the shuffle buffer before the first batch, and then two samples are read for each that is used until it is full, as in WebDataset",
     whole(shuffle_initial, 0, 1e9)},
    {"reader.handover_time", "0", "Seconds that the training thread takes to receive a batch that is ready, in which the accelerator is idle", number(handover_time, 0, 3600, Unit::kSeconds)},
  } + preprocess_time.keys("reader.preprocess_time", "Time that a reader sleeps for each sample, in place of decoding it");
}
// clang-format on

FileTraits FileTraits::of(const Format& format, bool uneven) {
  const bool has_row_groups = format.row_groups != nullptr;
  const bool is_uneven_stream = format.cost == Format::Cost::kStream && uneven;
  return {.must_be_streamed = has_row_groups || format.always_streamed || is_uneven_stream,
          .has_row_groups = has_row_groups};
}

const LoaderType& loader_for(const LoaderTypes& loaders, const Format& format) {
  const bool is_stream = format.cost == Format::Cost::kStream && !format.always_streamed;
  const auto found = std::ranges::find(loaders, is_stream, &LoaderType::streams_files);
  if (found == loaders.end()) throw usage_error("no loader model suits the format " + format.name);
  return *found;
}

Strings resolve_loader(Values& values, const LoaderTypes& loaders, const Formats& formats) {
  const std::string named = lower(values.text(kLoaderKey));
  if (!has(stand_in_loaders(), named)) return {};
  const bool is_synthetic = named == "synthetic";
  if (is_synthetic) values.set(kFormatKey, format_of_source(formats, Format::Source::kNone).name);
  const Format& format = find_format(formats, lower(values.text(kFormatKey)));
  values.set(kLoaderKey, loader_for(loaders, format).name);
  if (is_synthetic) return {};
  return {"DALI is emulated by the tensorflow loader for tfrecord, and by the pytorch loader otherwise"};
}

std::unique_ptr<LoaderModel> make_loader_model(const LoaderTypes& loaders, const Values& values,
                                               const BackendTraits& traits, const FileTraits& files) {
  const LoaderContext context{.reader = values.get<ReaderSettings>(),
                              .storage = values.get<StorageSettings>(),
                              .traits = traits,
                              .files = files};
  context.reader.preprocess_time.check("reader.preprocess_time");
  const auto type = std::ranges::find(loaders, context.reader.loader, &LoaderType::name);
  return type->make(values, context);
}

Strings ineffective_reader_keys(const LoaderTypes& loaders, const Values& values, const BackendTraits& traits,
                                const Dataset& dataset) {
  const Format& format = dataset.format();
  const FileTraits files = FileTraits::of(format, dataset.uneven);
  Strings ineffective = make_loader_model(loaders, values, traits, files)->ineffective_keys();
  if (format.cost != Format::Cost::kStream || values.get<ReaderSettings>().read_sizes.is_set())
    ineffective.emplace_back("reader.transfer_size");
  const std::string chosen = lower(values.text(kLoaderKey));
  for (const LoaderType& other : loaders) {
    if (other.name == chosen) continue;
    for (const Key& key : other.keys) ineffective.push_back(key.name);
  }
  return ineffective;
}

}  // namespace feedbench
