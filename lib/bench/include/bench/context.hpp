#pragma once

// What a benchmark works with on a rank. This is where reading a sample becomes a number:
//
//   RankContext::storage    gives storage with a meter, which counts and times every call
//   RankContext::measure    runs the benchmark's work, and merges the meters of all ranks into one `Phase`
//   RankContext::post       sends that phase to the result writer, as an event (bench/events.hpp)
//
// Every rank must call the collective functions in the same order, from its main thread.

#include <atomic>

#include "base/activity.hpp"
#include "bench/events.hpp"
#include "bench/job.hpp"
#include "bench/lease.hpp"
#include "bench/simulated_link.hpp"
#include "bench/topology.hpp"
#include "storage/metered.hpp"

namespace feedbench {

class LiveMeter;

/// What a rank is told from outside the job, while that runs. Only its main thread asks.
struct Orders {
  /// The signal that has asked the job to stop, or 0. Only some of the ranks may know of it.
  std::function<int()> stop_signal = [] { return 0; };
  /// For rank 0 of a job that has posted `Ready`. Waits for the order to start, and throws if another comes.
  std::function<void()> await_start = [] {};
};

/// What a rank has before it knows its job. All of it outlives the job.
struct Rank {
  Cluster& cluster;
  const Topology& topology;
  Activities& activities;  ///< The calls that are under way, which the watchdog checks for stalls.
  EventSink& events;       ///< Only rank 0 may post, except that any rank may post a `Leftover`.
  Logger log;
  Orders orders;
  LiveMeter* live = nullptr;  ///< Null unless the job sends live samples.
};

/// What the ranks have found out or agreed on, before a benchmark's checks.
struct JobFacts {
  /// Only rank 0 has its `hosts`. Each host's leader, its lowest rank, has the `folders` as it sees them.
  Joined world;
  Mount mount;            ///< Under this rank's measured folder. Only each host's leader has it.
  uint64_t run_seed = 0;  ///< The same on all ranks, and different in every job.
  /// The CPUs that this rank was given, if it has since bound itself to a NUMA node.
  std::optional<uint64_t> cpus_before_numa;
};

/// One rank's part of a phase that is being measured. The work adds what only it knows.
struct Measurement {
  Instant start;  ///< The same moment on all ranks.
  /// The work may set `cache_clearing`, `cpu_wait_seconds` and `batch_wait_seconds`. The rest is measured.
  HostUse use;
  std::map<std::string, Histogram> latencies;  ///< Merged over ranks into `Phase::latencies`.
  std::map<std::string, double> counters;      ///< Summed over ranks into `Phase::counters`.
};

/// All that a benchmark may use on a rank. Only the rank's main thread calls it, but any thread may use the
/// storage that it hands out. A `key` is the workload key of a folder that `Kind::resolve` has declared.
class RankContext {
 public:
  /// The timed part of a phase, on one rank.
  using Work = std::function<void(Measurement&)>;

  /// Collective. The job, the registry and all that `rank` refers to must outlive the context.
  RankContext(const Job& job, const Registry& registry, const Rank& rank, JobFacts facts);

