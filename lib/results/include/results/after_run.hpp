#pragma once

// The command of --after-run, with which a user collects the storage system's own counters.

#include "results/writer.hpp"

namespace feedbench {

/// The file in a results folder that keeps the command's output.
constexpr const char* kAfterRunLog = "after-run.log";

/// Runs `script` on this host for a job that has ended, and waits for it with no time limit. It does nothing
/// if the script is empty, the job has no results folder, or a signal has stopped the job. Any failure is
/// only a warning. A stop signal ends the script, and stays pending for the caller's `DeferredStop`; only
/// then does this return false. For the main thread.
bool run_after_job(const std::string& script, const Job& job, const Outcome& outcome);

}  // namespace feedbench
