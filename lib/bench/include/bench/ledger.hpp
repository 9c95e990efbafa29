#pragma once

// The one place where what a job asked of storage, and reports, is held against what storage delivered.
// docs/results.md lists each kind's entries.

#include "bench/run.hpp"

namespace feedbench {

/// The entries that every kind can fill from a phase's own meter.
LedgerEntry bytes_read_entry(const Phase& phase, double asked, LedgerEntry::Rule rule);
LedgerEntry bytes_written_entry(const Phase& phase, double asked);

/// Throws `kDamaged` when one of the phase's entries breaks a rule that fails the job.
void check_entries(const Phase& phase);

/// Sums the entries of a run's phases, and says what follows from them and from any standstill.
Reconciliation reconcile(const Run& run);

}  // namespace feedbench
