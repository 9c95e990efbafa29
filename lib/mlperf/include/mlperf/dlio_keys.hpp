#pragma once

#include "config/keys.hpp"

namespace feedbench {

/// DLIO's way of saying what a job does. A workload that names no kind gets one by these.
struct Workflow {
  bool generate_data = false;
  bool train = false;
  bool evaluation = false;
  bool checkpoint = false;

  Keys keys();
};

/// The keys of DLIO's workloads that steer nothing in feedbench: recorded, without effect, or refused.
Keys other_dlio_keys();

}  // namespace feedbench
