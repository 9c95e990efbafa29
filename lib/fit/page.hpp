#pragma once

#include "pace.hpp"

namespace feedbench::fit {

/// An HTML page that draws what the job did, below these remarks and above the workload's keys.
std::string page_of(const Evidence& job, const Pace& pace, const Strings& remarks, const Draft& draft);

}  // namespace feedbench::fit
