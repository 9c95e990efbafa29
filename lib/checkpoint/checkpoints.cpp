#include "checkpoint/checkpoints.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/payload.hpp"

namespace feedbench {
namespace {

constexpr int kFormatVersion = 1;

std::string name_of(uint64_t epoch, uint64_t step) {
  return fmt::format("global_epoch{}_step{}", epoch, step);
}

}  // namespace

std::optional<uint64_t> Checkpoints::next_save(uint64_t epoch, uint64_t step) const {
  const auto& when = workload_.checkpoint;
  if (!workload_.workflow.checkpoint) return std::nullopt;
  const bool by_step = when.steps_between > 0;
  if (!by_step && (epoch < when.after_epoch || (epoch - when.after_epoch) % when.epochs_between != 0))
    return std::nullopt;
  const uint64_t every = by_step ? when.steps_between : steps_;
  const uint64_t next = ((step / every) + 1) * every;
  return next <= steps_ ? std::optional(next) : std::nullopt;
}

std::string Checkpoints::folder_of(const std::string& name) const {
  return join_path(workload_.checkpoint.folder, name);
}

std::string Checkpoints::record_of(const std::string& name) const {
  return folder_of(".feedbench/" + name + ".json");
}

uint64_t Checkpoints::count_new() const {
  uint64_t count = 0;
  for (uint64_t epoch = 1; epoch <= workload_.train.epochs; ++epoch) {
    for (auto step = next_save(epoch, 0); step; step = next_save(epoch, *step)) {
      const std::string name = name_of(epoch, *step);
      if (storage_.size(record_of(name))) continue;
      storage_.list(folder_of(name), [&](std::string_view, bool) {
        throw usage_error(folder_of(name) + " holds a checkpoint that feedbench did not write",
                          "choose another checkpoint.checkpoint_folder, or remove that one yourself");
      });
      ++count;
    }
  }
  return count;
}

uint64_t Checkpoints::check() {
  uint64_t count = 0;
  on_rank_zero(cluster_, [&] { count = count_new(); });
  together(cluster_, [&] {
    bool saves = false;
    for (uint64_t epoch = 1; epoch <= workload_.train.epochs && !saves; ++epoch)
      saves = next_save(epoch, 0).has_value();
    if (!saves || !writes()) return;
    const std::string probe = folder_of(fmt::format(".feedbench-probe-{:x}-{}", run_seed_, cluster_.rank()));
    try {
      storage_.create(probe, false)->commit();
      storage_.remove(probe);
    } catch (const Error& error) {
      throw failure(
          fmt::format("the checkpoint folder {} cannot be written: {}", workload_.checkpoint.folder,
                      error.cause),
          "pass --param checkpoint.checkpoint_folder=FOLDER, with a folder on the storage under test");
    }
  });
  return count;
}

void Checkpoints::record(const std::string& name, bool complete) {
  const nlohmann::ordered_json json{{"format_version", kFormatVersion},
                                    {"complete", complete},
                                    {"seed", fmt::format("{:016x}", run_seed_)},
                                    {"files", writers()},
                                    {"bytes", bytes()}};
  on_rank_zero(cluster_, [&] { storage_.publish(record_of(name), json.dump(2) + "\n"); });
}

std::pair<Instant, Duration> Checkpoints::save(uint64_t epoch, uint64_t step) {
  const std::string name = name_of(epoch, step);
  record(name, false);
  const Instant start = cluster_.meet(Clock::now(), false).latest;
  together(cluster_, [&] {
    if (!writes()) return;
    const std::string file = fmt::format("{}/model_states-{}.pt", name, cluster_.rank());
    Payload payload(fmt::format("feedbench/1/checkpoint/{:016x}/{}", run_seed_, file));
    write_file(storage_, folder_of(file),
               {workload_.model.size_bytes, [&](uint64_t at, Buffer out) { payload.fill(at, out); }},
               workload_.checkpoint.fsync);
  });
  const Duration taken = Clock::now() - start;
  record(name, true);
  return {start, taken};
}

}  // namespace feedbench
