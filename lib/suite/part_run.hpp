#pragma once

#include "jobs.hpp"

namespace feedbench {

/// What a part has to work with.
struct PartSetting {
  double seconds = 0;  ///< Its share of the time that is left.
  /// The longest that it may take if its first figures come late, at the cost of the parts after it.
  double most_seconds = 0;
  SuiteClients clients;
  Room room;
  Speeds speeds;
  std::string results_folder;  ///< For its runs.
};

/// Generates a part's data in the empty working folder, measures it, and fills in `record`, which is then
/// complete or skipped. It leaves the data, and the time to remove that. Throws `JobEnded` if a job fails, or
/// if not even one flat-out run has ended in time.
void measure_part(SuiteJobs& jobs, const Part& part, const PartSetting& setting, PartRecord& record);

}  // namespace feedbench
