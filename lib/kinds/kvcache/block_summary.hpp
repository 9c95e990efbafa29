#pragma once

// The results of a cache of blocks. All but the audit is pure.

#include "bench/kind.hpp"
#include "replay.hpp"

namespace feedbench::kvcache {

constexpr const char* kReplayPhase = "replay";
/// After a run that has missed its target: blocks are loaded flat out with the job's loads in flight, and in
/// a second such phase with twice as many.
constexpr const char* kProbePhase = "probe";

/// Adds a rank's result to its part of the phase.
void record_replay(const ReplayResult& result, Measurement& measurement);
/// Sets the blocks that were loaded and stored beside the bytes that the meters have counted.
std::vector<LedgerEntry> ledger_of_replay(const Phase& replay, const BlockLayout& layout);

/// The target on the time to first token. Nothing for a job without one, or whose requests do not wait.
std::optional<Goal> goal_of(const BlockSettings& settings);
/// Whether the phase's time to first token misses that target.
bool misses_goal(const Phase& replay, const BlockSettings& settings);

/// As `Benchmark::summarize`.
Summary summarize_replay(const Run& run, const BlockSettings& settings, const BlockLayout& layout);
/// Checks the figures of a stored summary against each other, and against the job's settings.
Audit audit_replay(const std::string& folder, const BlockSettings& settings, const BlockLayout& layout);

}  // namespace feedbench::kvcache
