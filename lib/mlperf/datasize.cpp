#include "mlperf/datasize.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace feedbench {

DatasetSize required_dataset(const TrainingShape& shape, uint64_t accelerators, double client_memory_gib,
                             const RunRules& rules) {
  // The rules' two minimums.
  constexpr uint64_t kRequiredSteps = 500;
  constexpr double kRequiredTimesMemory = 5;
  // This keeps the conversions to 64-bit integers below in range.
  constexpr double kLimit = 1e18;
  constexpr double kSecondsPerMinute = 60;

  const uint64_t steps = shape.step_limit > 0 ? shape.step_limit : kRequiredSteps;
  const double samples_per_step = static_cast<double>(shape.batch_size) * static_cast<double>(accelerators);
  const double samples_for_steps = static_cast<double>(steps) * samples_per_step;
  const double unrounded = client_memory_gib * kRequiredTimesMemory * kGiB / shape.record_length;
  const double samples_for_memory = rules.rounds_files_up ? std::ceil(unrounded) : std::floor(unrounded);
  const double samples = std::max(samples_for_steps, samples_for_memory);

  const double bytes = samples * shape.record_length;
  const double steps_per_epoch =
      shape.step_limit > 0 ? static_cast<double>(shape.step_limit) : std::floor(samples / samples_per_step);
  const double seconds = steps_per_epoch * shape.step_seconds * static_cast<double>(shape.epochs);
  if (std::max(bytes, seconds) > kLimit) {
    throw usage_error("such a dataset is past the limit of 10^18 bytes",
                      "check the accelerators, hosts and memory");
  }
  const auto whole_samples = static_cast<uint64_t>(samples);
  const uint64_t files = rules.rounds_files_up ? divide_up(whole_samples, shape.samples_per_file)
                                               : whole_samples / shape.samples_per_file;
  return {.files = std::max<uint64_t>(files, 1),
          .gib = static_cast<uint64_t>(bytes / kGiB),
          .minutes = static_cast<uint64_t>(seconds / kSecondsPerMinute),
          .set_by_memory = samples_for_memory > samples_for_steps};
}

RuleCheck check_dataset_size(const TrainingShape& shape, const Clients& clients, const RunRules& rules) {
  constexpr const char* kCheckName = "dataset size";
  // Results that MLPerf Storage accepted have fallen up to 0.4% short of the size for their measured memory.
  constexpr double kShareOfMeasuredMemory = 0.99;
  const double memory_share = clients.memory_source == MemorySource::kStated ? 1 : kShareOfMeasuredMemory;
  const auto files_for = [&](double gib) {
    return required_dataset(shape, clients.accelerators, gib, rules).files;
  };
  try {
    const uint64_t accepted_files = files_for(clients.memory_gib * memory_share);
    const uint64_t required_files = files_for(clients.memory_gib);
    return {.name = kCheckName,
            .passed = shape.files >= accepted_files,
            .detail = fmt::format(
                "the dataset has {}, and the rules require {} for {} and {:.1f} GiB of {} client memory",
                counted(shape.files, "file"), required_files, counted(clients.accelerators, "accelerator"),
                clients.memory_gib, clients.memory_source.spelling)};
  } catch (const Error& error) {
    return {.name = kCheckName, .passed = false, .detail = error.cause};
  }
}

}  // namespace feedbench
