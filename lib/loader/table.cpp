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
  const Strings shuffles{"off", "seed", "random"};
  return Keys{
    {kLoaderKey, "tensorflow", "The loader model: {}. DALI gets the one that fits the format", table_entry(loader)},
    {"reader.batch_size", "1", "Samples a step", whole(batch_size, 1, 1e8)},
    {"reader.batch_size_eval", "1", "Samples an evaluation step", whole(eval_batch_size, 1, 1e8)},
    {"reader.read_threads", "1", "Readers a rank; 0 reads in the training thread", whole(read_threads, 0, kMostReadThreads)},
    {"reader.prefetch_size", "2", "Batches read ahead", whole(prefetch_size, 0, 1e6)},
    {"reader.transfer_size", "262144", "Bytes of a tfrecord read; 0 reads each header and record by itself",
     whole(transfer_size, 0, kGiB, Unit::kBytes)},
    {"reader.file_shuffle", "off", "off, seed or random", choice(file_shuffle, shuffles)},
    {"reader.sample_shuffle", "off", "off, seed or random", choice(sample_shuffle, shuffles)},
  } + preprocess_time.keys("reader.preprocess_time", "Slept by a reader for each sample");
}
// clang-format on

const LoaderType& loader_for(const LoaderTypes& loaders, const Format& format) {
  const auto found =
      std::ranges::find(loaders, format.cost == Format::Cost::kStream, &LoaderType::streams_files);
  if (found == loaders.end()) throw usage_error("no loader model suits the format " + format.name);
  return *found;
}

Strings resolve_loader(Values& values, const LoaderTypes& loaders, const Formats& formats) {
  const std::string named = lower(values.text(kLoaderKey));
  if (!has(stand_in_loaders(), named)) return {};
  const bool synthetic = named == "synthetic";
  if (synthetic) values.set(kFormatKey, format_of_source(formats, Format::Source::kNone).name);
  values.set(kLoaderKey, loader_for(loaders, find_format(formats, lower(values.text(kFormatKey)))).name);
  if (synthetic) return {};
  return {"DALI is emulated by the tensorflow loader for tfrecord, and by the pytorch loader otherwise"};
}

std::unique_ptr<LoaderModel> make_loader_model(const LoaderTypes& loaders, const Values& values,
                                               const BackendTraits& traits) {
  const LoaderContext context{
      .reader = values.get<ReaderSettings>(), .storage = values.get<StorageSettings>(), .traits = traits};
  context.reader.preprocess_time.check("reader.preprocess_time");
  return std::ranges::find(loaders, context.reader.loader, &LoaderType::name)->make(values, context);
}

Strings idle_reader_keys(const LoaderTypes& loaders, const Values& values, const BackendTraits& traits,
                         const Format& format) {
  Strings idle = make_loader_model(loaders, values, traits)->idle_keys();
  if (format.cost != Format::Cost::kStream) idle.emplace_back("reader.transfer_size");
  for (const LoaderType& other : loaders) {
    if (other.name == lower(values.text(kLoaderKey))) continue;
    for (const Key& key : other.keys) idle.push_back(key.name);
  }
  return idle;
}

LoaderNeeds needs_of_readers(const LoaderContext& context, const ReadPattern& pattern, const Dataset& dataset,
                             uint64_t threads, uint64_t kept_files) {
  if (!dataset.has_files()) return {.threads = threads};
  const DatasetKind& kind = dataset.spec.kind;
  const bool whole_pieces = dataset.format().cost == Format::Cost::kWholeFile && pattern.whole_piece > 0 &&
                            !context.traits.request_per_range;
  const uint64_t piece = whole_pieces ? pattern.whole_piece : context.reader.transfer_size;
  const auto file = static_cast<uint64_t>(static_cast<double>(kind.samples_per_file) * kind.record_length);
  // A deep queue has a descriptor of its own, for its ring.
  const uint64_t descriptors = context.traits.descriptors_per_file + (context.storage.io_depth > 1 ? 1 : 0);
  return {.threads = threads,
          .open_files = std::max(threads, kept_files) * descriptors,
          .buffer_bytes = threads * context.storage.io_depth * std::min(piece, file)};
}

}  // namespace feedbench
