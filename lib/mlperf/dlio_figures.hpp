#pragma once

// DLIO's metrics as figures and series, for a summary that is being written and for one that is being read.

#include "mlperf/dlio_summary.hpp"

namespace feedbench {

/// The means over a run's saves, or over its loads.
struct TransferMetrics {
  std::vector<double> rates;  ///< GiB/s of each, where they are known.
  Spread gib_per_second;
  Spread seconds;
  double gib = 0;
  uint64_t count = 0;
};

/// `target` is in percent.
void set_training_figures(Summary& summary, const StepMetrics& training, std::optional<double> target);
void set_transfer_figures(Summary& summary, const std::optional<TransferMetrics>& saves,
                          const std::optional<TransferMetrics>& loads);

}  // namespace feedbench
