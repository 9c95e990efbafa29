#include "checkpoint/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/advice.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

/// For each parameter, the Adam optimizer keeps a precise copy and two moving averages.
constexpr uint64_t kOptimizerValuesPerParameter = 3;

uint64_t bytes_per_number(ModelSettings::NumberType type) {
  using Type = ModelSettings::NumberType;
  static const std::map<Type, uint64_t> bytes{{Type::kInt8, 1}, {Type::kUint8, 1}, {Type::kFp16, 2},
                                              {Type::kBf16, 2}, {Type::kFp32, 4},  {Type::kFp64, 8}};
  return bytes.at(type);
}

/// The number of weights in each matrix of one whole transformer layer.
struct LayerMatrices {
  uint64_t query_key_value = 0;
  uint64_t attention_output = 0;
  uint64_t feed_forward_in = 0;  ///< The gate and the up projection together.
  uint64_t feed_forward_out = 0;
};

/// Besides its matrices, a layer has a norm before the attention and one before the feed-forward network.
/// Each norm has `hidden_size` weights.
constexpr uint64_t kNormsPerLayer = 2;

LayerMatrices layer_matrices(const ModelSettings& model) {
  const uint64_t hidden = model.hidden_size;
  const uint64_t head_size = model.attention_heads == 0 ? 0 : hidden / model.attention_heads;
  const uint64_t key_size = head_size * model.key_value_heads;
  const uint64_t value_size = key_size;
  return {.query_key_value = hidden * (hidden + key_size + value_size),
          .attention_output = hidden * hidden,
          .feed_forward_in = 2 * model.feed_forward_size * hidden,
          .feed_forward_out = model.feed_forward_size * hidden};
}

/// The number of weights in the whole transformer.
uint64_t count_parameters(const ModelSettings& model) {
  const LayerMatrices matrices = layer_matrices(model);
  const uint64_t layer = (kNormsPerLayer * model.hidden_size) + matrices.query_key_value +
                         matrices.attention_output + matrices.feed_forward_in + matrices.feed_forward_out;
  const uint64_t embedding = model.vocabulary_size * model.hidden_size;
  const uint64_t output_head = embedding;
  const uint64_t final_norm = model.hidden_size;
  return embedding + (model.layers * layer) + output_head + final_norm;
}

/// The copies of the model in the job that is emulated. Throws a usage error when the ranks do not fit.
uint64_t count_model_copies(const CheckpointSettings& settings, uint64_t ranks) {
  const ModelSettings& model = settings.model;
  const uint64_t ranks_per_copy = model.ranks_per_copy();
  const uint64_t stated_copies = model.data_parallelism;
  if (settings.mode == CheckpointSettings::Mode::kSubset) {
    if (stated_copies * ranks_per_copy >= ranks) return stated_copies;
    throw usage_error(fmt::format("subset mode needs the full job's model.parallelism.data, and with {} that "
                                  "job is smaller than {}",
                                  stated_copies, counted(ranks, "rank")),
                      "raise model.parallelism.data, or set " + as_setting("checkpoint.mode=default"));
  }
  if (ranks % ranks_per_copy != 0) {
    throw usage_error(
        fmt::format("{} is split over {} × {} ranks by tensor and pipeline, and {} is no multiple of {}",
                    model.name, model.tensor_parallelism, model.pipeline_parallelism, ranks, ranks_per_copy),
        fmt::format("use a multiple of {} ranks, or {} with {}", ranks_per_copy,
                    as_setting("checkpoint.mode=subset"),
                    by_program("model.parallelism.data", "++workload.model.parallelism.data=N")));
  }
  const uint64_t copies = ranks / ranks_per_copy;
  if (stated_copies != 0 && stated_copies != copies) {
    throw usage_error(fmt::format("model.parallelism.data={} makes a job of {} ranks, not {}", stated_copies,
                                  stated_copies * ranks_per_copy, ranks),
                      "leave that key out, or set " + as_setting("checkpoint.mode=subset"));
  }
  return copies;
}

/// Such as "1.0 KiB (1024 bytes)".
std::string format_exact_bytes(uint64_t bytes) {
  return fmt::format("{} ({} bytes)", format_bytes(static_cast<double>(bytes)), bytes);
}

}  // namespace

std::string checkpoint_name(uint64_t epoch, uint64_t step) {
  return fmt::format("global_epoch{}_step{}", epoch, step);
}

uint64_t total_bytes(const CheckpointFiles& files) {
  uint64_t total = 0;
  for (const auto& [name, size] : files) total += size;
  return total;
}

