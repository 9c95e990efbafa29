#pragma once

// The results of a cache of blocks. All but the audit is pure.

#include "bench/kind.hpp"
#include "block_phase.hpp"

namespace feedbench::kvcache {

/// As `Benchmark::summarize`.
Summary summarize_replay(const Run& run, const BlockSettings& settings, const BlockLayout& layout);
/// Checks the figures of a stored summary against each other, and against the job's settings.
Audit audit_replay(const std::string& folder, const BlockSettings& settings, const BlockLayout& layout);

}  // namespace feedbench::kvcache
