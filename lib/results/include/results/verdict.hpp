#pragma once

#include <map>

#include "results/run.hpp"

namespace feedbench {

/// What held a run back. docs/verdict.md gives the tests, in the order in which they are made.
struct Verdict {
  std::string bottleneck;  ///< none, storage, client_cpu, client_network, straggler or unclear
  std::string cause;       ///< For storage: bandwidth, read_latency, open_latency or unsettled.
  std::string host;        ///< Where one is to blame.
  std::string finding;     ///< These three are sentences.
  std::string evidence;
  std::string advice;

  [[nodiscard]] std::string lines() const;
};

Verdict verdict_of(const RunResult& run);

}  // namespace feedbench
