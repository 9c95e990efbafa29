#pragma once

#include "verdict.hpp"

namespace feedbench {

/// For a run whose readers waited for storage: what about the storage held them back, and whether more
/// requests in flight would help. The probes of --explain decide where the run has them, and otherwise its
/// own reads.
Verdict storage_verdict(const TrainingEvidence& evidence);

}  // namespace feedbench
