#pragma once

#include "report/stored.hpp"

namespace feedbench {

/// Fills a run, whose `folder` and `name` are set, from its files. False for a job that only prepares. Throws
/// the reason why the run cannot be reported, and then leaves in it what could be read.
bool read_run(const Registry& registry, StoredRun& run);

}  // namespace feedbench
