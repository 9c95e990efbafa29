#pragma once

// A summary as lines for the terminal.

#include "bench/summary.hpp"

namespace feedbench {

/// A line with the latency of each operation that took place. If `with_rates`, lines with the bytes that were
/// read and written, and their rates, come before those of the reads and of the writes.
std::string storage_lines(const StorageSummary& storage, bool with_rates);
/// A line for each of several mounts, with its ranks and its rate.
std::string mount_lines(const std::vector<MountSummary>& mounts);
/// The headline figures and the goal, for a kind that has no closing lines of its own.
std::string headline_lines(const Summary& summary);
/// "BACK END: 12 requests, …", with no line end.
std::string requests_line(const RequestTotals& totals);

}  // namespace feedbench
