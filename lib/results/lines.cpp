#include "lines.hpp"

#include <fmt/format.h>

#include "bench/listed_mounts.hpp"

namespace feedbench {
namespace {

std::string rate_line(std::string_view verb, const OperationSummary& operation) {
  if (operation.calls == 0) return {};
  return fmt::format("{} {} at a measured {:.1f} MiB/s\n", verb,
                     format_bytes(static_cast<double>(operation.bytes)), operation.mib_per_second);
}

std::string latency_lines(const StorageSummary& storage, std::initializer_list<Operation> operations) {
  std::string lines;
  for (const Operation operation : operations) {
    const OperationSummary& summary = storage[operation];
    if (summary.calls == 0) continue;
    lines += fmt::format("  {}: median {}, p99 {}, longest {}\n", counted(summary.calls, name_of(operation)),
                         format_duration(summary.latency.p50), format_duration(summary.latency.p99),
                         format_duration(summary.latency.max));
  }
  return lines;
}

}  // namespace

std::string storage_lines(const StorageSummary& storage, bool with_rates) {
  using enum Operation;
  const std::string read = with_rates ? rate_line("Read", storage[kRead]) : "";
  const std::string wrote = with_rates ? rate_line("Wrote", storage[kWrite]) : "";
  // Without reads, the opens are those of the files that were written.
  if (storage[kRead].calls == 0) return wrote + latency_lines(storage, {kOpen, kWrite, kSync, kDelete});
  const std::string of_reads = read + latency_lines(storage, {kOpen, kRead});
  const std::string of_writes = wrote + latency_lines(storage, {kWrite, kSync, kDelete});
  return of_reads + of_writes;
}

std::string mount_lines(const std::vector<MountSummary>& mounts) {
  std::string lines;
  for (const MountSummary& mount : mounts)
    lines += fmt::format("{}{}: {}\n", kMountLineOpening, mount.path, describe_use(mount));
  return lines;
}

std::string headline_lines(const Summary& summary) {
  std::string lines;
  for (const Figure& figure : summary.figures) {
    if (!figure.label.empty())
      lines += fmt::format("{}: {:.{}f}\n", figure.label, figure.value, figure.decimals);
  }
  const auto& goal = summary.goal;
  if (!goal) return lines;
  const std::string target = "the target of " + goal->show_threshold();
  const std::string standing = goal->standing(summary.met_goal, summary.figures, target);
  return lines + fmt::format("{} {}\n", goal->label, standing);
}

std::string requests_line(const RequestTotals& totals) {
  const Requests& requests = totals.requests;
  std::string line = fmt::format("{}: {}, {}, {} retried", totals.backend, counted(requests.made, "request"),
                                 counted(requests.errors, "error"), requests.retries);
  if (requests.first_byte.count() > 0)
    line += "; first byte after a median of " + format_duration(requests.first_byte.percentile(0.5));
  return line;
}

}  // namespace feedbench
