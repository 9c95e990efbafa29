#include <fmt/core.h>

#include "results/verdict.hpp"

namespace feedbench {
namespace {

std::string metric(std::string_view label, Spread value) {
  return fmt::format("[METRIC] {}: {:.4f} ({:.4f})\n", label, value.mean, value.stdev);
}

std::string verdict(std::string_view phase, const Metrics& metrics) {
  return fmt::format("[METRIC] {}_au_meet_expectation: {}\n", phase,
                     metrics.meets_target ? "success" : "fail");
}

std::string latency(std::string_view what, const Histogram& times) {
  return fmt::format("  {}: median {}, p99 {}, longest {}\n", counted(times.count(), what),
                     format_duration(times.percentile(0.5)), format_duration(times.percentile(0.99)),
                     format_duration(times.max()));
}

std::string measured_lines(const RunResult& run, const Metrics& train) {
  const IoStats traffic = run.traffic();
  return fmt::format(
      "Read {} at a measured {:.1f} MiB/s\n{}{}AU {:.2f}% against a target of {:g}%; {:.2f}% over whole "
      "epochs\n",
      format_bytes(static_cast<double>(traffic[Operation::kRead].bytes)), run.measured_mib_per_second(),
      latency("open", traffic[Operation::kOpen].latency), latency("read", traffic[Operation::kRead].latency),
      train.au_spread.mean, 100 * run.workload.au_target, train.whole_au);
}

}  // namespace

std::string closing_lines(const RunResult& run) {
  const std::string rule = "[METRIC] " + std::string(58, '=') + "\n";
  std::string out = rule + fmt::format("[METRIC] Number of Simulated Accelerators: {}\n", run.ranks());
  if (run.workload.workflow.train) {
    const Metrics train = run.training();
    out.insert(0, measured_lines(run, train) + verdict_of(run).lines());
    out += metric("Training Accelerator Utilization [AU] (%)", train.au_spread);
    out += metric("Training Throughput (samples/second)", train.rate);
    out += metric("Training I/O Throughput (MB/second)", train.derived_mib_per_second);
    out += verdict("train", train);
  }
  for (const std::string phase : {"save", "load"}) {
    const auto metrics = run.checkpoints(phase == "load");
    if (!metrics) continue;
    out += metric("Checkpoint " + phase + " duration (seconds)", metrics->seconds);
    out += metric("Checkpoint " + phase + " I/O Throughput (GB/second)", metrics->gib_per_second);
  }
  if (const auto eval = run.evaluation()) {
    out += metric("Eval Accelerator Utilization [AU] (%)", eval->au_spread);
    out += metric("Eval Throughput (samples/second)", eval->rate);
    out += metric("Eval Throughput (MB/second)", eval->derived_mib_per_second);
    out += verdict("eval", *eval);
  }
  return out + rule;
}

}  // namespace feedbench
