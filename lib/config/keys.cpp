#include "config/keys.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/elements.hpp"
#include "key_kinds.hpp"

#define FIELD(member) ([](Workload& w) -> auto& { return w.member; })

namespace feedbench {
namespace {

constexpr double kMostFiles = 1e10;
constexpr double kMostThreads = 1024;
constexpr double kLargestRecord = 64.0 * kGiB;

// clang-format off
std::vector<Key> honoured_keys() {
  const Strings shuffles{"off", "seed", "random"};
  const Strings datatypes{"int8", "uint8", "fp16", "bf16", "fp32", "fp64"};
  std::vector<Key> table{
    {"model.name", "default", "The workload's name in results", text(FIELD(model.name)), {"model"}},
    {"model.type", "", "Free text. A transformer saves no model_states file", text(FIELD(model.type))},
    {"model.model_size_bytes", "10240", "Bytes of the checkpoint file of each rank that saves one",
     whole(FIELD(model.size_bytes), 0, 1e15, Unit::kBytes), {"model.model_size", "checkpoint.model_size"}},
    {"model.num_layers", "0", "Transformer layers", whole(FIELD(model.layers), 0, 1e4), {"checkpoint.num_layers"}},
    {"model.model_datatype", "fp16", "Of the weights", choice(FIELD(model.weight_type), datatypes)},
    {"model.optimizer_datatype", "fp32", "Of the optimizer state", choice(FIELD(model.optimizer_type), datatypes)},
    {"model.layer_parameters", "[]", "Bytes of each part of a layer, in place of the transformer's sizes",
     sizes(FIELD(model.layer_parameters)), {"checkpoint.layer_parameters"}},
    {"model.optimization_groups", "[]", "Bytes of each optimizer group, in place of the transformer's sizes",
     sizes(FIELD(model.optimization_groups)), {"checkpoint.optimization_groups"}},
    {"model.parallelism.tensor", "1", "Ranks that share a layer", whole(FIELD(model.tensor), 1, 1e4),
     {"checkpoint.tensor_parallelism"}},
    {"model.parallelism.pipeline", "1", "Stages that share the layers", whole(FIELD(model.pipeline), 1, 1e4),
     {"checkpoint.pipeline_parallelism"}},
    {"model.parallelism.data", "-1", "Copies of the model; -1 follows from the ranks", whole(FIELD(model.data), -1, 1e6)},
    {"model.parallelism.zero_stage", "0", "ZeRO stage, 0 to 3", whole(FIELD(model.zero_stage), 0, 3)},
    {"model.transformer.vocab_size", "0", "Tokens", whole(FIELD(model.vocabulary), 0, 1e8)},
    {"model.transformer.hidden_size", "0", "Width of a layer", whole(FIELD(model.hidden), 0, 1e6)},
    {"model.transformer.ffn_hidden_size", "0", "Width of its feed-forward part", whole(FIELD(model.ffn), 0, 4e6)},
    {"model.transformer.num_attention_heads", "0", "Query heads", whole(FIELD(model.heads), 0, 1e4)},
    {"model.transformer.num_kv_heads", "0", "Key and value heads", whole(FIELD(model.kv_heads), 0, 1e4)},
    {"framework", "tensorflow", "Recorded only: reader.data_loader decides the load",
     choice(FIELD(framework), {"tensorflow", "pytorch"})},
    {"metric.au", "0.9", "The accelerator utilization that passes, as a share of 1", number(FIELD(au_target), 0, 1)},

    {"workflow.generate_data", "false", "Set by the command", flag(FIELD(workflow.generate_data))},
    {"workflow.train", "true", "Set by the command", flag(FIELD(workflow.train))},
    {"workflow.evaluation", "false", "Read the evaluation files after epochs", flag(FIELD(workflow.evaluation))},
    {"workflow.checkpoint", "false", "Save checkpoints while training", flag(FIELD(workflow.checkpoint))},

    {"dataset.data_folder", "./data", "Holds train/ and valid/. A folder, or s3://BUCKET/PREFIX", path(FIELD(dataset.folder))},
    {"dataset.format", "tfrecord", "tfrecord, npz, npy, hdf5, jpeg, png, csv, indexed_binary, mmap_indexed_binary, synthetic or raw",
     choice(FIELD(dataset.format), split("tfrecord npz npy hdf5 jpeg png csv indexed_binary mmap_indexed_binary synthetic raw"))},
    {"dataset.file_list", "", "raw: a text file that names one file a line, in place of all under the data folder",
     path(FIELD(dataset.file_list))},
    {"dataset.num_files_train", "8", "Training files", whole(FIELD(dataset.train_files), 1, kMostFiles)},
    {"dataset.num_files_eval", "0", "Evaluation files", whole(FIELD(dataset.eval_files), 0, kMostFiles)},
    {"dataset.num_samples_per_file", "1", "Samples in each file", whole(FIELD(dataset.samples_per_file), 1, 1e9)},
    {"dataset.num_subfolders_train", "0", "Folders that datagen spreads the training files over",
     whole(FIELD(dataset.train_subfolders), 0, 1e7)},
    {"dataset.num_subfolders_eval", "0", "The same for evaluation files", whole(FIELD(dataset.eval_subfolders), 0, 1e7)},
    {"dataset.file_prefix", "img", "How file names begin", file_name(FIELD(dataset.prefix))},
    {"dataset.record_length_bytes", "65536", "Mean bytes of a sample",
     number(FIELD(dataset.record_length), 1, kLargestRecord, Unit::kBytes), {"dataset.record_length"}},
    {"dataset.record_length_bytes_stdev", "0", "Standard deviation of that, between files",
     number(FIELD(dataset.record_length_stdev), 0, kLargestRecord, Unit::kBytes), {"dataset.record_length_stdev"}},
    {"dataset.record_dims", "[]", "A sample's shape, whose bytes replace the record length", shape(FIELD(dataset.dims))},
    {"dataset.record_element_type", "uint8", "The NumPy type of its elements", choice(FIELD(dataset.element_type), element_type_names())},
    {"dataset.compression", "none", "none, zip (npz) or gzip (hdf5 and csv)", choice(FIELD(dataset.compression), {"none", "zip", "gzip"})},
    {"dataset.compression_level", "4", "For gzip", whole(FIELD(dataset.compression_level), 0, 9)},
    {"dataset.enable_chunking", "false", "hdf5: store square chunks of about chunk_size", flag(FIELD(dataset.chunking))},
    {"dataset.chunk_size", "0", "hdf5: bytes of such a chunk; 0 is a whole sample", whole(FIELD(dataset.chunk_size), 0, kGiB, Unit::kBytes)},
    {"dataset.hdf5.chunk_dims", "[]", "A chunk's shape, with or without the axis of samples", shape(FIELD(dataset.chunk_dims))},
    {"dataset.hdf5.max_shape", "[]", "The shape to which a dataset could grow; null is no limit", shape(FIELD(dataset.max_shape), true)},
    {"dataset.hdf5.num_dset_per_record", "1", "Datasets that share the first axis of record_dims",
     whole(FIELD(dataset.datasets_per_record), 1, 1024)},
    {"dataset.image_encoding", "real", "jpeg and png: real images, or raw bytes under an image's name",
     choice(FIELD(dataset.image_encoding), {"real", "raw"})},
    {"dataset.keep_files", "true", "false deletes a dataset that feedbench wrote, after training", flag(FIELD(dataset.keep_files))},

    {"reader.data_loader", "tensorflow", "The loader model: tensorflow or pytorch. DALI gets the one that fits the format",
     choice(FIELD(reader.loader), {"tensorflow", "pytorch", "dali", "native_dali", "synthetic"})},
    {"reader.loader_version", "v2.0", "pytorch: v3.0 reads a whole file in one call, as MLPerf Storage v3.0 does",
     choice(FIELD(reader.version), {"v2.0", "v3.0"})},
    {"reader.batch_size", "1", "Samples a step", whole(FIELD(reader.batch_size), 1, 1e8)},
    {"reader.batch_size_eval", "1", "Samples an evaluation step", whole(FIELD(reader.eval_batch_size), 1, 1e8)},
    {"reader.read_threads", "1", "Readers a rank; 0 reads in the training thread",
     whole(FIELD(reader.read_threads), 0, kMostThreads)},
    {"reader.computation_threads", "1", "tensorflow: batches read ahead, besides prefetch_size",
     whole(FIELD(reader.computation_threads), 0, kMostThreads)},
    {"reader.prefetch_size", "2", "Batches read ahead", whole(FIELD(reader.prefetch_size), 0, 1e6)},
    {"reader.transfer_size", "262144", "Bytes of a tfrecord read; 0 reads each header and record by itself",
     whole(FIELD(reader.transfer_size), 0, kGiB, Unit::kBytes)},
    {"reader.file_shuffle", "off", "off, seed or random", choice(FIELD(reader.file_shuffle), shuffles)},
    {"reader.sample_shuffle", "off", "off, seed or random", choice(FIELD(reader.sample_shuffle), shuffles)},
    {"reader.shuffle_size", "1024", "tensorflow: samples in the shuffle buffer", whole(FIELD(reader.shuffle_size), 0, 1e9)},
    {"reader.read_type", "on_demand", "memory: a pytorch worker keeps its files open, or loaded, for the epoch",
     choice(FIELD(reader.read_type), {"on_demand", "memory"})},
    {"reader.odirect", "false", "Read past the page cache, with O_DIRECT", flag(FIELD(reader.direct))},
    {"reader.io_depth", "1", "With O_DIRECT: reads in flight on each file, through io_uring",
     whole(FIELD(reader.io_depth), 1, 256)},
    {"reader.checksums", "true", "Verify checksums, and the bytes of checkpoints, while reading", flag(FIELD(reader.checksums))},

    {"train.epochs", "1", "Passes over the dataset", whole(FIELD(train.epochs), 1, 1e6)},
    {"train.total_training_steps", "-1", "The most steps of each epoch; -1 is no limit", whole(FIELD(train.step_limit), -1, 1e12)},
    {"train.seed", "123", "Seeds the shuffles and drawn times", whole(FIELD(train.seed), 0, 1e15)},
    {"train.seed_change_epoch", "true", "Shuffle anew each epoch", flag(FIELD(train.seed_changes))},

    {"evaluation.eval_after_epoch", "1", "The first epoch to evaluate after", whole(FIELD(evaluation.after_epoch), 0, 1e6)},
    {"evaluation.epochs_between_evals", "1", "Epochs from one evaluation to the next",
     whole(FIELD(evaluation.epochs_between), 0, 1e6)},

    {"checkpoint.checkpoint_folder", "./checkpoints", "Where checkpoints go", path(FIELD(checkpoint.folder))},
    {"checkpoint.checkpoint_after_epoch", "1", "The first epoch to save after", whole(FIELD(checkpoint.after_epoch), 1, 1e6)},
    {"checkpoint.epochs_between_checkpoints", "1", "Epochs from one save to the next",
     whole(FIELD(checkpoint.epochs_between), 1, 1e6)},
    {"checkpoint.steps_between_checkpoints", "-1", "Save every so many steps instead; -1 is off",
     whole(FIELD(checkpoint.steps_between), -1, 1e12)},
    {"checkpoint.num_checkpoints_write", "0", "Saves of a run without training", whole(FIELD(checkpoint.saves), -1, 1e5)},
    {"checkpoint.num_checkpoints_read", "0", "Loads after them", whole(FIELD(checkpoint.loads), -1, 1e5)},
    {"checkpoint.time_between_checkpoints", "0", "Seconds between those saves, and between those loads",
     number(FIELD(checkpoint.seconds_between), 0, 86400, Unit::kSeconds)},
    {"checkpoint.keep_last", "0", "Remove all but so many of this run's checkpoints; 0 keeps all",
     whole(FIELD(checkpoint.keep_last), 0, 1e6)},
    {"checkpoint.mode", "default", "subset: the ranks are the first few of a job with model.parallelism.data copies",
     choice(FIELD(checkpoint.mode), {"default", "subset"})},
    {"checkpoint.recovery_rank_shift", "false", "Each rank loads what the next host saved", flag(FIELD(checkpoint.rank_shift))},
    {"checkpoint.fsync", "false", "A save ends when its data is durable", flag(FIELD(checkpoint.fsync))},
    {"checkpoint.type", "rank_zero", "Who saves a model_states file: rank_zero or all_ranks", choice(FIELD(checkpoint.type), {"rank_zero", "all_ranks"})},

    {"storage.storage_type", "local_fs", "local_fs or parallel_fs, direct_fs (adds O_DIRECT), s3 or simulated",
     choice(FIELD(storage.type), {"local_fs", "parallel_fs", "direct_fs", "s3", "simulated"})},
    {"storage.storage_root", "./", "Joined in front of a relative data folder. For s3, BUCKET/PREFIX", path(FIELD(storage.root))},
    {"storage.storage_options.endpoint_url", "", "One S3 endpoint, or a list that shares the load", text(FIELD(storage.endpoints))},
    {"storage.storage_options.region", "", "The S3 region", text(FIELD(storage.region))},
    {.name = "storage.storage_options.access_key_id", .help = "Better set as AWS_ACCESS_KEY_ID", .assign = text(FIELD(storage.key_id)), .secret = true},
    {.name = "storage.storage_options.secret_access_key", .help = "Better set as AWS_SECRET_ACCESS_KEY", .assign = text(FIELD(storage.secret)), .secret = true},
    {"storage.storage_options.s3_force_path_style", "auto", "false puts the bucket in the host name; auto does so for Amazon S3 only",
     flag_or_auto(FIELD(storage.path_style)), {"storage.s3_force_path_style"}},
    {"storage.storage_options.s3_max_attempts", "0", "Tries of a request; 0 is AWS_MAX_ATTEMPTS, or 5", whole(FIELD(storage.attempts), 0, 100)},
    {"storage.storage_options.ca_file", "", "The authority that signed the endpoint's certificate", path(FIELD(storage.ca_file))},
    {"storage.storage_options.prefetch_window", "0", "pytorch, on S3 or with O_DIRECT: files in flight a worker; 0 is 64 for loader v3.0, else 1",
     whole(FIELD(reader.window), 0, kMostThreads)},
    {"storage.storage_options.storage_library", "", "direct means O_DIRECT; other values change nothing",
     text(FIELD(storage.library)), {"storage.storage_library", "storage.storage_options.uri_scheme"}},
    {"storage.simulated.bandwidth", "0", "Bytes a second, for the whole job; 0 is no limit",
     number(FIELD(storage.bandwidth), 0, 1e15, Unit::kBytes)},
    {"storage.simulated.read_latency", "0", "Seconds added to each read", number(FIELD(storage.read_latency), 0, 86400, Unit::kSeconds)},
    {"storage.simulated.open_latency", "0", "Seconds added to each open", number(FIELD(storage.open_latency), 0, 86400, Unit::kSeconds)},

    {"output.folder", "", "The results folder, when --results-dir is not given", path(FIELD(output.folder))},
    {"output.log_file", "dlio.log", "The log's name in it", file_name(FIELD(output.log_file))},
    {"output.metric.exclude_start_steps", "1", "First steps of an epoch that AU leaves out",
     whole(FIELD(output.exclude_start_steps), 0, 1e12), {"metric.exclude_start_steps"}},
    {"output.metric.exclude_end_steps", "0", "Last steps of an epoch that AU leaves out",
     whole(FIELD(output.exclude_end_steps), 0, 1e12), {"metric.exclude_end_steps"}},
  };
  add_time_keys(table, "train.computation_time", FIELD(train.computation_time), "Compute time of a step");
  add_time_keys(table, "evaluation.eval_time", FIELD(evaluation.time), "Compute time of an evaluation step");
  add_time_keys(table, "reader.preprocess_time", FIELD(reader.preprocess_time), "Slept by a reader for each sample");
  return table;
}
// clang-format on

std::vector<Key> all_keys() {
  std::vector<Key> table = honoured_keys();
  const auto add = [&](std::string_view names, Key::Effect effect, const char* help) {
    for (const auto& name : split(names)) table.push_back({.name = name, .help = help, .effect = effect});
  };
  add("dataset.record_length_bytes_resize dataset.record_length_resize dataset.generation_buffer_size "
      "dataset.skip_listing dataset.listing_validation_interval dataset.data_gen_method "
      "dataset.record_element_bytes "
      "dataset.eval_num_samples_per_file dataset.file_access "
      "dataset.transformed_record_* "
      "reader.transformed_record_* reader.dont_use_mmap reader.pin_memory reader.multiprocessing_context "
      "reader.file_access reader.data_loader_sampler reader.write_threads workflow.debug workflow.profiling "
      "workflow.do_eval profiling.* logging.* checkpoint.ksm.* checkpoint.randomize_tensor "
      "checkpoint.rank_sync "
      "storage.post_generation_settle_seconds storage.storage_options.prefetch_workers "
      "storage.storage_options.stagger_workers evaluation.steps_between_evals train.total_eval_steps",
      Key::Effect::kNone, "changes nothing that storage sees");
  add("*_classname", Key::Effect::kRefused, "names a Python plug-in, which feedbench cannot load");
  return table;
}

bool matches(std::string_view pattern, std::string_view name) {
  if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
  return pattern.starts_with('*') ? name.ends_with(pattern.substr(1)) : name == pattern;
}

}  // namespace

const std::vector<Key>& key_table() {
  static const std::vector<Key> table = all_keys();
  return table;
}

const Key* find_key(std::string_view spelling) {
  std::string name = lower(spelling);
  if (name.starts_with("data_reader.")) name.erase(0, std::string_view("data_").size());
  const auto& table = key_table();
  const auto found = std::ranges::find_if(
      table, [&](const Key& key) { return matches(key.name, name) || has(key.older_spellings, name); });
  return found == table.end() ? nullptr : &*found;
}

std::string nearest_key(std::string_view spelling) {
  const std::string typed = lower(spelling.substr(0, 200));
  const auto last_part = [](std::string_view name) { return name.substr(name.rfind('.') + 1); };
  std::pair<size_t, std::string> best{SIZE_MAX, ""};
  for (const Key& key : key_table()) {
    if (key.effect != Key::Effect::kHonoured) continue;
    Strings spellings = key.older_spellings;
    spellings.push_back(key.name);
    for (const auto& name : spellings) {
      // The right name in the wrong section, or in none, is as near as a slip of two letters.
      const size_t distance =
          std::min(edit_distance(typed, name), 2 + edit_distance(last_part(typed), last_part(name)));
      if (distance < best.first) best = {distance, name};
    }
  }
  return best.second;
}

}  // namespace feedbench
