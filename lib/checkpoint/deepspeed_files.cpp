// The files of a checkpoint as the DeepSpeed training library lays them out. docs/checkpoints.md has the
// formulas.

#include <fmt/format.h>

#include <numeric>

#include "model_shape.hpp"
#include "rank_files.hpp"

namespace feedbench {
namespace {

/// For each parameter, the Adam optimizer keeps a precise copy and two moving averages.
constexpr uint64_t kOptimizerValuesPerParameter = 3;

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
  const uint64_t key_size = key_value_size(model);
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

class DeepSpeedFiles final : public RankFiles {
 public:
  DeepSpeedFiles(const CheckpointSettings& settings, uint64_t copies)
      : model_(settings.model),
        all_ranks_save_model_states_(settings.model_states_writers ==
                                     CheckpointSettings::ModelStatesWriters::kAllRanks),
        copies_(copies),
        optimizer_bytes_(compute_optimizer_bytes()) {
    for (uint64_t stage = 0; stage < model_.pipeline_parallelism; ++stage)
      weights_by_stage_.push_back(sum_weights(stage));
  }

  [[nodiscard]] CheckpointFiles files_of(uint64_t rank) const override;

  [[nodiscard]] Totals totals_of(uint64_t rank) const override {
    const RankShare share = share_of(rank);
    return {.bytes = share.bytes(), .files = share.files()};
  }

  [[nodiscard]] std::vector<FileReads> reads_of(uint64_t rank, uint64_t /*saved_copies*/) const override {
    std::vector<FileReads> reads;
    for (const auto& [file, size] : files_of(rank))
      reads.push_back({.file = file, .size = size, .ranges = {{.offset = 0, .length = size}}});
    return reads;
  }

 private:
  /// One rank's slice of the weights of one pipeline stage.
  struct StageWeights {
    uint64_t bytes = 0;
    uint64_t files = 0;
  };
  /// What one rank writes of each part of the checkpoint.
  struct RankShare {
    uint64_t model_states_bytes = 0;
    uint64_t optimizer_bytes = 0;
    StageWeights weights;

    [[nodiscard]] uint64_t bytes() const { return model_states_bytes + optimizer_bytes + weights.bytes; }
    /// Counts the files that are not empty.
    [[nodiscard]] uint64_t files() const;
  };
  [[nodiscard]] RankShare share_of(uint64_t rank) const;
  [[nodiscard]] StageWeights sum_weights(uint64_t stage) const;
  /// Whether the weights are saved as ZeRO stages 1 and 2 do: by the first copy alone, and under names that
  /// do not say which copy.
  [[nodiscard]] bool replicates_weights() const;
  [[nodiscard]] bool has_file_for_each_layer() const;
  /// The number of a transformer layer's weights that one rank holds.
  [[nodiscard]] uint64_t layer_elements(uint64_t layer) const;
  /// The bytes of a layer's weights that one rank holds.
  [[nodiscard]] uint64_t layer_bytes(uint64_t layer) const;
  /// The size of each rank's optimizer file.
  [[nodiscard]] uint64_t compute_optimizer_bytes() const;
  ModelSettings model_;
  bool all_ranks_save_model_states_;
  uint64_t copies_;
  uint64_t optimizer_bytes_;
  std::vector<StageWeights> weights_by_stage_;
};

bool DeepSpeedFiles::replicates_weights() const { return model_.zero_stage == 1 || model_.zero_stage == 2; }

bool DeepSpeedFiles::has_file_for_each_layer() const {
  return replicates_weights() && model_.pipeline_parallelism > 1;
}

uint64_t DeepSpeedFiles::layer_elements(uint64_t layer) const {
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

uint64_t DeepSpeedFiles::layer_bytes(uint64_t layer) const {
  if (model_.layer_part_bytes.empty()) return layer_elements(layer) * bytes_per_number(model_.weight_type);
  uint64_t sum = 0;
  for (const uint64_t bytes : model_.layer_part_bytes) sum += bytes / model_.tensor_parallelism;
  return sum;
}

uint64_t DeepSpeedFiles::compute_optimizer_bytes() const {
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

DeepSpeedFiles::StageWeights DeepSpeedFiles::sum_weights(uint64_t stage) const {
  uint64_t stage_bytes = 0;
  uint64_t nonempty_layers = 0;
  const LayerRange layers = layers_of(model_, stage);
  for (uint64_t layer = layers.first; layer < layers.end; ++layer) {
    const uint64_t bytes = layer_bytes(layer);
    stage_bytes += bytes;
    if (bytes > 0) ++nonempty_layers;
  }
  if (nonempty_layers == 0) return {};
  return {.bytes = stage_bytes, .files = has_file_for_each_layer() ? nonempty_layers : 1};
}

uint64_t DeepSpeedFiles::RankShare::files() const {
  uint64_t count = weights.files;
  if (model_states_bytes > 0) ++count;
  if (optimizer_bytes > 0) ++count;
  return count;
}

DeepSpeedFiles::RankShare DeepSpeedFiles::share_of(uint64_t rank) const {
  const bool is_in_first_copy = rank < model_.ranks_per_copy();
  // Under ZeRO stage 0, the other copies hold nothing that the first copy lacks.
  const bool has_state_to_save = is_in_first_copy || model_.zero_stage > 0;
  RankShare share;
  if (model_.type != "transformer" && (has_state_to_save || all_ranks_save_model_states_))
    share.model_states_bytes = model_.model_states_bytes;
  if (!has_state_to_save) return share;
  share.optimizer_bytes = optimizer_bytes_;
  if (is_in_first_copy || !replicates_weights()) share.weights = weights_by_stage_[stage_of(model_, rank)];
  return share;
}

CheckpointFiles DeepSpeedFiles::files_of(uint64_t rank) const {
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
    const LayerRange layers = layers_of(model_, stage_of(model_, rank));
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

}  // namespace

std::unique_ptr<RankFiles> deepspeed_files(const CheckpointSettings& settings, uint64_t copies) {
  return std::make_unique<DeepSpeedFiles>(settings, copies);
}

}  // namespace feedbench
