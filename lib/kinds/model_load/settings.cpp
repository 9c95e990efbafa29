#include "settings.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/datasets.hpp"
#include "checkpoint/settings.hpp"
#include "config/name_list.hpp"
#include "config/value_types.hpp"

namespace feedbench::model_load {
namespace {

constexpr const char* kReaderKey = "model_load.reader";
constexpr const char* kThreadsKey = "model_load.threads";
constexpr const char* kReadSizeKey = "model_load.read_size";
constexpr const char* kDistributedKey = "model_load.distributed";
constexpr const char* kAccessKey = "reader.access";

EnumSpellings<Reader> reader_spellings() {
  return {{"auto", Reader::kAuto},
          {"mmap", Reader::kMapped},
          {"eager", Reader::kEager},
          {"streamer", Reader::kStreamer}};
}

/// The kind's own keys, as the workload gives them.
struct TypedKeys {
  Reader reader{};
  uint64_t threads = 0;
  uint64_t read_bytes = 0;
  bool distributed = false;
  uint64_t file_bytes = 0;

  // clang-format off
  Keys keys() {
    return {
      {kReaderKey, "auto", "[How a model is read](model-load.md#readers): mmap, eager or streamer. auto is streamer on an object store or with O_DIRECT, and otherwise mmap", choice_of_enum(reader, reader_spellings())},
      {kThreadsKey, "0", "The streamer's threads on each rank; 0 is 16 on a mount, and 8 on an object store", whole(threads, 0, 1024)},
      {kReadSizeKey, "0", "Bytes in each read; 0 is 16MiB for eager, and for the streamer 2MiB on a mount and 8MiB on an object store", whole(read_bytes, 0, kGiB, Unit::kBytes)},
      {kDistributedKey, "false", "The ranks of a replica divide the streamer's reads among them, and do not each read the whole model", flag(distributed)},
      {kFileSizeKey, "5000000000", "The most bytes of tensors in each safetensors file that datagen writes", whole(file_bytes, 1, 1024 * kGiB, Unit::kBytes)},
    };
  }
  // clang-format on
};

/// Declares the model's folder, and returns the traits of its back end.
const BackendTraits& use_model_folder(Resolver& resolver) {
  Values& values = resolver.values();
  const Strings folders = names_in_text(values.text(kDataFolderKey));
  if (folders.size() > 1) {
    throw usage_error(fmt::format("{} lists {}, but a model is loaded from one", kDataFolderKey,
                                  counted(folders.size(), "folder")),
                      "give one folder or URL");
  }
  values.set(kDataFolderKey, folders.front());
  values.set(kAccessKey, "read");

  Strings of_datasets = names_of(dataset_keys());
  std::erase(of_datasets, kDataFolderKey);
  resolver.ignore(of_datasets);
  resolver.ignore({kAccessKey, "model.type", "model.model_size_bytes", "model.optimizer_datatype",
                   "model.layer_parameters", "model.optimization_groups", "model.parallelism.data",
                   "model.parallelism.zero_stage"});
  return resolver.use_folder(kDataFolderKey, Rooting::kUnderRoot);
}

Error cannot_map_error(bool on_objects) {
  return usage_error(on_objects ? "the reader mmap needs a mount, and cannot map an object"
                                : "the reader mmap reads through the page cache, which O_DIRECT bypasses",
                     "set " + as_setting("model_load.reader=streamer") + ", or eager");
}

}  // namespace

std::string name_of(Reader reader) {
  const EnumSpellings<Reader> spellings = reader_spellings();
  return std::ranges::find(spellings, reader, &EnumSpelling<Reader>::value)->word;
}

LoadSettings LoadSettings::of(const Values& values, const BackendTraits& traits) {
  const auto typed = values.get<TypedKeys>();
  const auto model = values.get<ModelSettings>();
  if (model.pipeline_parallelism > 1) {
    throw usage_error(
        "a load divides a model by tensor parallelism only, and not into pipeline stages",
        "leave out model.parallelism.pipeline, and set model.parallelism.tensor to all ranks of a replica");
  }
  const bool on_objects = traits.request_per_range;
  LoadSettings settings{
      .reader = typed.reader, .replica_ranks = model.tensor_parallelism, .request_per_range = on_objects};
  const bool can_map = !on_objects && !values.get<StorageSettings>().direct();
  if (typed.reader == Reader::kAuto) settings.reader = can_map ? Reader::kMapped : Reader::kStreamer;

  if (settings.reader == Reader::kMapped) {
    if (!can_map) throw cannot_map_error(on_objects);
    // Storage sees page faults, whatever this is. A piece of this size is compared in the CPU's cache.
    settings.read_bytes = 256 * kKiB;
    settings.joins_slices = traits.simulated;
    return settings;
  }
  if (settings.reader == Reader::kEager) {
    // Python asks for a whole file at once. This is more than file systems read ahead, so they see the same.
    settings.read_bytes = 16 * kMiB;
  } else {
    settings.threads = on_objects ? 8 : 16;
    settings.read_bytes = on_objects ? 8 * kMiB : 2 * kMiB;
    settings.distributed = typed.distributed;
    if (typed.threads > 0) settings.threads = typed.threads;
  }
  if (typed.read_bytes > 0) settings.read_bytes = typed.read_bytes;
  return settings;
}

std::string LoadSettings::describe() const {
  const std::string read_size = format_bytes(static_cast<double>(read_bytes));
  if (reader == Reader::kMapped)
    return "mmap: each rank maps each file, and touches its slice of every tensor";
  if (reader == Reader::kEager) return "eager: each rank reads whole files, one after another";
  return fmt::format("streamer: each rank reads {} with {}, in pieces of {}",
                     distributed ? "its part of the model" : "the whole model", counted(threads, "thread"),
                     read_size);
}

std::optional<ModelShape> shape_in(const Values& values) {
  const auto model = values.get<ModelSettings>();
  ModelShape shape{.layers = model.layers,
                   .vocabulary_size = model.vocabulary_size,
                   .hidden_size = model.hidden_size,
                   .feed_forward_size = model.feed_forward_size,
                   .attention_heads = model.attention_heads,
                   .key_value_heads = model.key_value_heads};
  if (shape == ModelShape()) return std::nullopt;
  shape.file_bytes = values.get<TypedKeys>().file_bytes;
  shape.number_type = lower(values.text(kNumberTypeKey));
  const std::string fault = shape.fault();
  if (fault.empty()) return shape;
  throw usage_error(
      "the workload describes no Llama model: " + fault,
      "correct that, or leave out model.num_layers and all model.transformer keys to load whichever "
      "model the folder has");
}

Keys model_load_keys() { return keys_of<TypedKeys>() + keys_of<ModelSettings>() + dataset_keys(); }

void resolve_model_folder(Resolver& resolver) { use_model_folder(resolver); }

void resolve_model_load(Resolver& resolver) {
  const BackendTraits& traits = use_model_folder(resolver);
  const Reader reader = LoadSettings::of(resolver.values(), traits).reader;
  resolver.values().set(kReaderKey, name_of(reader));
  if (reader != Reader::kStreamer) resolver.ignore({kThreadsKey, kDistributedKey});
  if (reader != Reader::kMapped) return;
  resolver.ignore({kReadSizeKey});
  resolver.values().set(kAccessKey, "mmap");
}

}  // namespace feedbench::model_load
