#include "cache_clearing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "bench/cache_settings.hpp"
#include "bench/datasets.hpp"
#include "bench/listed_mounts.hpp"
#include "cluster/values.hpp"
#include "os/limits.hpp"

namespace feedbench {
namespace {

/// Up to this many files, a flat-out run evicts only its own, and leaves the cache of other programs alone.
constexpr uint64_t kMostFilesToEvict = 20'000;

/// Evicts this rank's share of a split's files. A shuffle can send any file to any rank, and each mount of
/// each host has a cache of its own. So the ranks that share a cache go through all of the files between
/// them.
void evict_split(RankContext& context, const Dataset& dataset, const FileSet& files, Split split,
                 uint64_t threads) {
  Storage& storage = dataset_storage(context, dataset);
  const MountShare place = mount_share(context.job(), context.topology(), context.cluster().rank());
  const uint64_t count =
      (dataset.spec.files[split] + place.local_ranks - 1 - place.local_rank) / place.local_ranks;
  const auto path_of = [&](uint64_t number) {
    return files.path(place.local_rank + (number * place.local_ranks));
  };
  evict_files(storage, count, path_of, threads);
}

/// How long sudo may take: what mlpstorage's --drop-caches-timeout-seconds says, or else the stall timeout.
std::optional<Duration> sudo_timeout(const Timeouts& timeouts) {
  constexpr uint64_t kMostSeconds = 1'000'000;
  const uint64_t of_driver = parse_digits(environment("DLIO_DROP_CACHES_TIMEOUT")).value_or(0);
  if (of_driver > 0) return std::chrono::seconds(std::min(of_driver, kMostSeconds));
  if (timeouts.stall > 0) return from_seconds(timeouts.stall);
  return std::nullopt;
}

}  // namespace

void evict_files(Storage& storage, uint64_t count, const std::function<std::string(uint64_t)>& path_of,
                 uint64_t threads) {
  std::atomic<uint64_t> next{0};
  const auto evict = [&] {
    while (true) {
      const uint64_t place = next.fetch_add(1);
      if (place >= count) return;
      storage.evict(path_of(place));
    }
  };
  std::vector<std::future<void>> running;
  while (running.size() < threads) running.push_back(std::async(std::launch::async, evict));
  for (auto& thread : running) thread.get();
}

ClearingMethod CacheClearer::clear_before(uint64_t epoch) {
  if (context_.job().values.get<CacheSettings>().keeps_caches) return ClearingMethod::kNone;
  if (!training_.traits.mounted || !training_.has_stored_files()) return ClearingMethod::kNone;
  const JobOptions& options = context_.options();
  const bool is_asked_for = options.clear_caches == CacheClearing::kBeforeEpoch ||
                            (options.clear_caches == CacheClearing::kBeforeRun && epoch == 1);
  if (is_asked_for) return options.clears_through_sudo ? drop_through_sudo(epoch) : drop_or_evict();

  // In a mix, the caches are also those of the other jobs.
  if (!training_.is_flat_out || options.waits_for_start) return ClearingMethod::kNone;
  if (training_.dataset.spec.files[kTrain] > kMostFilesToEvict) return drop_or_evict();
  evict_dataset();
  return ClearingMethod::kFileByFile;
}

void CacheClearer::evict_dataset() {
  const uint64_t threads = std::max<uint64_t>(training_.reader.read_threads, 1);
  collectively(context_.cluster(), [&] {
    evict_split(context_, training_.dataset, catalog_.train, kTrain, threads);
    if (training_.workflow.evaluation)
      evict_split(context_, training_.dataset, catalog_.valid, kValid, threads);
  });
}

ClearingMethod CacheClearer::drop_or_evict() {
  bool refused_here = false;
  if (context_.placement().is_host_leader()) refused_here = !drop_kernel_caches();
  if (refused_here)
    context_.log().write(LogLevel::kDebug, "may not drop the kernel's caches, so evicts file by file");

  const bool refused_anywhere = context_.cluster().any(refused_here);
  if (refused_anywhere) evict_dataset();
  return refused_here ? ClearingMethod::kFileByFile : ClearingMethod::kKernel;
}

std::string CacheClearer::run_sudo(uint64_t epoch) {
  try {
    const bool has_ended = drop_kernel_caches_through_sudo(sudo_timeout(context_.options().timeouts));
    if (has_ended) return {};
    return fmt::format("before epoch {}, since sudo did not finish in time; raise DLIO_DROP_CACHES_TIMEOUT",
                       epoch);
  } catch (const Error& error) {
    is_sudo_refused_ = true;
    return fmt::format(
        "from epoch {} on ({}); as for DLIO, allow `sudo -n sh -c 'echo 3 > /proc/sys/vm/drop_caches'`",
        epoch, error.cause);
  }
}

ClearingMethod CacheClearer::drop_through_sudo(uint64_t epoch) {
  std::string own_fault;
  if (context_.placement().is_host_leader() && !is_sudo_refused_) own_fault = run_sudo(epoch);

  const Topology& topology = context_.topology();
  Strings hosts;
  std::string first_fault;
  gather_each(context_.cluster(), own_fault, [&](int rank, const std::string& fault) {
    if (fault.empty()) return;
    hosts.push_back(topology.hostnames[topology.host_of[rank]]);
    if (first_fault.empty()) first_fault = fault;
  });
  on_rank_zero(context_.cluster(), [&] {
    // Direct reads do not use the page cache.
    if (hosts.empty() || training_.storage.direct()) return;
    context_.events().say(
        fmt::format("the page cache of {} is not cleared {}", listed(hosts, "and"), first_fault),
        Note::Kind::kWarning);
  });
  return own_fault.empty() && !is_sudo_refused_ ? ClearingMethod::kKernel : ClearingMethod::kNone;
}

}  // namespace feedbench
