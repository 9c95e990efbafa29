#include "mlperf/datasize.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace feedbench {

DatasetSize required_dataset(const TrainingShape& shape, uint64_t accelerators, double client_memory_gib) {
  constexpr uint64_t kSteps = 500;
  constexpr double kMemoryFactor = 5;
  const double record = shape.record_length;
  const double per_step = static_cast<double>(shape.batch_size) * static_cast<double>(accelerators);
  const double for_steps = static_cast<double>(shape.step_limit > 0 ? shape.step_limit : kSteps) * per_step;
  const double for_memory = std::floor(client_memory_gib * kMemoryFactor * kGiB / record);
  const double samples = std::max(for_steps, for_memory);
  const double seconds =
      std::floor(samples / per_step) * shape.step_seconds * static_cast<double>(shape.epochs);
  if (std::max(samples * record, seconds) > 1e18) {
    throw usage_error("such a dataset is past the limit of 10^18 bytes",
                      "check the accelerators, hosts and memory");
  }
  return {.files = std::max<uint64_t>(static_cast<uint64_t>(samples) / shape.samples_per_file, 1),
          .gib = static_cast<uint64_t>(samples * record / kGiB),
          .minutes = static_cast<uint64_t>(seconds / 60),
          .set_by_memory = for_memory > for_steps};
}

RuleCheck check_dataset_size(const TrainingShape& shape, const Clients& clients) {
  // Accepted results have fallen up to 0.4% short of the figure for their measured memory.
  constexpr double kMemoryAllowance = 0.99;
  const double allowance = clients.memory_source == "stated" ? 1 : kMemoryAllowance;
  const auto files_for = [&](double gib) { return required_dataset(shape, clients.accelerators, gib).files; };
  try {
    return {.name = "dataset size",
            .passed = shape.files >= files_for(clients.memory_gib * allowance),
            .detail = fmt::format("{}, where {} and {:.1f} GiB of {} client memory need {}",
                                  counted(shape.files, "file"), counted(clients.accelerators, "accelerator"),
                                  clients.memory_gib, clients.memory_source, files_for(clients.memory_gib))};
  } catch (const Error& error) {
    return {.name = "dataset size", .passed = false, .detail = error.cause};
  }
}

}  // namespace feedbench
