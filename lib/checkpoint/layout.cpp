#include "checkpoint/layout.hpp"

#include <fmt/core.h>

#include <limits>
#include <numeric>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

uint64_t size_of(const std::string& type) {
  if (type.ends_with("int8")) return 1;
  return type == "fp64" ? 8 : type == "fp32" ? 4 : 2;
}

uint64_t data_parallelism(const CheckpointSettings& settings, uint64_t ranks) {
  const auto& model = settings.model;
  const uint64_t group = model.tensor * model.pipeline;
  if (settings.mode == "subset") {
    if (model.data * group >= ranks) return model.data;
    throw usage_error(fmt::format("subset mode needs the full job's model.parallelism.data, and with {} that "
                                  "job is smaller than {}",
                                  model.data, counted(ranks, "rank")),
                      "raise model.parallelism.data, or set checkpoint.mode=default");
  }
  if (ranks % group != 0) {
    throw usage_error(
        fmt::format("{} is split over {} × {} ranks by tensor and pipeline, and {} is no multiple of {}",
                    model.name, model.tensor, model.pipeline, ranks, group),
        fmt::format("use a multiple of {} ranks, or checkpoint.mode=subset with model.parallelism.data",
                    group));
  }
  if (model.data != 0 && model.data != ranks / group) {
    throw usage_error(fmt::format("model.parallelism.data={} makes a job of {} ranks, not {}", model.data,
                                  model.data * group, ranks),
                      "leave that key out, or set checkpoint.mode=subset");
  }
  return ranks / group;
}

}  // namespace

std::string checkpoint_name(uint64_t epoch, uint64_t step) {
  return fmt::format("global_epoch{}_step{}", epoch, step);
}

uint64_t total_bytes(const CheckpointFiles& files) {
  uint64_t total = 0;
  for (const auto& file : files) total += file.second;
  return total;
}

CheckpointLayout::CheckpointLayout(const CheckpointSettings& settings, uint64_t ranks)
    : model_(settings.model),
      folder_(settings.folder),
      keep_last_(settings.keep_last),
      every_rank_saves_model_(settings.type == "all_ranks"),
      ranks_(ranks),
      model_parallel_(model_.tensor * model_.pipeline),
      data_parallel_(data_parallelism(settings, ranks)),
      optimizer_bytes_(optimizer_bytes()) {
  for (uint64_t stage = 0; stage < model_.pipeline; ++stage) stages_.push_back(measure_stage(stage));
  for (uint64_t rank = 0; rank < ranks_; ++rank) {
    const Share share = share_of(rank);
    if (share.bytes() > std::numeric_limits<uint64_t>::max() - bytes_) {
      throw usage_error(fmt::format("a checkpoint of {} on {} is past the limit of 2^64 - 1 bytes",
                                    model_.name, counted(ranks_, "rank")),
                        "use fewer ranks, or lower the sizes in the model.* keys");
    }
    bytes_ += share.bytes();
    file_count_ += share.files();
  }
}

uint64_t CheckpointLayout::attention_elements() const {
  const uint64_t keys = model_.heads == 0 ? 0 : model_.hidden / model_.heads * model_.kv_heads;
  return model_.hidden * (model_.hidden + (2 * keys));
}

uint64_t CheckpointLayout::layer_bytes(uint64_t layer) const {
  uint64_t sum = 0;
  for (const uint64_t bytes : model_.layer_parameters) sum += bytes / model_.tensor;
  if (!model_.layer_parameters.empty()) return sum;
  const uint64_t h = model_.hidden;
  const uint64_t shards = model_.zero_stage == 3 ? data_parallel_ : 1;
  const auto part = [&](uint64_t elements) { return elements / model_.tensor / shards; };
  const uint64_t elements = layer == 0 || layer == model_.layers + 1 ? part(h * model_.vocabulary)
                            : layer == model_.layers + 2
                                ? h / shards
                                : (2 * (h / shards)) + part(attention_elements()) + part(h * h) +
                                      part(2 * model_.ffn * h) + part(model_.ffn * h);
  return elements * size_of(model_.weight_type);
}

uint64_t CheckpointLayout::optimizer_bytes() const {
  const auto& groups = model_.optimization_groups;
  if (!groups.empty()) return 3 * std::accumulate(groups.begin(), groups.end(), uint64_t{0});
  if (model_.layers == 0) return 0;
  const uint64_t h = model_.hidden;
  const uint64_t parameters =
      (2 * model_.vocabulary * h) + h +
      (model_.layers * ((2 * h) + attention_elements() + (h * h) + (3 * model_.ffn * h)));
  const uint64_t holders = model_parallel_ * (model_.zero_stage > 0 ? data_parallel_ : 1);
  return 3 * ((parameters / holders) + (5 * h)) * size_of(model_.optimizer_type);
}

