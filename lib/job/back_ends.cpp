// Which back end serves which folder.

#include "dataset/spec.hpp"
#include "job/job.hpp"
#include "s3/s3.hpp"
#include "storage/posix.hpp"
#include "storage/simulated.hpp"

namespace feedbench {

S3Options s3_options_for(const Workload& workload) {
  const auto& s = workload.storage;
  return complete_s3_options(
      {split(s.endpoints, "[], "), s.region, {s.key_id, s.secret}, s.path_style, s.ca_file, s.attempts});
}

std::unique_ptr<Storage> open_storage(const Job& job, const std::string& folder, uint64_t rank,
                                      uint64_t ranks) {
  const Workload workload = job.workload();
  if (workload.simulated()) {
    const auto files = [spec = DatasetSpec::of(workload), folder](const std::string& path) {
      return simulated_file(spec, folder, path);
    };
    // Ranks move in lock-step, so an equal share each is what one link would give them.
    return simulated_storage({workload.storage.bandwidth / static_cast<double>(ranks),
                              workload.storage.read_latency, workload.storage.open_latency, files});
  }
  if (is_address(folder) && workload.uses_s3()) return s3_storage(job.s3, rank);
  const auto& reader = workload.reader;
  return posix_storage({reader.direct, reader.io_depth > 1 && io_uring_allowed() ? reader.io_depth : 1});
}

}  // namespace feedbench
