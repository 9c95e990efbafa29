#include "checkpoint/layout.hpp"

#include <fmt/core.h>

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
      data_parallel_(data_parallelism(settings, ranks)) {}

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

CheckpointFiles CheckpointLayout::files_of(uint64_t rank) const {
  const uint64_t mp = rank % model_parallel_;
  const uint64_t dp = rank / model_parallel_;
  const bool writes = model_.zero_stage > 0 || dp == 0;
  CheckpointFiles files;
  const auto add = [&](const std::string& name, uint64_t bytes) {
    if (bytes > 0) files[name] += bytes;
  };
  if (model_.type != "transformer" && (writes || every_rank_saves_model_))
    add(fmt::format("model_states-{}.pt", rank), model_.size_bytes);
  if (!writes) return files;
  const std::string own = fmt::format("zero_pp_rank_{}_mp_rank_{}", dp, mp);
  add(own + "_optim_states.pt", optimizer_bytes());
  const bool replicated = model_.zero_stage == 1 || model_.zero_stage == 2;
  if (replicated && dp != 0) return files;
  const auto [first, end] = layers_of(rank / model_.tensor % model_.pipeline);
  for (uint64_t layer = first; layer < end; ++layer) {
    const std::string stem = !replicated           ? own
                             : model_.pipeline > 1 ? fmt::format("layer_{}-model_{}", layer, mp)
                                                   : fmt::format("model_{}", mp);
    add(stem + "_model_states.pt", layer_bytes(layer));
  }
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
    group = (rank % count == 0 ? 0 : group) + total_bytes(files_of(rank));
    most = std::max(most, group);
  }
  return most;
}

std::string CheckpointLayout::describe() const {
  const CheckpointFiles files = all_files();
  const uint64_t full_job = model_parallel_ * data_parallel_;
  return fmt::format(
      "{} ({} bytes) in {}{}", format_bytes(static_cast<double>(total_bytes(files))), total_bytes(files),
      counted(files.size(), "file"),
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
      format_bytes(static_cast<double>(stored) * static_cast<double>(total_bytes(all_files()))), folder_);
}

void CheckpointLayout::check_not_empty() const {
  if (files_of(0).empty())
    throw usage_error("the model's checkpoint would be empty", "describe the model with the model.* keys");
}

}  // namespace feedbench
