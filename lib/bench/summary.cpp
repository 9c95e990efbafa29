#include "bench/summary.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/caching.hpp"
#include "bench/containers.hpp"
#include "bench/listed_mounts.hpp"

namespace feedbench {
namespace {

/// A phase in which no bytes were written has no part in the rate of writes.
Phases phases_that_wrote(const Phases& phases) {
  Phases writing;
  for (const Phase* phase : phases) {
    if (phase->io[Operation::kWrite].bytes > 0) writing.push_back(phase);
  }
  return writing;
}

OperationSummary summarize_calls(const Phases& phases, Operation operation) {
  const OperationStats total = total_of(phases, operation);
  return {.calls = total.latency.count(), .bytes = total.bytes, .latency = Latency::of(total.latency)};
}

/// For reads or writes, which have a rate as well.
OperationSummary summarize_transfers(const Phases& phases, Operation operation) {
  OperationSummary summary = summarize_calls(phases, operation);
  const double seconds = total_seconds(phases);
  if (seconds > 0) summary.mib_per_second = static_cast<double>(summary.bytes) / kMiB / seconds;
  for (const Phase* phase : phases) summary.bytes_by_second.push_back(phase->io[operation].bytes_by_second);
  return summary;
}

std::optional<double> cpu_busy_percentage(const HostUsage& usage) {
  if (!usage.busy_ticks || !usage.all_ticks || *usage.all_ticks == 0) return std::nullopt;
  return 100 * static_cast<double>(*usage.busy_ticks) / static_cast<double>(*usage.all_ticks);
}

HostSummary summarize_host(const Run& run, const Phases& phases, size_t index,
                           std::optional<bool> served_from_cache) {
  const HostFacts& facts = run.world.hosts[index].facts;
  const uint64_t usable_memory_bytes = facts.limits.memory_bytes.value_or(facts.memory_bytes);
  HostSummary host{.hostname = facts.hostname,
                   .ranks = run.world.hosts[index].ranks.size(),
                   .use = total_use(phases, index),
                   .usable_memory_gib = static_cast<double>(usable_memory_bytes) / kGiB,
                   .memory_gib = static_cast<double>(facts.memory_bytes) / kGiB,
                   .boot_id = facts.boot_id,
                   .limits = facts.limits,
                   .throttled_seconds = throttled_seconds(run, phases, index),
                   .kernel = facts.kernel,
                   .mount = facts.data_mount,
                   .links = facts.links,
                   .numa = run.world.hosts[index].numa};
  host.cache_clearing = host.use.cache_clearing;
  const bool only_wrote = host.use.bytes_read == 0 && !phases_that_wrote(phases).empty();
  if (!phases.empty() && !only_wrote) host.served_from_cache = served_from_cache;
  host.cpu_busy_percentage = cpu_busy_percentage(host.use.usage);
  return host;
}

void add_latency_figures(Figures& figures, std::string_view name, const Latency& latency) {
  const auto add = [&](const char* statistic, double seconds) {
    const std::string key = fmt::format("{}_latency_{}_seconds", name, statistic);
    figures.push_back({.key = key, .unit = "s", .value = seconds});
  };
  add("p50", latency.p50);
  add("p99", latency.p99);
  add("max", latency.max);
}

/// Adds the latencies of the kind's own operations, and their figures.
void add_named_latencies(Summary& summary, const Phases& phases) {
  std::map<std::string, Histogram> merged;
  for (const Phase* phase : phases) {
    for (const auto& [name, histogram] : phase->latencies) merged[name].merge(histogram);
  }
  for (const auto& [name, histogram] : merged) {
    const Latency latency = Latency::of(histogram);
    summary.latencies[name] = latency;
    add_latency_figures(summary.figures, name, latency);
  }
}

void add_transfer_figures(Figures& figures, const OperationSummary& operation, const char* bytes_key,
                          const char* rate_key) {
  figures.push_back({.key = bytes_key, .unit = "bytes", .value = static_cast<double>(operation.bytes)});
  figures.push_back({.key = rate_key, .unit = "MiB/s", .value = operation.mib_per_second});
}

}  // namespace

std::string_view name_of(Status status) {
  if (status == Status::kComplete) return "complete";
  return status == Status::kInterrupted ? "interrupted" : "failed";
}

Status status_of(int exit_status) {
  if (exit_status == 0 || exit_status == kExitMissedTarget) return Status::kComplete;
  return exit_status > kExitSignal ? Status::kInterrupted : Status::kFailed;
}

Latency Latency::of(const Histogram& histogram) {
  return {.p50 = histogram.percentile(0.5),
          .p99 = histogram.percentile(0.99),
          .p999 = histogram.percentile(0.999),
          .max = histogram.max()};
}

Summary summarize_phases(const Run& run, const Phases& main, const Phases& others) {
  Phases all = main;
  all.insert(all.end(), others.begin(), others.end());
  Summary summary{.kept = counted(main.size(), "finished phase")};
  StorageSummary& storage = summary.storage;
  storage[Operation::kOpen] = summarize_calls(main, Operation::kOpen);
  storage[Operation::kRead] = summarize_transfers(main, Operation::kRead);
  storage[Operation::kWrite] = summarize_transfers(phases_that_wrote(all), Operation::kWrite);
  storage[Operation::kSync] = summarize_calls(all, Operation::kSync);
  storage[Operation::kDelete] = summarize_calls(all, Operation::kDelete);
  const std::vector<std::optional<bool>> cached_hosts = hosts_served_from_cache(run, main);
  for (size_t host = 0; host < run.world.hosts.size(); ++host)
    summary.hosts.push_back(summarize_host(run, main, host, cached_hosts[host]));
  summary.mounts = summarize_mounts(run, main);

  if (storage[Operation::kRead].calls > 0)
    add_transfer_figures(summary.figures, storage[Operation::kRead], "bytes_read", kReadRateFigure);
  if (storage[Operation::kWrite].calls > 0)
    add_transfer_figures(summary.figures, storage[Operation::kWrite], "bytes_written", kWriteRateFigure);
  for (const Operation operation : kOperations) {
    if (storage[operation].calls > 0)
      add_latency_figures(summary.figures, name_of(operation), storage[operation].latency);
  }
  add_named_latencies(summary, main);
  summary.warnings = warnings_of_throttling(run, all);
  return summary;
}

void warn_of_caches(Summary& summary, std::string_view advice) {
  Strings cached_hosts;
  for (const HostSummary& host : summary.hosts) {
    if (host.served_from_cache == true) cached_hosts.push_back(host.hostname);
  }
  if (cached_hosts.empty()) return;
  const std::string& file_system = summary.hosts.front().mount.type;
  if (has({"tmpfs", "ramfs"}, file_system)) {
    summary.warnings.push_back(
        fmt::format("the folder is on {}, so the figures measure a client cache in memory and no storage. "
                    "Choose a folder on the storage under test",
                    file_system));
    return;
  }
  summary.warnings.push_back(
      fmt::format("{} read more than came over the network or from disks, so the figures measure a "
                  "client cache and not only storage. Use {}, or {}",
                  join(cached_hosts, ", "), advice, as_setting("reader.odirect=true")));
}

}  // namespace feedbench
