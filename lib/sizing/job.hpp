#pragma once

#include "kinds/train/demand.hpp"
#include "sizing/sizing.hpp"

namespace feedbench {

/// What the user is told besides the figures.
struct SizingRemarks {
  Strings assumptions;  ///< Sentences, each with the flag or key that changes it, where there is one.
  Strings warnings;
};

/// The job that is sized.
struct SizedJob {
  std::string workload;  ///< Such as "resnet50_h100".
  std::string model;     ///< The name of the model that it saves, if it saves.
  Job job;
  Scale scale;
  Demand demand;
};

/// Puts the request's model and interval into its workload, fills in what neither says, and works out the
/// demand. Adds to `remarks` what it has filled in. Throws as `size_storage` does.
SizedJob job_to_size(const Registry& registry, const SizingRequest& request, SizingRemarks& remarks);

}  // namespace feedbench
