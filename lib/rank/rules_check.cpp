#include "rules_check.hpp"

#include <fmt/format.h>

#include "mlperf/division.hpp"

namespace feedbench {
namespace {

/// Stated memory below this fraction of the measured memory draws a warning.
constexpr double kLeastStatedMemoryFraction = 0.9;

/// The memory of the job's machines. A cgroup's limit does not lower it, since data can be cached outside the
/// cgroup: by whoever read or wrote it first, or in a file system's own cache.
double measured_memory_gib(const Joined& world) {
  MemoryTotal total;
  for (const HostRanks& host : world.hosts)
    total.add_host(host.facts.boot_id, static_cast<double>(host.facts.memory_bytes) / kGiB);
  return total.gib();
}

/// The job's hosts as the rules see them. `stated_memory_gib` is for each host, and 0 means not stated.
Clients clients_of(const Joined& world, double stated_memory_gib) {
  const bool is_stated = stated_memory_gib > 0;
  Clients clients{.accelerators = world.ranks(),
                  .hosts = world.hosts.size(),
                  .memory_source = is_stated ? MemorySource::kStated : MemorySource::kMeasured};
  for (const HostRanks& host : world.hosts) clients.accelerators_by_host.push_back(host.ranks.size());
  clients.memory_gib =
      is_stated ? stated_memory_gib * static_cast<double>(clients.hosts) : measured_memory_gib(world);
  return clients;
}

/// The rules size a dataset by the clients' memory, so that no cache can hold it. Stating too little memory
/// defeats that.
void warn_of_understated_memory(const RankContext& context, const Clients& clients) {
  const double measured_gib = measured_memory_gib(context.facts().world);
  if (clients.memory_gib >= kLeastStatedMemoryFraction * measured_gib) return;
  context.events().say(
      fmt::format("--client-host-memory-in-gb states {:g} GiB of client memory in all, but the hosts have "
                  "{:.1f} GiB, so a dataset that is sized by it may fit in their caches",
                  clients.memory_gib, measured_gib),
      Note::Kind::kWarning);
}

}  // namespace

void check_rules(const Registry& registry, const RankContext& context, const Division& division) {
  const Clients clients = clients_of(context.facts().world, context.options().stated_memory_gib);
  warn_of_understated_memory(context, clients);
  const Assessment assessment = assess(division, registry, context.job(), clients);
  const std::string why_not = objections(assessment);
  if (context.options().must_count && !why_not.empty())
    throw usage_error(why_not, "`feedbench datasize` gives the size; or leave out --category");
  context.events().post(assessment);
  if (!assessment.claimed) return;
  if (why_not.empty()) {
    context.events().say(fmt::format("This run meets the {} rules so far, in the {} division",
                                     assessment.edition, assessment.division.spelling));
  } else {
    context.events().say("note: " + why_not);
  }
}

}  // namespace feedbench