  /// Collective. A context for one more thread of the rank, which measures phases on the side cluster while
  /// this context goes on with its own. It has the same storages, which must be open before that thread
  /// starts, and it must post no event. This context must outlive it.
  [[nodiscard]] std::unique_ptr<RankContext> side_context();

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const JobOptions& options() const { return job_.options; }
  [[nodiscard]] Cluster& cluster() const { return rank_.cluster; }
  [[nodiscard]] const Topology& topology() const { return rank_.topology; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const JobFacts& facts() const { return facts_; }
  /// For watching calls that might never return and do not go through `storage`.
  [[nodiscard]] Activities& activities() const { return rank_.activities; }
  /// For rank 0 to post without the other ranks. `post` and `say` are the collective way.
  [[nodiscard]] EventSink& events() const { return rank_.events; }
  /// For any rank and thread. It never blocks or throws, and drops messages that come too fast.
  [[nodiscard]] const Logger& log() const { return rank_.log; }
  /// Where a kind may show its progress (bench/live_meter.hpp). Null unless the job sends live samples.
  [[nodiscard]] LiveMeter* live() const { return rank_.live; }

  /// Collective. In a job that waits for others, posts `Ready` and returns once all are to start. The run's
  /// first phase does that by itself.
  void await_start() const;
  /// Says that the next phase is the first of the run, from whose start the job's duration counts.
  void begin_run() { is_run_beginning_ = true; }
  /// What will be left at that moment of a share of the job's duration. It is infinite for a job without one.
  [[nodiscard]] double seconds_left(Instant at = Clock::now(), double share = 1) const;
  /// Whether nothing will be left. The ranks may differ, so they must agree on the answer.
  [[nodiscard]] bool is_time_up(Instant at = Clock::now(), double share = 1) const {
    return seconds_left(at, share) <= 0;
  }
  /// As in `Orders`. It is cheap enough to ask at every step.
  [[nodiscard]] int stop_signal() const { return rank_.orders.stop_signal(); }

  /// The storage of a folder, which lives as long as the context. The first call opens it, so only that
  /// call's `use` counts.
  MeteredStorage& storage(const std::string& key, const StorageUse& use = {});
  /// The traits of a folder's back end.
  [[nodiscard]] const BackendTraits& traits(const std::string& key) const;
  /// What that back end takes for a load.
  [[nodiscard]] StorageCost cost(const std::string& key, const StorageLoad& load) const;
  /// The requests that this rank has made to servers since the last call, over all its folders.
  Requests take_requests();

  /// Collective. Keeps other jobs out of a folder until this one ends; call it before changing anything
  /// there. Throws a usage error when another job has the folder, and tells later jobs that this one is a
  /// `job_name`. It does nothing if the job only checks or has the lease, or the storage is not persistent.
  void acquire_lease(const std::string& key, const std::string& job_name);
  /// For rank 0, while the job has a folder's lease: the name of the lease's file there.
  [[nodiscard]] std::string lease_name(const std::string& key) const;
  /// Collective. Lets other jobs have the folder again.
  void release_lease(const std::string& key);
  /// Collective. Acquires again each lease whose files have gone, as when a hook script empties a folder.
  void renew_leases() const;

  /// Collective. Posts rank 0's event, and throws on all ranks if that fails.
  void post(const Event& event) const;
  /// Collective. Posts rank 0's text as a `Note`.
  void say(std::string text, Note::Kind kind = Note::Kind::kInfo) const {
    post(Note{.kind = kind, .text = std::move(text)});
  }
  /// Collective. Prints "ok: CHECK" in a job that only checks, and does nothing in any other.
  void passed(const std::string& check) const;

  /// Collective. Starts `work` on all ranks at one moment, and measures it and its calls on `storage`, on
  /// which no other call may be under way. The work must make no collective call. If it throws on any rank,
  /// all ranks throw. Rank 0 gets the phase, to add to and post. The others get only its name and start.
  Phase measure(const std::string& name, MeteredStorage& storage, const Work& work);
  /// Collective. As `measure`, for work that is collective itself, and so must agree on its own failures. The
  /// work may measure phases inside this one, on another storage. Those lack the hosts' counters and memory.
  Phase measure_collective(const std::string& name, MeteredStorage& storage, const Work& work);
  /// Collective. Calls `entries` on rank 0, and makes the result the phase's ledger (bench/ledger.hpp).
  /// Throws `kDamaged` on all ranks if an entry breaks the rule `kExact` or `kAtLeast`; `reconcile` judges
  /// the others when the job has ended. Call it before the phase is posted, and before any record says that
  /// the phase's work is complete.
  void check_ledger(Phase& phase, const std::function<std::vector<LedgerEntry>()>& entries) const;

 private:
  /// Whether a phase's work makes collective calls.
  enum class WorkScope : uint8_t { kOneRank, kCollective };

  struct MemoryReading {
    std::optional<uint64_t> bytes;
    Instant good_until;
  };

  /// What a context shares with its side context.
  struct Folders {
    LinkHolder link;
    /// By the folder's path. An entry is null except on rank 0 while it has the lease. Entries are never
    /// erased, since each storage keeps a reference to its folder's.
    std::map<std::string, std::unique_ptr<Lease>> leases;
    std::map<std::string, std::unique_ptr<MeteredStorage>> storages;  ///< By the folder's key.
  };

  RankContext(const RankContext& main, Cluster& side_cluster);

  Phase measure_phase(const std::string& name, MeteredStorage& storage, const Work& work, WorkScope scope);
  std::optional<uint64_t> memory_after(const std::string& phase);
  [[nodiscard]] bool is_measured_storage(const MeteredStorage& storage) const;

  const Job& job_;
  const Registry& registry_;
  Rank rank_;
  JobFacts facts_;
  Placement placement_;
  std::shared_ptr<Folders> folders_;
  const RankContext* main_ = nullptr;                     ///< Null unless this is a side context.
  std::atomic<bool> measuring_{false};                    ///< Whether a phase's work is running.
  std::map<std::string, MemoryReading> memory_readings_;  ///< The latest, by the name of its phase.

  double duration_seconds_ = 0;
  bool is_run_beginning_ = false;
  std::optional<Instant> run_start_;  ///< Of the run's first phase, once that has begun.
};

/// Collective. Waits for all ranks, and returns the moment at which the last one arrived.
Instant synchronized_start(Cluster& cluster);

}  // namespace feedbench
