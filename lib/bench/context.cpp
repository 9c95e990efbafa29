// A rank's storage, leases and events. measure.cpp has the rest of `RankContext`.

#include "bench/context.hpp"

#include <limits>

#include "bench/duration.hpp"
#include "bench/ledger.hpp"
#include "bench/registry.hpp"
#include "guarded_storage.hpp"
#include "os/facts.hpp"

namespace feedbench {
namespace {

uint64_t memory_of_one_rank(const Placement& placement) { return usable_memory() / placement.local_ranks; }

}  // namespace

RankContext::RankContext(const Job& job, const Registry& registry, const Rank& rank, JobFacts facts)
    : job_(job),
      registry_(registry),
      rank_(rank),
      facts_(std::move(facts)),
      placement_(rank.topology.placement(rank.cluster.rank())),
      folders_(std::make_shared<Folders>()),
      duration_seconds_(job.values.get<DurationSettings>().seconds) {
  folders_->link.join(registry, job, rank.cluster, rank.topology);
}

RankContext::RankContext(const RankContext& main, Cluster& side_cluster)
    : job_(main.job_),
      registry_(main.registry_),
      rank_{.cluster = side_cluster,
            .topology = main.topology(),
            .activities = main.activities(),
            .events = main.events(),
            .log = main.log(),
            .live = main.live()},
      facts_(main.facts_),
      placement_(main.placement_),
      folders_(main.folders_),
      main_(&main) {}

std::unique_ptr<RankContext> RankContext::side_context() {
  return std::unique_ptr<RankContext>(new RankContext(*this, cluster().side_cluster()));
}

double RankContext::seconds_left(Instant at, double share) const {
  if (duration_seconds_ == 0) return std::numeric_limits<double>::infinity();
  return (share * duration_seconds_) - to_seconds(at - run_start_.value_or(at));
}

void RankContext::await_start() const {
  if (!options().waits_for_start) return;
  post(Ready());
  on_rank_zero(cluster(), rank_.orders.await_start);
}

MeteredStorage& RankContext::storage(const std::string& key, const StorageUse& use) {
  const auto opened = folders_->storages.find(key);
  if (opened != folders_->storages.end()) return *opened->second;

  const auto note_upload = [&events = events(), key](const std::string& path, const std::string& id,
                                                     bool is_open) {
    events.post(Leftover{.folder_key = key, .path = path, .upload = id, .exists = is_open});
  };
  const StorageClient client{.rank = static_cast<uint64_t>(cluster().rank()),
                             .use = use,
                             .note_upload = note_upload,
                             .log = log(),
                             .stall_seconds = options().timeouts.stall,
                             .memory_bytes = memory_of_one_rank(placement_),
                             .link = folders_->link.link(cluster().size())};
  std::unique_ptr<Storage> backend_storage = registry_.backend(job_, key).open(job_.values, client);

  // The lease may be acquired after the storage is opened, so the guard looks at its entry on each call.
  const std::unique_ptr<Lease>& lease = folders_->leases[job_.folder(key).path];
  const auto confirm_lease = [&lease] {
    if (lease) lease->confirm();
  };
  std::unique_ptr<Storage> guarded = guarded_storage(std::move(backend_storage), confirm_lease);
  auto metered = std::make_unique<MeteredStorage>(std::move(guarded), activities());
  folders_->storages[key] = std::move(metered);
  return *folders_->storages[key];
}

const BackendTraits& RankContext::traits(const std::string& key) const {
  return registry_.backend(job_, key).traits;
}

StorageCost RankContext::cost(const std::string& key, const StorageLoad& load) const {
  const Backend& backend = registry_.backend(job_, key);
  if (!backend.cost) return {};
  StorageLoad on_this_host = load;
  on_this_host.memory_bytes = memory_of_one_rank(placement_);
  return backend.cost(job_.values, on_this_host);
}

Requests RankContext::take_requests() {
  Requests all;
  for (const auto& [key, opened] : folders_->storages) {
    const Requests taken = opened->take_requests();
    all.merge(taken);
  }
  return all;
}

void RankContext::acquire_lease(const std::string& key, const std::string& job_name) {
  if (options().checks_only || !traits(key).persistent) return;
  on_rank_zero(cluster(), [&] {
    const std::string& folder = job_.folder(key).path;
    std::unique_ptr<Lease>& lease = folders_->leases[folder];
    if (lease) return;
    const auto tell_user = [this](const std::string& text) { events().say(text); };
    const auto note_file = [this, key](const std::string& path, bool exists, const std::string& shared_text) {
      events().post(
          Leftover{.folder_key = key, .path = path, .exists = exists, .shared_lease_text = shared_text});
    };
    const Lease::Request request{.folder = folder, .job = job_name, .say = tell_user, .note_file = note_file};
    // The lease has a storage of its own, without a meter, so that its heartbeat is in no measurement.
    const StorageClient client{.log = log(), .stall_seconds = options().timeouts.stall};
    std::unique_ptr<Storage> unmetered = registry_.backend(job_, key).open(job_.values, client);
    lease = std::make_unique<Lease>(std::move(unmetered), activities(), request);
  });
}

std::string RankContext::lease_name(const std::string& key) const {
  return folders_->leases.at(job_.folder(key).path)->name();
}

void RankContext::release_lease(const std::string& key) {
  on_rank_zero(cluster(), [&] { folders_->leases[job_.folder(key).path].reset(); });
}

void RankContext::renew_leases() const {
  on_rank_zero(cluster(), [&] {
    for (const auto& [folder, lease] : folders_->leases) {
      if (lease) lease->renew();
    }
  });
}

void RankContext::post(const Event& event) const {
  on_rank_zero(cluster(), [&] { events().post(event); });
}

void RankContext::passed(const std::string& check) const {
  if (options().checks_only) say("ok: " + check, Note::Kind::kResult);
}

void RankContext::check_ledger(Phase& phase, const std::function<std::vector<LedgerEntry>()>& entries) const {
  on_rank_zero(cluster(), [&] {
    phase.ledger = entries();
    check_entries(phase);
  });
}

}  // namespace feedbench
