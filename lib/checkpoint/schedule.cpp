#include "checkpoint/schedule.hpp"

#include <fmt/core.h>

#include "base/error.hpp"

namespace feedbench {

std::string checkpoint_name(uint64_t epoch, uint64_t step) {
  return fmt::format("global_epoch{}_step{}", epoch, step);
}

std::optional<uint64_t> next_save(const Workload& workload, uint64_t steps_per_epoch, uint64_t epoch,
                                  uint64_t step) {
  const auto& when = workload.checkpoint;
  if (!workload.workflow.checkpoint) return std::nullopt;
  const bool by_step = when.steps_between > 0;
  if (!by_step && (epoch < when.after_epoch || (epoch - when.after_epoch) % when.epochs_between != 0))
    return std::nullopt;
  const uint64_t every = by_step ? when.steps_between : steps_per_epoch;
  const uint64_t next = ((step / every) + 1) * every;
  return next <= steps_per_epoch ? std::optional(next) : std::nullopt;
}

Strings planned_saves(const Workload& workload, uint64_t steps_per_epoch) {
  constexpr size_t kMost = 1'000'000;
  Strings names;
  for (uint64_t step = 1; step <= workload.checkpoint.saves; ++step)
    names.push_back(checkpoint_name(1, step));
  for (uint64_t epoch = 1; workload.workflow.train && epoch <= workload.train.epochs; ++epoch) {
    for (auto step = next_save(workload, steps_per_epoch, epoch, 0); step;
         step = next_save(workload, steps_per_epoch, epoch, *step)) {
      names.push_back(checkpoint_name(epoch, *step));
      if (names.size() > kMost)
        throw usage_error("the run would save over a million checkpoints", "save less often");
    }
  }
  return names;
}

}  // namespace feedbench
