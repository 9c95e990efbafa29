#include "checkpoint/settings.hpp"

#include <algorithm>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

EnumSpellings<CheckpointSettings::Mode> mode_spellings() {
  using Mode = CheckpointSettings::Mode;
  return {{"default", Mode::kDefault}, {"subset", Mode::kSubset}};
}

/// Whether the keys say how large each layer is. A model without layers needs no sizes.
bool has_layer_sizes(const ModelSettings& model) {
  const bool is_transformer = model.hidden_size > 0;
  if (!is_transformer) return model.layers == 0 || !model.layer_part_bytes.empty();
  const bool has_all_dimensions = model.layers > 0 && model.vocabulary_size > 0 &&
                                  model.feed_forward_size > 0 && model.key_value_heads > 0;
  return has_all_dimensions && model.key_value_heads <= model.attention_heads;
}

/// PyTorch's layout follows from the shapes of tensors, of which sizes in bytes say nothing.
void check_is_transformer(const ModelSettings& model) {
  if (model.hidden_size > 0 && model.layer_part_bytes.empty() && model.optimizer_group_bytes.empty()) return;
  throw usage_error(
      "the layout dcp needs the dimensions of a transformer, and takes no sizes in bytes",
      "give model.num_layers and the five model.transformer keys, or leave out checkpoint.layout");
}

}  // namespace

// clang-format off
Keys ModelSettings::keys() {
  const EnumSpellings<NumberType> number_types{
    {"int8", NumberType::kInt8}, {"uint8", NumberType::kUint8}, {"fp16", NumberType::kFp16},
    {"bf16", NumberType::kBf16}, {"fp32", NumberType::kFp32}, {"fp64", NumberType::kFp64}};
  return {
    {"model.name", "default", "The workload's name in results", text(name), {"model"}},
    {"model.type", "", "Free text. The type transformer saves no model_states-RANK.pt files", text(type)},
    {"model.model_size_bytes", "10240", "Bytes of each model_states-RANK.pt file in a checkpoint",
     whole(model_states_bytes, 0, 1e15, Unit::kBytes), {"model.model_size", "checkpoint.model_size"}},
    {"model.num_layers", "0", "Number of layers in the model", whole(layers, 0, 1e4), {"checkpoint.num_layers"}},
    {"model.model_datatype", "fp16", "Type of each number in the weights", choice_of_enum(weight_type, number_types)},
    {"model.optimizer_datatype", "fp32", "Type of each number in the optimizer state",
     choice_of_enum(optimizer_type, number_types)},
    {"model.layer_parameters", "[]", "Bytes of each part of a layer, in place of the model.transformer sizes",
     sizes(layer_part_bytes), {"checkpoint.layer_parameters"}},
    {"model.optimization_groups", "[]", "Bytes of each parameter group in the optimizer, in place of the model.transformer sizes",
     sizes(optimizer_group_bytes), {"checkpoint.optimization_groups"}},
    {"model.parallelism.tensor", "1", "Number of ranks over which each layer is split",
     whole(tensor_parallelism, 1, 1e4), {"checkpoint.tensor_parallelism"}},
    {"model.parallelism.pipeline", "1", "Number of stages, each on its own ranks, into which the layers are grouped",
     whole(pipeline_parallelism, 1, 1e4), {"checkpoint.pipeline_parallelism"}},
    {"model.parallelism.data", "-1", "Number of copies of the model; -1 is as many as the ranks can hold",
     whole(data_parallelism, -1, 1e6)},
    {"model.parallelism.zero_stage", "0",
     "What the model's copies divide among them (ZeRO): 0 nothing, 1 or 2 the optimizer state, 3 also the weights",
     whole(zero_stage, 0, 3)},
    {"model.transformer.vocab_size", "0", "Number of different tokens", whole(vocabulary_size, 0, 1e8)},
    {"model.transformer.hidden_size", "0", "Width of a layer: the numbers that stand for one token", whole(hidden_size, 0, 1e6)},
    {"model.transformer.ffn_hidden_size", "0", "Width of a layer's feed-forward network", whole(feed_forward_size, 0, 4e6)},
    {"model.transformer.num_attention_heads", "0", "Number of query heads in a layer's attention", whole(attention_heads, 0, 1e4)},
    {"model.transformer.num_kv_heads", "0", "Number of key and value heads in a layer's attention", whole(key_value_heads, 0, 1e4)},
  };
}

