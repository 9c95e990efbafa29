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
#include "site.hpp"
#include "storage/posix.hpp"
#include "storage/simulated.hpp"

namespace feedbench {
namespace {

std::unique_ptr<Storage> open_storage(const Workload& workload, uint64_t ranks) {
  if (!workload.simulated()) {
    return posix_storage({workload.reader.direct,
                          workload.reader.io_depth > 1 && io_uring_allowed() ? workload.reader.io_depth : 1});
  }
  // Ranks move in lock-step, so an equal share each is what one link would give them.
  return simulated_storage({workload.storage.bandwidth / static_cast<double>(ranks),
                            workload.storage.read_latency, workload.storage.open_latency,
                            [spec = DatasetSpec::of(workload), folder = workload.dataset.folder](
                                const std::string& path) { return simulated_file(spec, folder, path); }});
}

class Execution {
 public:
  Execution(const Job& job, const Rank& rank)
      : job_(job),
        rank_(rank),
        cluster_(rank.cluster),
        workload_(job.workload()),
        folder_(workload_.checkpoints_only() ? workload_.checkpoint.folder : workload_.dataset.folder),
        placement_(rank.census.placement(cluster_.rank())),
        storage_(open_storage(workload_, cluster_.size()), rank.activities) {}

  void run() {
    introduce_hosts();
    if (!job_.has_workload) return;
    check_limits(workload_, rank_);
    passed("thread, file and memory limits");
    if (workload_.checkpoints_only()) return run_checkpoints();
    const bool nothing_to_read =
        job_.checks_only && !workload_.simulated() &&
        decided_by_rank_zero(cluster_, [&] { return !storage_.size(split_folder(folder_, kTrain)); });
    if (workload_.workflow.generate_data || nothing_to_read) generate_dataset();
    if (workload_.workflow.train && !nothing_to_read) run_training();
  }

 private:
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

  Manifest claim_data_folder(Descriptor& lock) {
    if (!job_.checks_only) {
      watched(folder_, [&] {
        make_folders(folder_);
        lock = open_file(folder_, O_RDONLY | O_DIRECTORY);
      });
      if (!try_lock(lock))
        throw usage_error("another datagen is writing to " + folder_, "wait for it to end");
    }
    const Claim claim = claim_folder(storage_, folder_, DatasetSpec::of(workload_), job_.replace);
    watched(folder_, [&] { check_space(folder_, claim.new_bytes, claim.new_files, "the dataset"); });
    return claim.manifest;
  }

  void generate_dataset() {
    Descriptor lock;
    const Manifest manifest = decided_by_rank_zero(cluster_, [&] { return claim_data_folder(lock); });
    passed(fmt::format("{} holds no dataset yet, and has the space and inodes for datagen", folder_));
    if (job_.checks_only) return;
    if (manifest.spec.kind.record_length_stdev > manifest.spec.kind.record_length) {
      say("dataset.record_length_stdev is above the record length, so samples will be larger than that on "
          "average",
          Note::Kind::kWarning);
    }
    say(fmt::format("Generating {} in {}", manifest.spec.describe(), folder_), Note::Kind::kInfo);
    const Instant start = Clock::now();
    const Generated done = generate(cluster_, storage_, folder_, manifest, [&](double share) {
      rank_.events.say(fmt::format("Generating: {:.0f}% after {}", 100 * share,
                                   format_duration(to_seconds(Clock::now() - start))),
                       Note::Kind::kProgress);
    });
    const double seconds = to_seconds(Clock::now() - start);
    const auto bytes = static_cast<double>(done.bytes_written);
    say(fmt::format("Generated {}, {} in {} ({}/s, synced){}", counted(done.files_written, "file"),
                    format_bytes(bytes), format_duration(seconds), format_bytes(bytes / seconds),
                    done.files_kept > 0
                        ? fmt::format("; kept {} from before", counted(done.files_kept, "file"))
                        : ""),
        Note::Kind::kResult);
  }

  void check_direct_reads(const Catalog& catalog) {
    if (!workload_.reader.direct) return;
    together(cluster_, [&] {
      if (placement_.local_rank == 0) storage_.open(catalog.train.path(0));
    });
    if (workload_.reader.io_depth > 1 && cluster_.meet({}, !io_uring_allowed()).failed) {
      say("a host's kernel forbids io_uring, so it reads with one request in flight, whatever "
          "reader.io_depth says",
          Note::Kind::kWarning);
    }
  }

  std::unique_ptr<Checkpoints> checked_checkpoints(uint64_t steps_per_epoch, uint64_t run_seed) {
    auto checkpoints = std::make_unique<Checkpoints>(workload_, run_seed, cluster_, storage_);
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
      rank_.events.post(
          Started{pass.steps, pass.samples() - pass.samples_used(), catalog.view.id, shared, run_seed});
    });
    Training training{workload_,    cluster_,   storage_, catalog, checkpoints.get(),
                      rank_.events, placement_, mount_,   run_seed};
    training.before_epoch = [&](uint64_t epoch) { return prepare_epoch(job_, training, epoch); };
    train(training);
  }

  const Job& job_;
  const Rank& rank_;
  Cluster& cluster_;
  Workload workload_;
  std::string folder_;  ///< The one that the job measures.
  Placement placement_;
  MeteredStorage storage_;
  Mount mount_;
};

}  // namespace

void execute(const Job& job, const Rank& rank) { Execution(job, rank).run(); }

}  // namespace feedbench
