#include "bench/verdicts.hpp"

#include <fmt/format.h>

namespace feedbench {

std::optional<Verdict> verdict_of_busy_host(const Run& run, const Phases& phases) {
  constexpr double kBusyShare = 0.9;
  // The rest may be a FUSE daemon's or the kernel's. With less, other programs have kept the host busy.
  constexpr double kLeastOwnShare = 1.0 / 3;
  for (size_t index = 0; index < run.world.hosts.size(); ++index) {
    const HostFacts& host = run.world.hosts[index].facts;
    const HostUse use = total_use(phases, index);
    const auto all_ticks = static_cast<double>(use.usage.all_ticks.value_or(0));
    if (all_ticks == 0) continue;
    const double busy = static_cast<double>(use.usage.busy_ticks.value_or(0)) / all_ticks;
    const double own = use.cpu_seconds / total_seconds(phases) / static_cast<double>(host.cpus);
    if (busy < kBusyShare || own < kLeastOwnShare) continue;
    return Verdict{
        .bottleneck = "client_cpu",
        .host = host.hostname,
        .finding = fmt::format("the CPUs of the client {}, so the storage may carry more.", host.hostname),
        .evidence = fmt::format("They were {:.0f}% busy, and {:.0f}% with this job.", 100 * busy,
                                100 * std::min(own, busy)),
        .advice = "Use more clients. With reader.checksums off, the job takes less CPU time."};
  }
  return std::nullopt;
}

std::string verdict_lines(const Verdict& verdict) {
  std::string lines = fmt::format("Bottleneck: {}\n", verdict.finding);
  if (!verdict.evidence.empty()) lines += fmt::format("  {}\n", verdict.evidence);
  if (!verdict.advice.empty()) lines += fmt::format("  {}\n", verdict.advice);
  return lines;
}

}  // namespace feedbench
