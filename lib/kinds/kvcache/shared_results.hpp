#pragma once

// What the results of both loads have in common. All of it is pure.

#include "bench/summary.hpp"

namespace feedbench::kvcache {

/// The verdict for a client that the job has left next to no CPU time in those phases, if there is one.
std::optional<Verdict> verdict_of_busy_host(const Run& run, const Phases& phases);
/// The closing lines that give a verdict.
std::string verdict_lines(const Verdict& verdict);

/// Sets the bytes of data on which a phase's figures rest beside those that the meters have counted. Those
/// may be more, by headers and by the calls that were under way when the window closed.
std::vector<LedgerEntry> ledger_of_cache(const Phase& phase, double bytes_read, double bytes_written);

/// For an audit: whether a stored number is the computed one, but for rounding. False if either is NaN.
bool is_nearly(double found, double computed);

}  // namespace feedbench::kvcache
