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

std::optional<CheckpointMetrics> RunResult::checkpoints() const {
  std::vector<double> seconds;
  std::vector<double> rates;
  double gib = 0;
  for (const EpochResult& epoch : epochs) {
    for (const Period& period : epoch.periods) {
      if (!period.is_checkpoint()) continue;
      gib = static_cast<double>(period.bytes_saved) / kGiB;
      seconds.push_back(period.seconds);
      rates.push_back(gib / period.seconds);
    }
  }
  if (seconds.empty()) return std::nullopt;
  return CheckpointMetrics{spread_of(seconds), spread_of(rates), gib};
}

Traffic RunResult::traffic() const {
  Traffic total;
  for (const EpochResult& epoch : epochs)
    total.merge({epoch.traffic.bytes, epoch.traffic.opens, epoch.traffic.reads});
  return total;
}

double RunResult::measured_mib_per_second() const {
  double seconds = 0;
  for (const EpochResult& epoch : epochs) seconds += epoch.reading_seconds;
  return seconds > 0 ? static_cast<double>(traffic().bytes) / kMiB / seconds : 0;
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
  for (const EpochResult& epoch : epochs) {
    const HostEpoch& part = epoch.hosts.at(host);
    total.bytes_read += part.bytes_read;
    total.cpu_seconds += part.cpu_seconds;
    total.memory_bytes = std::max(total.memory_bytes, part.memory_bytes);
    total.usage = &epoch == &epochs.front() ? part.usage : total.usage + part.usage;
    total.cache_clearing = part.cache_clearing;
  }
  if (total.memory_bytes == 0) total.memory_bytes.reset();
  if (workload.simulated() || epochs.empty()) return total;
  // The larger counts, not the sum: a network block device shows the same bytes in both. A local file system
  // gets nothing over the network that its device does not show.
  const auto network = world.hosts[host].facts.data_mount.is_local() ? 0 : total.usage.network_bytes;
  const uint64_t arrived = std::max(network.value_or(0), total.usage.block_bytes.value_or(0));
  if (static_cast<double>(arrived) >= 0.9 * static_cast<double>(total.bytes_read)) {
    total.served_from_cache = false;
  } else if (network && total.usage.block_bytes) {
    total.served_from_cache = true;
  }
  return total;
}

bool RunResult::too_short() const {
  const Metrics metrics = training();
  return std::abs(metrics.au_spread.mean - metrics.whole_au) > 5;
}

Strings RunResult::doubts() const {
  Strings doubts;
  if (workload.simulated())
    doubts.emplace_back("the storage is simulated, so these figures describe no real system");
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
    doubts.push_back(
        fmt::format("{} read more than came over the network or from disks, so the figures measure a "
                    "client cache and not only storage. Use the dataset size that `feedbench datasize` "
                    "gives, --drop-caches or reader.odirect=true",
                    join(cached, ", ")));
  }
  if (plan.storage_shared == false) {
    doubts.emplace_back("storage was not shared: the hosts read separate copies of the dataset");
  }
  return doubts;
}

}  // namespace feedbench