CheckpointLayout::CheckpointLayout(const CheckpointSettings& settings, uint64_t ranks)
    : model_(settings.model),
      folder_(settings.folder),
      keep_last_(settings.keep_last),
      all_ranks_save_model_states_(settings.model_states_writers ==
                                   CheckpointSettings::ModelStatesWriters::kAllRanks),
      ranks_(ranks),
      copies_(count_model_copies(settings, ranks)),
      optimizer_bytes_(compute_optimizer_bytes()) {
  for (uint64_t stage = 0; stage < model_.pipeline_parallelism; ++stage)
    weights_by_stage_.push_back(sum_weights(stage));
  for (uint64_t rank = 0; rank < ranks_; ++rank) {
    const RankShare share = share_of(rank);
    if (share.bytes() > std::numeric_limits<uint64_t>::max() - bytes_) {
      throw usage_error(fmt::format("a checkpoint of {} on {} is past the limit of 2^64 - 1 bytes",
                                    model_.name, counted(ranks_, "rank")),
                        "use fewer ranks, or lower the sizes in the model.* keys");
    }
    bytes_ += share.bytes();
    file_count_ += share.files();
  }
}

bool CheckpointLayout::replicates_weights() const { return model_.zero_stage == 1 || model_.zero_stage == 2; }

bool CheckpointLayout::has_file_for_each_layer() const {
  return replicates_weights() && model_.pipeline_parallelism > 1;
}

uint64_t CheckpointLayout::layer_elements(uint64_t layer) const {
  // Tensor parallelism slices the matrices, but not the norms. ZeRO stage 3 divides both among the copies.
  const uint64_t zero_shards = model_.zero_stage == 3 ? copies_ : 1;
  const auto slice_of = [&](uint64_t matrix) { return matrix / model_.tensor_parallelism / zero_shards; };
  const uint64_t norm = model_.hidden_size / zero_shards;

  const bool is_embedding = layer == 0;
  const bool is_output_head = layer == model_.layers + 1;
  const bool is_final_norm = layer == model_.layers + 2;
  if (is_embedding || is_output_head) return slice_of(model_.hidden_size * model_.vocabulary_size);
  if (is_final_norm) return norm;
  // Each matrix is rounded down on its own, so their sum cannot be sliced instead.
  const LayerMatrices matrices = layer_matrices(model_);
  return (kNormsPerLayer * norm) + slice_of(matrices.query_key_value) + slice_of(matrices.attention_output) +
         slice_of(matrices.feed_forward_in) + slice_of(matrices.feed_forward_out);
}

uint64_t CheckpointLayout::layer_bytes(uint64_t layer) const {
  if (model_.layer_part_bytes.empty()) return layer_elements(layer) * bytes_per_number(model_.weight_type);
  uint64_t sum = 0;
  for (const uint64_t bytes : model_.layer_part_bytes) sum += bytes / model_.tensor_parallelism;
  return sum;
}

uint64_t CheckpointLayout::compute_optimizer_bytes() const {
  const auto& groups = model_.optimizer_group_bytes;
  if (!groups.empty())
    return kOptimizerValuesPerParameter * std::accumulate(groups.begin(), groups.end(), uint64_t{0});
  if (model_.layers == 0) return 0;
  const uint64_t sharing_copies = model_.zero_stage > 0 ? copies_ : 1;
  const uint64_t sharing_ranks = model_.ranks_per_copy() * sharing_copies;
  // The published sizes of MLPerf Storage's checkpoints include this much on each rank, besides its share.
  const uint64_t unshared_parameters = 5 * model_.hidden_size;
  const uint64_t parameters = (count_parameters(model_) / sharing_ranks) + unshared_parameters;
  return kOptimizerValuesPerParameter * parameters * bytes_per_number(model_.optimizer_type);
}

uint64_t CheckpointLayout::stage_of(uint64_t rank) const {
  // Consecutive ranks hold the slices of one stage, and consecutive stages make one copy.
  return rank / model_.tensor_parallelism % model_.pipeline_parallelism;
}

CheckpointLayout::LayerRange CheckpointLayout::layers_of(uint64_t stage) const {
  const uint64_t stages = model_.pipeline_parallelism;
  const uint64_t layers_per_stage = model_.layers / stages;
  // The first stages take one each of the layers that are left over.
  const uint64_t left_over = model_.layers % stages;
  const auto first_layer_of = [&](uint64_t index) {
    return 1 + (index * layers_per_stage) + std::min(index, left_over);
  };
  LayerRange range{.first = first_layer_of(stage), .end = first_layer_of(stage + 1)};

  const bool is_transformer = model_.layer_part_bytes.empty() && model_.layers > 0;
  if (!is_transformer) return range;
  // The first stage also has the embedding, and the last stage the output head and the final norm.
  if (stage == 0) range.first = 0;
  if (stage + 1 == stages) range.end += 2;
  return range;
}

CheckpointLayout::StageWeights CheckpointLayout::sum_weights(uint64_t stage) const {
  uint64_t stage_bytes = 0;
  uint64_t nonempty_layers = 0;
  const LayerRange layers = layers_of(stage);
  for (uint64_t layer = layers.first; layer < layers.end; ++layer) {
    const uint64_t bytes = layer_bytes(layer);
    stage_bytes += bytes;
    if (bytes > 0) ++nonempty_layers;
  }
  if (nonempty_layers == 0) return {};
  return {.bytes = stage_bytes, .files = has_file_for_each_layer() ? nonempty_layers : 1};
}

