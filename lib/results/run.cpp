#include "results/run.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/bytes.hpp"

namespace feedbench {
namespace {

Metrics metrics_of(const std::vector<Figures>& epochs, const RunResult& run) {
  Metrics metrics;
  for (const Figures& epoch : epochs) {
    metrics.au.push_back(epoch.au);
    metrics.samples_per_second.push_back(epoch.samples_per_second);
    metrics.whole_au += epoch.whole_au / static_cast<double>(epochs.size());
    metrics.steady_rate += epoch.steady_samples_per_second / static_cast<double>(epochs.size());
  }
  metrics.au_spread = spread_of(metrics.au);
  metrics.rate = spread_of(metrics.samples_per_second);
  const double record = run.workload.dataset.record_length;
  metrics.derived_mib_per_second = {metrics.rate.mean * record / kMiB, metrics.rate.stdev * record / kMiB};
  metrics.meets_target =
      !run.error && !epochs.empty() && metrics.au_spread.mean >= 100 * run.workload.au_target;
  return metrics;
}

}  // namespace

std::string RunResult::status() const {
  if (!error) return "complete";
  return error->status > kExitSignal ? "interrupted" : "failed";
}

Metrics RunResult::training() const {
  std::vector<Figures> figures;
  figures.reserve(epochs.size());
  for (const EpochResult& epoch : epochs) figures.push_back(epoch.train);
  return metrics_of(figures, *this);
}

std::optional<Metrics> RunResult::evaluation() const {
  std::vector<Figures> figures;
  for (const EpochResult& epoch : epochs) {
    if (epoch.evaluation) figures.push_back(*epoch.evaluation);
  }
  return figures.empty() ? std::nullopt : std::optional(metrics_of(figures, *this));
}

std::optional<CheckpointMetrics> RunResult::checkpoints(bool loaded) const {
  std::vector<double> seconds;
  std::vector<double> rates;
  double gib = 0;
  for (const CheckpointResult& transfer : transfers) {
    if (transfer.loaded != loaded) continue;
    gib = static_cast<double>(transfer.bytes) / kGiB;
    seconds.push_back(transfer.seconds);
    rates.push_back(transfer.gib_per_second());
  }
  if (seconds.empty()) return std::nullopt;
  return CheckpointMetrics{spread_of(seconds), spread_of(rates), gib};
}

IoStats RunResult::traffic() const {
  IoStats total;
  for (const EpochResult& epoch : epochs) total.merge(epoch.traffic);
  return total;
}

double RunResult::measured_mib_per_second() const {
  double seconds = 0;
  for (const EpochResult& epoch : epochs) seconds += epoch.reading_seconds;
  return seconds > 0 ? static_cast<double>(traffic()[Operation::kRead].bytes) / kMiB / seconds : 0;
}

double RunResult::data_gib_on(const HostRanks& host) const {
  const auto& data = workload.dataset;
  return static_cast<double>(data.train_files * data.samples_per_file) * data.record_length *
         static_cast<double>(host.ranks.size()) / static_cast<double>(ranks()) / kGiB;
}

bool RunResult::fits_in_memory(const HostRanks& host) const {
  return static_cast<double>(host.facts.memory_bytes) / kGiB > data_gib_on(host);
}

HostTotals RunResult::totals_of(size_t host) const {
  HostTotals total;
  bool first = true;
  const auto add = [&](const HostEpoch& part) {
    total.add_sums(part);
    total.memory_bytes = std::max(total.memory_bytes, part.memory_bytes);
    total.usage = first ? part.usage : total.usage + part.usage;
    if (first) total.cache_clearing = part.cache_clearing;
    first = false;
  };
  for (const EpochResult& epoch : epochs) add(epoch.hosts.at(host));
  for (const CheckpointResult& transfer : transfers) {
    if (transfer.loaded) add(transfer.hosts.at(host));
  }
  if (total.memory_bytes == 0) total.memory_bytes.reset();
  if (!first) total.served_from_cache = from_cache(host, total);
  return total;
}

std::optional<bool> RunResult::from_cache(size_t host, const HostEpoch& use) const {
  if (workload.simulated()) return std::nullopt;
  const Mount& mount = world.hosts.at(host).facts.data_mount;
  if (mount.type == "s3" || use.bytes_read == 0) return false;
  if (has({"tmpfs", "ramfs"}, mount.type)) return true;
  // The larger counts, not the sum: a network block device shows the same bytes in both. A local file system
  // gets nothing over the network that its device does not show.
  const auto network = mount.is_local() ? 0 : use.usage.network_bytes;
  const uint64_t arrived = std::max(network.value_or(0), use.usage.block_bytes.value_or(0));
  if (static_cast<double>(arrived) >= 0.9 * static_cast<double>(use.bytes_read)) return false;
  return network && use.usage.block_bytes ? std::optional(true) : std::nullopt;
}

std::optional<bool> RunResult::from_cache(const CheckpointResult& load) const {
  std::optional<bool> any = false;
  for (size_t host = 0; host < load.hosts.size(); ++host) {
    const auto cached = from_cache(host, load.hosts[host]);
    if (cached == true) return true;
    if (!cached) any.reset();
  }
  return any;
}

bool RunResult::too_short() const {
  const Metrics metrics = training();
  return std::abs(metrics.au_spread.mean - metrics.whole_au) > 5;
}

Strings RunResult::doubts() const {
  Strings doubts;
  if (workload.simulated())
    doubts.emplace_back("the storage is simulated, so these figures describe no real system");
  if (workload.synthetic()) doubts.emplace_back("the data is synthetic, so nothing was read from storage");
  if (too_short()) {
    doubts.push_back(
        fmt::format("this run is too short to trust: AU is {:.1f}% without the first step, but {:.1f}% over "
                    "whole epochs. Use more files; `feedbench datasize` says how many",
                    training().au_spread.mean, training().whole_au));
  }
  Strings cached;
  for (size_t host = 0; host < world.hosts.size(); ++host) {
    if (totals_of(host).served_from_cache == true) cached.push_back(world.hosts[host].facts.hostname);
  }
  if (!cached.empty()) {
    doubts.push_back(fmt::format(
        "{} read more than came over the network or from disks, so the figures measure a "
        "client cache and not only storage. Use {}, or reader.odirect=true",
        join(cached, ", "),
        workload.workflow.train ? "the dataset size that `feedbench datasize` gives, --drop-caches"
                                : "checkpoint.recovery_rank_shift, --between-phases"));
  }
  if (checkpoints(false) && !workload.checkpoint.fsync && !workload.workflow.train && !workload.uses_s3()) {
    doubts.emplace_back("checkpoint.fsync is off, so the saves may have reached only the clients' memory");
  }
  if (plan.storage_shared == false) {
    doubts.emplace_back("storage was not shared: the hosts read separate copies of the dataset");
  }
  return doubts;
}

}  // namespace feedbench
