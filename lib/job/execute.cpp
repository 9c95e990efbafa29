#include "job/execute.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "checkpoint/schedule.hpp"
#include "checkpointing.hpp"
#include "checks.hpp"
#include "cluster/mpi.hpp"
#include "cluster/values.hpp"
#include "dataset/generate.hpp"
#include "dataset/shard.hpp"
#include "datasets.hpp"
#include "site.hpp"
#include "storage/posix.hpp"

namespace feedbench {
namespace {

class Execution {
 public:
  Execution(const Job& job, const Rank& rank)
      : job_(job),
        rank_(rank),
        cluster_(rank.cluster),
        workload_(job.workload()),
        folder_(workload_.main_folder()),
        placement_(rank.census.placement(cluster_.rank())),
        storage_(open_storage(job, folder_, cluster_.rank(), cluster_.size()), rank.activities),
        checkpoint_storage_(open_storage(job, workload_.checkpoint.folder, cluster_.rank(), cluster_.size()),
                            rank.activities) {}

  void run() {
    try {
      work();
    } catch (const AgreedError&) {
      report_requests();
      throw;
    }
    report_requests();
  }

 private:
  void work() {
    introduce_hosts();
    if (!job_.has_workload) return;
    check_limits(workload_, rank_);
    passed("thread, file and memory limits");
    if (workload_.checkpoints_only()) return run_checkpoints();
    if (job_.verifies) return verify_dataset(workload_, storage_, rank_);
    const bool nothing_to_read = job_.checks_only && decided_by_rank_zero(cluster_, [&] {
                                   return !holds_dataset(workload_, storage_);
                                 });
    if (workload_.workflow.generate_data || nothing_to_read)
      generate_dataset(job_, workload_, storage_, rank_);
    if (workload_.workflow.train && !nothing_to_read) run_training();
  }

  void report_requests() {
    if (!workload_.uses_s3()) return;
    Requests own = storage_.take_requests();
    own.merge(checkpoint_storage_.take_requests());
    Requests all;
    gather_each(cluster_, own, [&](int, const Requests& part) { all.merge(part); });
    on_rank_zero(cluster_, [&] { rank_.events.post(all); });
  }
  void say(const std::string& text, Note::Kind kind) const {
    on_rank_zero(cluster_, [&] { rank_.events.say(text, kind); });
  }

  void passed(const std::string& check) const {
    if (job_.checks_only) say("ok: " + check, Note::Kind::kResult);
  }

  /// For calls on the file system that do not go through Storage.
  void watched(const std::string& path, const std::function<void()>& call) const {
    Activities::Watch(rank_.activities, path).during("looking at", call);
  }

  void introduce_hosts() {
    std::optional<HostFacts> own;
    together(cluster_, [&] {
      if (placement_.local_rank == 0)
        watched(folder_, [&] { mount_ = own.emplace(host_facts(folder_)).data_mount; });
    });
    Joined joined{.pids = rank_.census.pids, .mpi = mpi_build().name};
    gather_each(cluster_, own, [&](int from, const std::optional<HostFacts>& facts) {
      if (facts) joined.hosts.push_back({*facts});
      joined.hosts.at(rank_.census.host_of[from]).ranks.push_back(from);
    });
    on_rank_zero(cluster_, [&] {
      rank_.events.post(joined);
      if (job_.has_workload && !job_.verifies && (workload_.workflow.train || workload_.checkpoints_only()))
        check_rules(job_, joined, rank_.events);
      for (const auto& [facts, ranks] : job_.checks_only ? joined.hosts : std::vector<HostRanks>()) {
        rank_.events.say(
            fmt::format("ok: {}: {}, {}, {} of memory, Linux {}", facts.hostname,
                        counted(ranks.size(), "rank"), counted(facts.cpus, "CPU"),
                        format_bytes(static_cast<double>(facts.usable_memory_bytes)), facts.kernel),
            Note::Kind::kResult);
      }
    });
    passed(fmt::format("{} in one world, all with the same feedbench and {}",
                       counted(cluster_.size(), "rank"), joined.mpi));
  }