uint64_t CheckpointLayout::RankShare::files() const {
  uint64_t count = weights.files;
  if (model_states_bytes > 0) ++count;
  if (optimizer_bytes > 0) ++count;
  return count;
}

CheckpointLayout::RankShare CheckpointLayout::share_of(uint64_t rank) const {
  const bool is_in_first_copy = rank < model_.ranks_per_copy();
  // Under ZeRO stage 0, the other copies hold nothing that the first copy lacks.
  const bool has_state_to_save = is_in_first_copy || model_.zero_stage > 0;
  RankShare share;
  if (model_.type != "transformer" && (has_state_to_save || all_ranks_save_model_states_))
    share.model_states_bytes = model_.model_states_bytes;
  if (!has_state_to_save) return share;
  share.optimizer_bytes = optimizer_bytes_;
  if (is_in_first_copy || !replicates_weights()) share.weights = weights_by_stage_[stage_of(rank)];
  return share;
}

CheckpointFiles CheckpointLayout::files_of(uint64_t rank) const {
  const RankShare share = share_of(rank);
  const uint64_t copy = rank / model_.ranks_per_copy();
  const uint64_t rank_in_copy = rank % model_.ranks_per_copy();
  // In DeepSpeed's names, zero_pp_rank is the copy, and mp_rank ("model parallel") the rank within the copy.
  const std::string rank_stem = fmt::format("zero_pp_rank_{}_mp_rank_{}", copy, rank_in_copy);

  CheckpointFiles files;
  const auto add_unless_empty = [&](const std::string& name, uint64_t bytes) {
    if (bytes > 0) files[name] = bytes;
  };
  add_unless_empty(fmt::format("model_states-{}.pt", rank), share.model_states_bytes);
  add_unless_empty(rank_stem + "_optim_states.pt", share.optimizer_bytes);
  if (share.weights.files == 0) return files;

  if (has_file_for_each_layer()) {
    const LayerRange layers = layers_of(stage_of(rank));
    for (uint64_t layer = layers.first; layer < layers.end; ++layer) {
      add_unless_empty(fmt::format("layer_{}-model_{}_model_states.pt", layer, rank_in_copy),
                       layer_bytes(layer));
    }
  } else if (replicates_weights()) {
    add_unless_empty(fmt::format("model_{}_model_states.pt", rank_in_copy), share.weights.bytes);
  } else {
    add_unless_empty(rank_stem + "_model_states.pt", share.weights.bytes);
  }
  return files;
}

CheckpointFiles CheckpointLayout::all_files() const {
  CheckpointFiles files;
  for (uint64_t rank = 0; rank < ranks_; ++rank) files.merge(files_of(rank));
  return files;
}

uint64_t CheckpointLayout::max_bytes_per_group(uint64_t group_size) const {
  uint64_t max_bytes = 0;
  uint64_t group_bytes = 0;
  for (uint64_t rank = 0; rank < ranks_; ++rank) {
    const bool starts_group = rank % group_size == 0;
    if (starts_group) group_bytes = 0;
    group_bytes += share_of(rank).bytes();
    max_bytes = std::max(max_bytes, group_bytes);
  }
  return max_bytes;
}

uint64_t CheckpointLayout::max_bytes_per_rank() const { return max_bytes_per_group(1); }

uint64_t CheckpointLayout::max_bytes_per_host(uint64_t hosts) const {
  return max_bytes_per_group(divide_up(ranks_, hosts));
}

std::string CheckpointLayout::describe() const {
  std::string description = fmt::format("{} in {}", format_exact_bytes(bytes_), counted(file_count_, "file"));
  const uint64_t full_job_ranks = model_.ranks_per_copy() * copies_;
  if (ranks_ < full_job_ranks)
    description += fmt::format(", a subset: {} of the job's {} ranks", ranks_, full_job_ranks);
  return description;
}

std::string CheckpointLayout::describe_plan(uint64_t hosts, const CheckpointCounts& counts) const {
  // The oldest checkpoint is removed only after the next has been saved.
  const uint64_t stored_at_once = keep_last_ == 0 ? counts.saves : std::min(counts.saves, keep_last_ + 1);
  const double stored_bytes = static_cast<double>(stored_at_once) * static_cast<double>(bytes_);
  std::string lines = fmt::format("Checkpoint: {}\n", describe());
  lines += fmt::format("  a rank writes at most {}\n", format_exact_bytes(max_bytes_per_rank()));
  lines += fmt::format("  a host writes at most {}, with {}\n", format_exact_bytes(max_bytes_per_host(hosts)),
                       counted(hosts, "host"));
  lines += fmt::format("  {} and {}, in {} of {}\n", counted(counts.saves, "save"),
                       counted(counts.loads, "load"), format_bytes(stored_bytes), folder_);
  return lines;
}

void CheckpointLayout::check_not_empty() const {
  if (share_of(0).files() == 0)
    throw usage_error("the model's checkpoint would be empty", "describe the model with the model.* keys");
}

}  // namespace feedbench
