#include "rules/datasize.hpp"

#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace feedbench {

DatasetSize required_dataset(const Workload& workload, uint64_t accelerators, double client_memory_gib) {
  constexpr uint64_t kSteps = 500;
  constexpr double kMemoryFactor = 5;
  const double record = workload.dataset.record_length;
  const double per_step = static_cast<double>(workload.reader.batch_size) * static_cast<double>(accelerators);
  const double for_steps =
      static_cast<double>(workload.train.step_limit > 0 ? workload.train.step_limit : kSteps) * per_step;
  const double for_memory = std::floor(client_memory_gib * kMemoryFactor * kGiB / record);
  const double samples = std::max(for_steps, for_memory);
  const double seconds = std::floor(samples / per_step) * workload.train.computation_time.expected() *
                         static_cast<double>(workload.train.epochs);
  if (std::max(samples * record, seconds) > 1e18) {
    throw usage_error("such a dataset is past the limit of 10^18 bytes",
                      "check the accelerators, hosts and memory");
  }
  return {.files = std::max<uint64_t>(static_cast<uint64_t>(samples) / workload.dataset.samples_per_file, 1),
          .gib = static_cast<uint64_t>(samples * record / kGiB),
          .minutes = static_cast<uint64_t>(seconds / 60),
          .set_by_memory = for_memory > for_steps};
}

}  // namespace feedbench
