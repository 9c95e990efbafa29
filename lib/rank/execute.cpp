#include "rank/execute.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "bench/checks.hpp"
#include "bench/containers.hpp"
#include "bench/listed_mounts.hpp"
#include "bench/mounts.hpp"
#include "bench/numa.hpp"
#include "bench/visibility.hpp"
#include "cluster/mpi.hpp"
#include "cluster/values.hpp"
#include "live_sampler.hpp"
#include "rules_check.hpp"

namespace feedbench {
namespace {

/// Collective. Each host's leader finds and checks the mounts under the job's folders, and describes its host
/// to rank 0.
JobFacts gather_job_facts(const Registry& registry, const Job& job, const Rank& rank) {
  JobFacts facts{.world = {.pids = rank.topology.pids, .mpi = mpi_build().name}};
  std::optional<HostRanks> own_host;
  collectively(rank.cluster, [&] {
    if (!rank.topology.placement(rank.cluster.rank()).is_host_leader()) return;
    facts.world.folders = find_mounts(registry, job, rank.activities);
    check_mounts(facts.world.folders, job.options.expected_mounts, rank.activities);
    facts.mount = facts.world.folders.at(mount_share(job, rank.topology, rank.cluster.rank()).mount).mount;
    own_host = {.facts = host_facts(facts.mount)};
    for (const MountedFolder& folder : facts.world.folders) {
      own_host->mounts.push_back(folder.mount);
      rank.log.write(LogLevel::kDebug, "{} is on {} from {}", folder.path, folder.mount.type,
                     folder.mount.source);
    }
  });
  // Ranks come in order and a leader is its host's lowest rank, so a host is added before its other ranks.
  gather_each(rank.cluster, own_host, [&](int sender, const std::optional<HostRanks>& host) {
    if (host) facts.world.hosts.push_back(*host);
    facts.world.hosts.at(rank.topology.host_of[sender]).ranks.push_back(sender);
  });
  facts.run_seed = decided_by_rank_zero(rank.cluster, fresh_seed);
  return facts;
}

/// What `doctor` prints about a host.
std::string host_line(const HostRanks& host) {
  const std::string limits = describe(host.facts.limits);
  return fmt::format("ok: {}: {}, {}, {} of memory, Linux {}{}", host.facts.hostname,
                     counted(host.ranks.size(), "rank"), counted(host.facts.cpus, "CPU"),
                     format_bytes(static_cast<double>(host.facts.memory_bytes)), host.facts.kernel,
                     limits.empty() ? "" : "; limited to " + limits);
}

/// Collective. Posts `Joined`, and tells the user which storage the hosts have found.
void report_hosts(const RankContext& context) {
  const Joined& world = context.facts().world;
  on_rank_zero(context.cluster(), [&] {
    context.events().post(world);
    for (const auto& line : describe_mounts(world)) context.events().say(line);
    for (const auto& line : describe_containers(world)) context.events().say(line);
    for (const auto& line : describe_numa(world)) context.events().say(line);
    for (const auto& warning : warnings_of_unlike_mounts(world))
      context.events().say(warning, Note::Kind::kWarning);
    for (const auto& warning : warnings_of_repeated_mounts(world))
      context.events().say(warning, Note::Kind::kWarning);
    if (!context.options().checks_only) return;
    for (const HostRanks& host : world.hosts) context.events().say(host_line(host), Note::Kind::kResult);
  });
  context.passed(fmt::format("{} in one world, all with the same feedbench and {}",
                             counted(world.ranks(), "rank"), world.mpi));
}

/// Collective. Throws if, on any host, a folder is no longer on the mount that it was on at the start.
void check_mounts_unchanged(const Registry& registry, const RankContext& context) {
  collectively(context.cluster(), [&] {
    if (!context.placement().is_host_leader()) return;
    const std::vector<MountedFolder> folders_now = find_mounts(registry, context.job(), context.activities());
    check_same_mounts(context.facts().world.folders, folders_now);
  });
}

/// Collective. Makes the job's benchmark, and returns it once all checks have passed.
std::unique_ptr<Benchmark> make_checked_benchmark(const Registry& registry, RankContext& context) {
  const Job& job = context.job();
  std::unique_ptr<Benchmark> benchmark;
  Plan plan;
  collectively(context.cluster(), [&] {
    benchmark = registry.kind(job.kind).make(job, registry);
    plan = benchmark->plan({.ranks = context.facts().world.ranks(), .hosts = context.placement().hosts});
  });
  check_limits(context, plan.needs);
  warn_of_queue_depth(context);
  context.passed("thread, file and memory limits");
  refresh_job_folders(context);
  benchmark->check(context);
  // The rules come last, so that a job that cannot run is never said to meet them.
  on_rank_zero(context.cluster(), [&] {
    std::ranges::copy(warnings_of_folders(registry, job), std::back_inserter(plan.warnings));
    std::ranges::copy(warnings_of_cpu_quotas(context.facts().world, plan.needs.busy_cpus),
                      std::back_inserter(plan.warnings));
    std::ranges::copy(warnings_of_unused_mounts(job, context.cluster().size()),
                      std::back_inserter(plan.warnings));
    std::ranges::copy(warnings_of_mistyped_list(job), std::back_inserter(plan.warnings));
    for (const auto& warning : plan.warnings) context.events().say(warning, Note::Kind::kWarning);
    if (job.division) check_rules(registry, context, *job.division);
  });
  return benchmark;
}

/// Collective.
void check_and_run(const Registry& registry, RankContext& context) {
  const std::unique_ptr<Benchmark> benchmark = make_checked_benchmark(registry, context);
  if (context.options().checks_only) return;
  if (context.options().ends_after_checks) {
    // It keeps its leases until the other jobs have made their checks too.
    context.await_start();
    return;
  }

  benchmark->prepare(context);
  context.post(Started{.run_seed = context.facts().run_seed});
  context.begin_run();
  try {
    benchmark->run(context);
  } catch (const AgreedError&) {
    // If a mount has gone, that is the real cause, and its error replaces this one.
    check_mounts_unchanged(registry, context);
    throw;
  }
  check_mounts_unchanged(registry, context);
}

/// Collective. Posts the totals of all ranks' requests, if one of the job's folders is on an object store or
/// the like.
void report_requests(const Registry& registry, RankContext& context) {
  const auto& folders = context.job().folders;
  const auto on_server = std::ranges::find_if(folders, [&](const Location& folder) {
    return find_backend(registry.backends, folder.backend).traits.request_per_range;
  });
  if (on_server == folders.end()) return;
  Requests own_requests = context.take_requests();
  RequestTotals totals{.backend = on_server->backend};
  gather_each(context.cluster(), std::move(own_requests),
              [&](int, const Requests& of_rank) { totals.requests.merge(of_rank); });
  context.post(totals);
}

}  // namespace

void execute(const Registry& registry, const Job& job, const Rank& rank) {
  rank.log.write(LogLevel::kDebug, "has the job, in process {}", getpid());
  JobFacts facts = gather_job_facts(registry, job, rank);
  if (job.values.get<NumaSettings>().spreads_ranks) spread_over_numa_nodes(rank, facts);
  const Strings mounts = listed_folders(job);
  const uint64_t own_mount = mount_share(job, rank.topology, rank.cluster.rank()).mount;
  if (mounts.size() > 1) rank.log.write(LogLevel::kDebug, "uses the mount {}", mounts[own_mount]);
  const Job own_job = job_through_mount(job, own_mount);
  std::optional<LiveSampler> sampler;
  Rank own_rank = rank;
  if (job.options.sends_live_samples) {
    sampler.emplace(rank);
    own_rank.live = &sampler->meter();
  }
  RankContext context(own_job, registry, own_rank, std::move(facts));
  const auto report_totals = [&] {
    if (sampler) sampler->finish();
    report_requests(registry, context);
  };
  try {
    report_hosts(context);
    if (!job.kind.empty()) check_and_run(registry, context);
  } catch (const AgreedError&) {
    // The counts of requests and retries help to explain a failure.
    report_totals();
    throw;
  }
  report_totals();
}

}  // namespace feedbench
