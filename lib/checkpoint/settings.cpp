#include "checkpoint/settings.hpp"

#include "base/error.hpp"
#include "config/value_types.hpp"

namespace feedbench {

// clang-format off
Keys ModelSettings::keys() {
  const Strings datatypes{"int8", "uint8", "fp16", "bf16", "fp32", "fp64"};
  return {
    {"model.name", "default", "The workload's name in results", text(name), {"model"}},
    {"model.type", "", "Free text. A transformer saves no model_states file", text(type)},
    {"model.model_size_bytes", "10240", "Bytes of the checkpoint file of each rank that saves one",
     whole(size_bytes, 0, 1e15, Unit::kBytes), {"model.model_size", "checkpoint.model_size"}},
    {"model.num_layers", "0", "Transformer layers", whole(layers, 0, 1e4), {"checkpoint.num_layers"}},
    {"model.model_datatype", "fp16", "Of the weights", choice(weight_type, datatypes)},
    {"model.optimizer_datatype", "fp32", "Of the optimizer state", choice(optimizer_type, datatypes)},
    {"model.layer_parameters", "[]", "Bytes of each part of a layer, in place of the transformer's sizes",
     sizes(layer_parameters), {"checkpoint.layer_parameters"}},
    {"model.optimization_groups", "[]", "Bytes of each optimizer group, in place of the transformer's sizes",
     sizes(optimization_groups), {"checkpoint.optimization_groups"}},
    {"model.parallelism.tensor", "1", "Ranks that share a layer", whole(tensor, 1, 1e4), {"checkpoint.tensor_parallelism"}},
    {"model.parallelism.pipeline", "1", "Stages that share the layers", whole(pipeline, 1, 1e4), {"checkpoint.pipeline_parallelism"}},
    {"model.parallelism.data", "-1", "Copies of the model; -1 follows from the ranks", whole(data, -1, 1e6)},
    {"model.parallelism.zero_stage", "0", "ZeRO stage, 0 to 3", whole(zero_stage, 0, 3)},
    {"model.transformer.vocab_size", "0", "Tokens", whole(vocabulary, 0, 1e8)},
    {"model.transformer.hidden_size", "0", "Width of a layer", whole(hidden, 0, 1e6)},
    {"model.transformer.ffn_hidden_size", "0", "Width of its feed-forward part", whole(ffn, 0, 4e6)},
    {"model.transformer.num_attention_heads", "0", "Query heads", whole(heads, 0, 1e4)},
    {"model.transformer.num_kv_heads", "0", "Key and value heads", whole(kv_heads, 0, 1e4)},
  };
}

Keys CheckpointSettings::keys() {
  return model.keys() + Keys{
    {kCheckpointFolderKey, "./checkpoints", "Where checkpoints go", location(folder)},
    {"checkpoint.keep_last", "0", "Remove all but so many of this run's checkpoints; 0 keeps all", whole(keep_last, 0, 1e6)},
    {"checkpoint.mode", "default", "subset: the ranks are the first few of a job with model.parallelism.data copies",
     choice(mode, {"default", "subset"})},
    {"checkpoint.fsync", "false", "A save ends when its data is durable", flag(fsync)},
    {"checkpoint.type", "rank_zero", "Who saves a model_states file: rank_zero or all_ranks", choice(type, {"rank_zero", "all_ranks"})},
  };
}

Keys CheckpointCounts::keys() {
  return {
    {"checkpoint.num_checkpoints_write", "0", "Saves of a run without training", whole(saves, -1, 1e5)},
    {"checkpoint.num_checkpoints_read", "0", "Loads after them", whole(loads, -1, 1e5)},
  };
}

Keys CheckpointPacing::keys() {
  return {
    {"checkpoint.time_between_checkpoints", "0", "Seconds between the saves of a run without training, and between its loads",
     number(seconds_between, 0, 86400, Unit::kSeconds)},
    {"checkpoint.recovery_rank_shift", "false", "Each rank loads what the next host saved", flag(rank_shift)},
  };
}
// clang-format on

CheckpointSettings CheckpointSettings::of(const Values& values) {
  auto settings = values.get<CheckpointSettings>();
  const ModelSettings& model = settings.model;
  const bool is_transformer = model.hidden > 0;
  const bool has_all_sizes = model.layers > 0 && model.vocabulary > 0 && model.ffn > 0 && model.kv_heads > 0;
  const bool described = is_transformer ? has_all_sizes && model.kv_heads <= model.heads
                                        : model.layers == 0 || !model.layer_parameters.empty();
  if (described) return settings;
  throw usage_error("the model's layers are not fully described",
                    "give model.num_layers with model.layer_parameters, or with all five model.transformer "
                    "keys and no more kv heads than attention heads");
}

void CheckpointCounts::check_none() const {
  if (saves + loads == 0) return;
  throw usage_error(
      "this workload saves and loads a number of checkpoints, and has no dataset to generate or train on",
      "use `feedbench checkpoint`, or set checkpoint.num_checkpoints_write and num_checkpoints_read to 0");
}

}  // namespace feedbench
