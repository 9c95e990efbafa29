#pragma once

#include "train/train.hpp"

namespace feedbench {

/// All that one rank knows about an epoch.
struct RankEpoch {
  RankSteps steps;
  std::vector<Period> periods;
  double start = 0;
  double seconds = 0;
  double reading_seconds = 0;
  IoStats traffic;
  uint64_t host = 0;
  bool speaks_for_host = false;
  HostEpoch use;  ///< This rank's own, and the host's counters if it speaks for the host.

  void serialize(auto& archive) {
    archive(steps, periods, start, seconds, reading_seconds, traffic, host, speaks_for_host, use);
  }
};

/// Rank 0 takes each rank's record in turn, passes its steps on, and posts their sum.
void reduce_epoch(const Training& training, const RankEpoch& own);

}  // namespace feedbench