  void check_direct_reads(const Catalog& catalog) {
    if (!workload_.reader.direct || !workload_.has_files()) return;
    together(cluster_, [&] {
      if (placement_.local_rank == 0) storage_.open(catalog.train.path(0), Access::kRanges);
    });
    if (workload_.reader.io_depth > 1 && cluster_.meet({}, !io_uring_allowed()).failed) {
      say("a host's kernel forbids io_uring, so it reads with one request in flight, whatever "
          "reader.io_depth says",
          Note::Kind::kWarning);
    }
  }

  std::unique_ptr<Checkpoints> checked_checkpoints(uint64_t steps_per_epoch, uint64_t run_seed) {
    auto checkpoints = std::make_unique<Checkpoints>(workload_, run_seed, cluster_, checkpoint_storage_);
    if (!workload_.simulated())
      check_saves(workload_, *checkpoints, planned_saves(workload_, steps_per_epoch), rank_);
    passed("the checkpoints can be saved in " + workload_.checkpoint.folder);
    return checkpoints;
  }

  void run_checkpoints() {
    const uint64_t run_seed = decided_by_rank_zero(cluster_, fresh_seed);
    const auto checkpoints = checked_checkpoints(0, run_seed);
    if (job_.checks_only) return;
    on_rank_zero(cluster_, [&] {
      rank_.events.post(Started{.run_seed = run_seed});
      rank_.events.say(
          fmt::format("A checkpoint of {} has {}", workload_.model.name, checkpoints->layout().describe()));
    });
    save_and_load(job_, workload_, *checkpoints, mount_, rank_);
  }

  void run_training() {
    const Catalog catalog = decided_by_rank_zero(cluster_, [&] { return open_catalog(workload_, storage_); });
    for (const auto& note : catalog.notes) say(note, Note::Kind::kWarning);
    const auto shared = check_same_dataset(workload_, catalog, storage_, mount_, rank_);
    check_direct_reads(catalog);
    passed(fmt::format("every host sees the dataset in {}{}", folder_,
                       shared == false ? ", though not one shared copy" : ""));

    const Pass pass = Pass::of(workload_, kTrain, cluster_.size());
    const uint64_t run_seed = decided_by_rank_zero(cluster_, fresh_seed);
    const auto checkpoints =
        workload_.workflow.checkpoint ? checked_checkpoints(pass.steps, run_seed) : nullptr;
    if (job_.checks_only) return;

    on_rank_zero(cluster_, [&] {
      rank_.events.post(Started{pass.steps, pass.samples() - pass.samples_used(), catalog.view.id, shared,
                                run_seed, catalog.record_length});
    });
    Training training{workload_,    cluster_,   storage_, catalog, checkpoints.get(),
                      rank_.events, placement_, mount_,   run_seed};
    training.before_epoch = [&](uint64_t epoch) { return prepare_epoch(job_, training, epoch); };
    train(training);
    if (workload_.dataset.keep_files || !workload_.has_files()) return;
    const bool removed = workload_.dataset.format != "raw" && remove_dataset(cluster_, storage_, folder_);
    say(removed ? "Removed the dataset, as dataset.keep_files=false asks"
                : "note: the dataset is kept, since feedbench did not write it",
        Note::Kind::kInfo);
  }

  const Job& job_;
  const Rank& rank_;
  Cluster& cluster_;
  Workload workload_;
  std::string folder_;  ///< The one that the job measures.
  Placement placement_;
  MeteredStorage storage_;
  MeteredStorage checkpoint_storage_;
  Mount mount_;
};

}  // namespace

void execute(const Job& job, const Rank& rank) { Execution(job, rank).run(); }

}  // namespace feedbench