Keys CheckpointSettings::keys() {
  const EnumSpellings<ModelStatesWriters> writers{
    {"rank_zero", ModelStatesWriters::kFirstCopy}, {"all_ranks", ModelStatesWriters::kAllRanks}};
  const EnumSpellings<Layout> layouts{{"deepspeed", Layout::kDeepSpeed}, {"dcp", Layout::kPyTorch}};
  return model.keys() + Keys{
    {kCheckpointFolderKey, "./checkpoints", "The folder or URL in which checkpoints are saved", location(folder)},
    {"checkpoint.keep_last", "0", "Keep only this many of the run's newest checkpoints; 0 keeps all", whole(keep_last, 0, 1e6)},
    {"checkpoint.mode", "default",
     "default, or subset: the ranks play the first ranks of a larger job with model.parallelism.data copies",
     choice_of_enum(mode, mode_spellings())},
    {"checkpoint.layout", "deepspeed", "Whose files a checkpoint has: deepspeed, or dcp for torch.distributed.checkpoint",
     choice_of_enum(layout, layouts)},
    {"checkpoint.fsync", "false", "A save ends only when its data is durable", flag(fsync)},
    {"checkpoint.type", "rank_zero",
     "Who saves model_states-RANK.pt under ZeRO stage 0: rank_zero (the model's first copy) or all_ranks",
     choice_of_enum(model_states_writers, writers)},
  } + reduction.keys();
}

Keys SavesInTraining::keys() {
  return {
    {"checkpoint.async", "false", "Training stops only for the copy to host memory, and goes on while a save is written", flag(in_background)},
    {"checkpoint.snapshot_bandwidth", "20000000000", "Bytes a second of that copy, for each accelerator; 0 is no delay",
     number(snapshot_bandwidth, 0, 1e15, Unit::kBytes)},
    {"checkpoint.restart", "false", "Training first loads the folder's checkpoint of the highest epoch and step", flag(restarts)},
  };
}

Keys CheckpointCounts::keys() {
  return {
    {"checkpoint.num_checkpoints_write", "0", "Number of checkpoints that a run without training saves", whole(saves, -1, 1e5)},
    {"checkpoint.num_checkpoints_read", "0", "Number of checkpoints that a run without training loads, after its saves",
     whole(loads, -1, 1e5)},
  };
}

Keys CheckpointPacing::keys() {
  constexpr double kSecondsInOneDay = 86400;
  return {
    {"checkpoint.time_between_checkpoints", "0", "Seconds between the saves of a run without training, and between its loads",
     number(seconds_between, 0, kSecondsInOneDay, Unit::kSeconds)},
    {"checkpoint.recovery_rank_shift", "false", "Each rank loads what the next host saved, to avoid its own host's cache",
     flag(rank_shift)},
  };
}
// clang-format on

std::string CheckpointSettings::mode_name() const {
  const auto spellings = mode_spellings();
  return std::ranges::find(spellings, mode, &EnumSpelling<Mode>::value)->word;
}

CheckpointSettings CheckpointSettings::of(const Values& values) {
  auto settings = values.get<CheckpointSettings>();
  settings.reduction = settings.reduction.normalized();
  if (settings.layout == Layout::kPyTorch) check_is_transformer(settings.model);
  if (has_layer_sizes(settings.model)) return settings;
  throw usage_error("the model's layers are not fully described",
                    "give model.num_layers with model.layer_parameters, or with all five model.transformer "
                    "keys and no more kv heads than attention heads");
}

double SavesInTraining::snapshot_seconds(uint64_t bytes) const {
  if (!in_background || snapshot_bandwidth == 0) return 0;
  // The limit keeps a tiny bandwidth from overflowing the clock.
  constexpr double kLongestSeconds = 1e9;
  return std::min(static_cast<double>(bytes) / snapshot_bandwidth, kLongestSeconds);
}

void CheckpointCounts::check_none() const {
  if (saves + loads == 0) return;
  throw usage_error(
      "this workload saves and loads a number of checkpoints, and has no dataset to generate or train on",
      by_program(
          "use `feedbench checkpoint`, or set checkpoint.num_checkpoints_write and num_checkpoints_read to 0",
          "pass ++workload.workflow.generate_data=False ++workload.workflow.train=False "
          "++workload.workflow.checkpoint=True, or ++workload.checkpoint.num_checkpoints_write=0 "
          "++workload.checkpoint.num_checkpoints_read=0"));
}

}  // namespace feedbench
