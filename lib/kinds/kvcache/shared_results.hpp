#pragma once

// What the results of both loads have in common. All of it is pure.

#include "bench/summary.hpp"

namespace feedbench::kvcache {

/// Sets the bytes of data on which a phase's figures rest beside those that the meters have counted. Those
/// may be more, by headers and by the calls that were under way when the window closed.
std::vector<LedgerEntry> ledger_of_cache(const Phase& phase, double bytes_read, double bytes_written);

}  // namespace feedbench::kvcache
