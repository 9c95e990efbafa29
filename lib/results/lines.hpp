#pragma once

// A summary as lines for the terminal.

#include "bench/summary.hpp"

namespace feedbench {

/// The bytes that were read and written and their rates, if `with_rates`, and the latency of each operation
/// that took place.
std::string storage_lines(const StorageSummary& storage, bool with_rates);
/// The headline figures and the goal, for a kind that has no closing lines of its own.
std::string headline_lines(const Summary& summary);
/// "BACK END: 12 requests, …", with no line end.
std::string requests_line(const RequestTotals& totals);

}  // namespace feedbench
