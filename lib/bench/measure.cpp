// How a `RankContext` times a phase on every rank, and merges the ranks' measurements on rank 0.

#include "bench/context.hpp"
#include "bench/listed_mounts.hpp"
#include "bench/live_meter.hpp"
#include "cluster/values.hpp"

namespace feedbench {
namespace {

/// One rank's part of a finished phase, as it travels to rank 0.
struct RankPart {
  double seconds = 0;  ///< From the common start until this rank had finished.
  bool is_host_leader = false;
  uint64_t mount = 0;  ///< Which of several mounts the calls went through.
  IoStats io;
  HostUse use;
  std::map<std::string, Histogram> latencies;
  std::map<std::string, double> counters;
  Standstills pauses;

  void serialize(auto& archive) {
    archive(seconds, is_host_leader, mount, io, use, latencies, counters, pauses);
  }
};

/// The stretches since `start` in which this rank, on the host with that index, did not run.
Standstills pauses_since(Activities& activities, Instant start, uint64_t host) {
  Standstills pauses;
  for (const Activities::Pause& pause : activities.pauses(start)) {
    // A pause that began before the phase counts only from the phase's start.
    const Instant began = std::max(pause.start, start);
    const double seconds = to_seconds(pause.start + pause.length - began);
    if (seconds >= ReadLoad::kLeastSilence)
      pauses.push_back({.start = to_seconds(began - start), .seconds = seconds, .hosts = {host}});
  }
  return pauses;
}

/// Gives a rank's part what its meter has counted, on the host with that index.
void set_io(RankPart& part, IoStats io, uint64_t host) {
  part.io = std::move(io);
  for (Standstill& silence : part.io.load.silences) silence.hosts = {host};
  part.use.bytes_read = part.io[Operation::kRead].bytes;
  for (const Operation operation : kOperations)
    part.use.storage_seconds += part.io[operation].latency.total();
}

/// Logs this rank's own share of a phase, which the result has only as part of a sum.
void log_rank_part(const Logger& log, const std::string& phase, const RankPart& part) {
  if (!log.is_enabled(LogLevel::kDebug)) return;
  std::string calls;
  for (const Operation operation : kOperations) {
    const OperationStats& stats = part.io[operation];
    if (stats.latency.count() == 0) continue;
    calls += "; " + counted(stats.latency.count(), name_of(operation));
    if (stats.bytes > 0) calls += " of " + format_bytes(static_cast<double>(stats.bytes)) + " in all";
    calls += ", longest " + format_duration(stats.latency.max());
  }
  log.write(LogLevel::kDebug, "{} took {}{}", phase, format_duration(part.seconds), calls);
}

void add_rank(Phase& phase, int rank, uint64_t host, const RankPart& part) {
  if (part.seconds > phase.seconds) {
    phase.seconds = part.seconds;
    phase.slowest_rank = rank;
  }
  phase.io.merge(part.io);
  for (const Standstill& pause : part.pauses) add_standstill(phase.pauses, pause);
  phase.hosts.at(host).add_rank(part.use, part.is_host_leader);
  if (!phase.mounts.empty()) phase.mounts.at(part.mount).add(MountUse::of(part.io));
  for (const auto& [name, histogram] : part.latencies) phase.latencies[name].merge(histogram);
  for (const auto& [name, count] : part.counters) phase.counters[name] += count;
}

/// For a host's leader: the host's counters, with the devices under all listed mounts.
HostUsage usage_of_host(const JobFacts& facts) {
  std::vector<Mount> mounts;
  for (const MountedFolder& folder : listed_folders(facts.world.folders)) mounts.push_back(folder.mount);
  return host_usage(mounts);
}

/// Collective. A plain barrier, which carries no deadline and no failure.
void wait_for_all_ranks(Cluster& cluster) { cluster.barrier(Instant(), /*failed=*/false); }

}  // namespace

Instant synchronized_start(Cluster& cluster) {
  const BarrierResult arrivals = cluster.barrier(Clock::now(), /*failed=*/false);
  // Another host's time is only an estimate on this one, and a start must not lie in the future.
  return std::min(arrivals.latest, Clock::now());
}

Phase RankContext::measure(const std::string& name, MeteredStorage& storage, const Work& work) {
  return measure_phase(name, storage, work, WorkScope::kOneRank);
}

Phase RankContext::measure_collective(const std::string& name, MeteredStorage& storage, const Work& work) {
  return measure_phase(name, storage, work, WorkScope::kCollective);
}

/// This process's memory in bytes. The kernel goes through every page to answer, so with many short phases of
/// one name, a reading is reused until it has cost no more than a hundredth of the time.
std::optional<uint64_t> RankContext::memory_after(const std::string& phase) {
  constexpr int kLifetimeOverCost = 100;
  MemoryReading& reading = memory_readings_[phase];
  const Instant asked = Clock::now();
  if (asked < reading.good_until) return reading.bytes;
  reading.bytes = process_memory_bytes();
  const Duration cost = Clock::now() - asked;
  reading.good_until = asked + (kLifetimeOverCost * cost);
  return reading.bytes;
}

bool RankContext::is_measured_storage(const MeteredStorage& storage) const {
  const auto measured = folders_->storages.find(job_.folders.front().key);
  return measured != folders_->storages.end() && measured->second.get() == &storage;
}

Phase RankContext::measure_phase(const std::string& name, MeteredStorage& storage, const Work& work,
                                 WorkScope scope) {
  if (is_run_beginning_) await_start();

  RankPart own{.is_host_leader = placement_.is_host_leader()};
  // Asking the kernel for counters takes a while, which inside another phase would count as part of that one.
  const bool was_measuring = measuring_;
  const bool is_nested = was_measuring || (main_ != nullptr && main_->measuring_);
  const bool reads_host_counters = own.is_host_leader && !is_nested;
  const auto host_counters = [&] { return reads_host_counters ? usage_of_host(facts_) : HostUsage(); };

  // The host's counters are read while all its ranks are idle, so that they cover this phase and no more.
  wait_for_all_ranks(cluster());
  const HostUsage counters_before = host_counters();
  const double cpu_seconds_before = process_cpu_seconds();

  const Instant start = synchronized_start(cluster());
  if (is_run_beginning_) run_start_ = start;
  is_run_beginning_ = false;
  Measurement measurement{.start = start};
  storage.restart(start);
  std::optional<LiveMeter::Scope> live_scope;
  if (live() != nullptr) {
    const LiveMeter::PhaseFacts facts{.name = name,
                                      .is_in_run = run_start_ || main_ != nullptr,
                                      .is_on_measured_folder = is_measured_storage(storage)};
    live_scope.emplace(*live(), facts, storage);
  }
  const auto timed_work = [&] {
    measuring_ = true;
    work(measurement);
    measuring_ = was_measuring;
    own.seconds = to_seconds(Clock::now() - start);
  };
  // Either way, no rank goes on until all have finished.
  if (scope == WorkScope::kCollective) {
    timed_work();
    wait_for_all_ranks(cluster());
  } else {
    collectively(cluster(), timed_work);
  }

  own.use = measurement.use;
  own.use.usage = host_counters() - counters_before;
  own.use.cpu_seconds = process_cpu_seconds() - cpu_seconds_before;
  own.use.memory_bytes.reset();
  if (!is_nested) {
    own.use.memory_bytes = memory_after(name);
    own.pauses = pauses_since(activities(), start, placement_.host);
  }
  live_scope.reset();
  IoStats io = storage.take();
  set_io(own, std::move(io), placement_.host);
  own.latencies = std::move(measurement.latencies);
  own.counters = std::move(measurement.counters);
  log_rank_part(log(), name, own);

  Phase phase{.name = name, .start = unix_time(start)};
  if (cluster().rank() == 0) phase.hosts.resize(placement_.hosts);
  const size_t mounts = listed_folders(job_).size();
  if (mounts > 1 && is_measured_storage(storage)) {
    own.mount = mount_share(job_, topology(), cluster().rank()).mount;
    phase.mounts.resize(mounts);
  }
  gather_each(cluster(), own,
              [&](int rank, const RankPart& part) { add_rank(phase, rank, topology().host_of[rank], part); });
  return phase;
}

}  // namespace feedbench
