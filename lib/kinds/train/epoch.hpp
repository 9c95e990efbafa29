#pragma once

#include "cache_clearing.hpp"
#include "checkpoint/checkpoints.hpp"
#include "dataset/catalog.hpp"
#include "training.hpp"
#include "training_steps.hpp"

namespace feedbench {

/// What the job needs to know of a finished epoch. Only rank 0 has the figures, which the probes of --explain
/// use.
struct EpochResult {
  bool is_last = false;  ///< The job's epochs or its duration are over.
  bool is_partial = false;
  uint64_t steps = 0;               ///< That each rank has made.
  double au = 0;                    ///< In percent, as the mean over ranks.
  double data_wait_seconds = 0;     ///< The time that the steps lost to late batches.
  double seconds = 0;               ///< Of the epoch's phase; see `kEpochPhase`.
  double typical_call_seconds = 0;  ///< How long an open or a read took; see `typical_call_seconds_of`.
};

/// Collective. Runs one epoch, which is one pass over the training files; `number` counts from 1. Before the
/// epoch it runs the job's hook script and clears caches, and it makes the saves and the evaluation that are
/// due. Each rank starts a `Loader` on its `Shard`, and an `Accelerator` takes the batches. Afterwards,
/// outside the timing, rank 0 posts every rank's steps, checks the ledger, and posts the phases.
///
/// The ledger has the samples of the recorded steps, which must be exact, and the metered bytes. Too few
/// bytes do not end the job: see `LedgerEntry::Rule::kMean` and `kRough`.
///
/// An epoch that the job's duration or a stop signal cuts short is posted as partial, without an evaluation.
/// The last epoch waits for the last save.
///
/// Throws on all ranks when a read or a save fails on any, or when the ledger's samples are wrong; the
/// epoch's phase is then not posted. After a stop signal it throws too, once it has posted what it has.
EpochResult run_epoch(RankContext& context, const Training& training, const Catalog& catalog,
                      CacheClearer& caches, const RunState& state, uint64_t number);

}  // namespace feedbench