std::pair<uint64_t, uint64_t> CheckpointLayout::layers_of(uint64_t stage) const {
  const auto start = [&](uint64_t s) {
    return 1 + (s * (model_.layers / model_.pipeline)) + std::min(s, model_.layers % model_.pipeline);
  };
  // The embedding comes before the layers, and the output head and final norm after them.
  const bool ends = model_.layer_parameters.empty() && model_.layers > 0;
  return {ends && stage == 0 ? 0 : start(stage),
          start(stage + 1) + (ends && stage + 1 == model_.pipeline ? 2 : 0)};
}

CheckpointLayout::Stage CheckpointLayout::measure_stage(uint64_t stage) const {
  Stage sum;
  const auto [first, end] = layers_of(stage);
  for (uint64_t layer = first; layer < end; ++layer) {
    const uint64_t bytes = layer_bytes(layer);
    sum.bytes += bytes;
    if (bytes > 0) sum.files = has_file_for_each_layer() ? sum.files + 1 : 1;
  }
  return sum;
}

uint64_t CheckpointLayout::Share::files() const {
  return (model_states > 0 ? 1 : 0) + (optimizer > 0 ? 1 : 0) + layers.files;
}

CheckpointLayout::Share CheckpointLayout::share_of(uint64_t rank) const {
  const bool is_of_first_copy = rank < model_parallel_;
  const bool writes = model_.zero_stage > 0 || is_of_first_copy;
  Share share;
  if (model_.type != "transformer" && (writes || every_rank_saves_model_))
    share.model_states = model_.size_bytes;
  if (!writes) return share;
  share.optimizer = optimizer_bytes_;
  if (is_of_first_copy || !replicates_weights()) share.layers = stages_[stage_of(rank)];
  return share;
}

CheckpointFiles CheckpointLayout::files_of(uint64_t rank) const {
  const Share share = share_of(rank);
  const uint64_t mp = rank % model_parallel_;
  const std::string own = fmt::format("zero_pp_rank_{}_mp_rank_{}", rank / model_parallel_, mp);
  CheckpointFiles files;
  const auto add = [&](const std::string& name, uint64_t bytes) {
    if (bytes > 0) files[name] = bytes;
  };
  add(fmt::format("model_states-{}.pt", rank), share.model_states);
  add(own + "_optim_states.pt", share.optimizer);
  if (share.layers.files == 0) return files;
  if (!has_file_for_each_layer()) {
    const std::string stem = replicates_weights() ? fmt::format("model_{}", mp) : own;
    add(stem + "_model_states.pt", share.layers.bytes);
    return files;
  }
  const auto [first, end] = layers_of(stage_of(rank));
  for (uint64_t layer = first; layer < end; ++layer)
    add(fmt::format("layer_{}-model_{}_model_states.pt", layer, mp), layer_bytes(layer));
  return files;
}

CheckpointFiles CheckpointLayout::all_files() const {
  CheckpointFiles files;
  for (uint64_t rank = 0; rank < ranks_; ++rank) files.merge(files_of(rank));
  return files;
}

uint64_t CheckpointLayout::most_bytes_of(uint64_t count) const {
  uint64_t most = 0;
  uint64_t group = 0;
  for (uint64_t rank = 0; rank < ranks_; ++rank) {
    group = (rank % count == 0 ? 0 : group) + share_of(rank).bytes();
    most = std::max(most, group);
  }
  return most;
}

std::string CheckpointLayout::describe() const {
  const uint64_t full_job = model_parallel_ * data_parallel_;
  return fmt::format(
      "{} ({} bytes) in {}{}", format_bytes(static_cast<double>(bytes_)), bytes_,
      counted(file_count_, "file"),
      ranks_ < full_job ? fmt::format(", a subset: {} of the job's {} ranks", ranks_, full_job) : "");
}

std::string CheckpointLayout::describe_plan(uint64_t hosts, const CheckpointCounts& counts) const {
  const uint64_t stored = keep_last_ == 0 ? counts.saves : std::min(counts.saves, keep_last_ + 1);
  const auto sized = [](uint64_t bytes) {
    return fmt::format("{} ({} bytes)", format_bytes(static_cast<double>(bytes)), bytes);
  };
  return fmt::format(
      "Checkpoint: {}\n  a rank writes at most {}\n  a host writes at most {}, with {}\n  {} and {}, in {} "
      "of {}\n",
      describe(), sized(most_bytes_of(1)), sized(most_bytes_of(divide_up(ranks_, hosts))),
      counted(hosts, "host"), counted(counts.saves, "save"), counted(counts.loads, "load"),
      format_bytes(static_cast<double>(stored) * static_cast<double>(bytes_)), folder_);
}

void CheckpointLayout::check_not_empty() const {
  if (share_of(0).files() == 0)
    throw usage_error("the model's checkpoint would be empty", "describe the model with the model.* keys");
}

}  // namespace feedbench
