#include "shared_results.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/advice.hpp"
#include "bench/ledger.hpp"

namespace feedbench::kvcache {

std::optional<Verdict> verdict_of_busy_host(const Summary& summary) {
  constexpr double kBusyPercentage = 90;
  for (const HostSummary& host : summary.hosts) {
    const double busy = host.cpu_busy_percentage.value_or(0);
    if (busy < kBusyPercentage) continue;
    return Verdict{
        .bottleneck = "client_cpu",
        .host = host.hostname,
        .finding = fmt::format("the CPUs of {}, so the storage may carry more.", host.hostname),
        .evidence = fmt::format("They were {:.0f}% busy.", busy),
        .advice = fmt::format("Use more clients, or set {}.", as_setting("reader.checksums=false"))};
  }
  return std::nullopt;
}

std::string verdict_lines(const Verdict& verdict) {
  std::string lines = fmt::format("Bottleneck: {}\n", verdict.finding);
  if (!verdict.evidence.empty()) lines += fmt::format("  {}\n", verdict.evidence);
  if (!verdict.advice.empty()) lines += fmt::format("  {}\n", verdict.advice);
  return lines;
}

std::vector<LedgerEntry> ledger_of_cache(const Phase& phase, double bytes_read, double bytes_written) {
  LedgerEntry written = bytes_written_entry(phase, bytes_written);
  written.what = "bytes written for the cache";
  written.rule = LedgerEntry::Rule::kAtLeast;
  return {bytes_read_entry(phase, bytes_read, LedgerEntry::Rule::kAtLeast), written};
}

bool is_nearly(double found, double computed) {
  constexpr double kRounding = 1e-9;
  return std::abs(found - computed) <= kRounding * std::abs(computed);
}

}  // namespace feedbench::kvcache
