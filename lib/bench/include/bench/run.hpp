#pragma once

// A run is what the result writer has collected of a job's events (bench/events.hpp):
//
//   events -> Run -> Benchmark::summarize -> Summary (bench/summary.hpp)
//
// It has the raw measurements, merged over ranks, and no figures yet.

#include "bench/events.hpp"
#include "storage/backend.hpp"

namespace feedbench {

/// The sum of the ledger entries that count the same thing, over all phases of one name.
struct LedgerLine {
  std::string phase;  ///< The phases' name, such as "epoch".
  LedgerEntry total;
};

/// What the ledger says of a run. `reconcile` in bench/ledger.hpp makes it.
struct Reconciliation {
  std::vector<LedgerLine> lines;
  Strings warnings;      ///< About amounts that fall short, and about outages and pauses.
  bool can_pass = true;  ///< False if the run did so much less than its figures assume that it cannot pass.
};

/// All that was measured of a job so far. A summary is a pure function of it.
struct Run {
  double start = 0;           ///< The Unix time, in seconds, at which the writer got `Started`.
  std::optional<double> end;  ///< The same for `Ended`. Nothing while the job goes on.
  Joined world;               ///< The hosts, the ranks and the folders.
  BackendTraits traits;       ///< Of the storage that the job measures.
  bool direct = false;        ///< The job's reads bypass the page cache, with O_DIRECT.
  DatasetFacts dataset;
  std::vector<Phase> phases;   ///< Those that have finished, in the order in which they were posted.
  size_t prepare_phases = 0;   ///< How many of them came before `Started`.
  std::optional<Error> error;  ///< Why the job has ended early, if it has.
  Reconciliation ledger;       ///< Filled when the job has ended.

  /// Whether the run has not failed and its figures add up. No other run meets a goal.
  [[nodiscard]] bool is_valid() const { return !error && ledger.can_pass; }

  /// The phases with that name, in order. They point into `phases`.
  [[nodiscard]] Phases named(std::string_view name) const;
  /// The phases with any of the names, in order. They point into `phases`.
  [[nodiscard]] Phases named_any(const Strings& names) const;
};

/// A phase as messages name it, such as "epoch 2" or "generate".
std::string title_of(const Phase& phase);

}  // namespace feedbench
