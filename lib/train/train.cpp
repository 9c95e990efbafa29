#include "train/train.hpp"

#include <fmt/core.h>

#include <numeric>

#include "accelerator.hpp"
#include "checkpoint/schedule.hpp"
#include "reduce.hpp"

namespace feedbench {
namespace {

constexpr std::chrono::milliseconds kProgressEvery(500);

/// One rank's way through one epoch.
class Epoch {
 public:
  Epoch(const Training& training, uint64_t number)
      : t_(training), workload_(training.workload), cluster_(training.cluster), number_(number) {
    record_.steps = {cluster_.rank(), number};
    record_.host = t_.placement.host;
    record_.speaks_for_host = t_.placement.local_rank == 0;
  }

  RankEpoch run() && {
    record_.use.cache_clearing = t_.before_epoch ? t_.before_epoch(number_) : "none";
    record_.steps.meminfo = memory_info();
    train();
    const auto& when = workload_.evaluation;
    if (workload_.workflow.evaluation && number_ >= when.after_epoch &&
        (number_ - when.after_epoch) % std::max<uint64_t>(when.epochs_between, 1) == 0) {
      evaluate();
    }
    return std::move(record_);
  }

 private:
  [[nodiscard]] HostUsage usage() const {
    return record_.speaks_for_host ? host_usage(t_.data_mount) : HostUsage();
  }

  /// All ranks leave together, and take the same moment as their start.
  Instant start_together() { return std::min(cluster_.meet(Clock::now(), false).latest, Clock::now()); }

  [[nodiscard]] uint64_t seed_for(Split split) const {
    return derive_seed(derive_seed(derive_seed(workload_.train.seed, number_), cluster_.rank()), split);
  }

  [[nodiscard]] std::unique_ptr<Loader> start_reading(const Pass& pass) const {
    const Shard shard(pass, cluster_.rank(), Shuffle::of(workload_, number_, t_.run_seed));
    return start_loader({t_.storage, pass.split == kTrain ? t_.catalog.train : t_.catalog.valid, shard,
                         workload_.reader, seed_for(pass.split)});
  }

  void train() {
    const Pass pass = Pass::of(workload_, kTrain, cluster_.size());
    // The host's counters are read once all its ranks are idle, so that they cover this epoch and no more.
    cluster_.meet({}, false);
    const HostUsage usage_before = usage();
    const double cpu_before = process_cpu_seconds();
    const Instant start = start_together();
    t_.storage.restart(start);
    // Started at the first step, where a failure reaches the other ranks through the step barrier.
    LazyLoader loader([&] { return start_reading(pass); });
    Accelerator accelerator(cluster_, workload_.train.computation_time, seed_for(kTrain));
    for (uint64_t done = 0; done < pass.steps;) {
      const auto save_after = next_save(workload_, pass.steps, number_, done);
      const uint64_t end = save_after.value_or(pass.steps);
      const Instant began = done == 0 ? start : start_together();
      Block block = accelerator.run(loader, end - done, began, true, [&](uint64_t steps, double compute) {
        show_progress(pass, done + steps, steps, compute, began);
      });
      block.name = fmt::format("block{}", record_.steps.blocks.size() + 1);
      record_.periods.push_back({block.name, block.start, block.seconds});
      record_.steps.blocks.push_back(std::move(block));
      done = end;
      if (done == pass.steps) {
        together(cluster_, [&] { record_.use.cpu_wait_seconds = loader.finish(); });
        record_.reading_seconds = to_seconds(Clock::now() - start);
        record_.use.usage = usage() - usage_before;
        record_.use.cpu_seconds = process_cpu_seconds() - cpu_before;
        record_.use.memory_bytes = process_memory_bytes();
        record_.traffic = t_.storage.take();
        record_.use.bytes_read = record_.traffic[Operation::kRead].bytes;
        record_.use.storage_seconds = record_.traffic[Operation::kOpen].latency.total() +
                                      record_.traffic[Operation::kRead].latency.total();
        for (const Block& part : record_.steps.blocks)
          record_.use.batch_wait_seconds += std::accumulate(part.load.begin(), part.load.end(), 0.0);
      }
      if (save_after) save(done);
    }
    record_.start = unix_time(start);
    record_.seconds = to_seconds(Clock::now() - start);
  }

  void save(uint64_t step) {
    const std::string name = checkpoint_name(number_, step);
    const CheckpointResult saved = checkpoint_result(name, t_.checkpoints->save(name));
    record_.periods.push_back(
        {fmt::format("ckpt{}", record_.steps.blocks.size()), saved.start, saved.seconds});
    on_rank_zero(cluster_, [&] { t_.events.post(saved); });
  }

  void evaluate() {
    const Pass pass = Pass::of(workload_, kValid, cluster_.size());
    const Instant start = start_together();
    together(cluster_, [&] {
      const auto loader = start_reading(pass);
      Accelerator accelerator(cluster_, workload_.evaluation.time, seed_for(kValid));
      record_.steps.evaluation
          .emplace(accelerator.run(*loader, pass.steps, start, false, [](uint64_t, double) {}))
          .name = "eval";
      loader->finish();
    });
    record_.periods.push_back({"eval", unix_time(start), to_seconds(Clock::now() - start)});
  }

  /// Rank 0's view, which in lock-step is close to everyone's.
  void show_progress(const Pass& pass, uint64_t step, uint64_t block_steps, double compute,
                     Instant block_start) {
    if (cluster_.rank() != 0 || Clock::now() < next_progress_) return;
    next_progress_ = Clock::now() + kProgressEvery;
    // The step that is about to be slept has not happened yet.
    const auto finished = static_cast<double>(block_steps - 1);
    const double seconds = to_seconds(Clock::now() - block_start);
    if (finished == 0) return;
    t_.events.say(
        fmt::format("Epoch {}/{}, step {}/{}: AU {:.0f}%, {:.0f} samples/s, {} to go", number_,
                    workload_.train.epochs, step, pass.steps,
                    std::min(100.0, 100 * compute * finished / (finished + 1) / seconds),
                    finished * static_cast<double>(pass.batch_size * pass.ranks) / seconds,
                    format_duration(static_cast<double>(
                                        ((workload_.train.epochs - number_ + 1) * pass.steps) - step + 1) *
                                    seconds / finished)),
        Note::Kind::kProgress);
  }

  class LazyLoader final : public Loader {
   public:
    explicit LazyLoader(std::function<std::unique_ptr<Loader>()> start) : start_(std::move(start)) {}
    Instant next() override {
      if (!loader_) loader_ = start_();
      return loader_->next();
    }
    double finish() override { return loader_->finish(); }

   private:
    std::function<std::unique_ptr<Loader>()> start_;
    std::unique_ptr<Loader> loader_;
  };

  const Training& t_;
  const Workload& workload_;
  Cluster& cluster_;
  uint64_t number_;
  RankEpoch record_;
  Instant next_progress_;
};

void check_pass(const Workload& workload, const Pass& pass, uint64_t least) {
  if (pass.steps >= least) return;
  const bool train = pass.split == kTrain;
  if (train && workload.train.step_limit > 0 && workload.train.step_limit < least) {
    throw usage_error(fmt::format("train.total_training_steps leaves {}, and AU needs {}",
                                  counted(workload.train.step_limit, "step"), least),
                      "raise it");
  }
  const uint64_t files = divide_up(least * pass.batch_size * pass.ranks, pass.samples_per_file);
  throw usage_error(
      fmt::format("{} give {} only {} {}, and at least {} are needed: that takes {}",
                  counted(pass.files, "file"), counted(pass.ranks, "accelerator"),
                  counted(pass.steps, "step"), train ? "an epoch" : "an evaluation", least,
                  counted(files, "file")),
      fmt::format("use fewer accelerators, or at least --param dataset.{}={}; `feedbench datasize` gives the "
                  "size for a result that can be trusted",
                  train ? "num_files_train" : "num_files_eval", files));
}

}  // namespace

CheckpointResult checkpoint_result(const std::string& name, const Transfer& transfer) {
  return {name, unix_time(transfer.start), transfer.seconds, transfer.bytes, transfer.slowest_rank};
}

void check_steps(const Workload& workload, uint64_t ranks) {
  check_pass(workload, Pass::of(workload, kTrain, ranks),
             workload.output.exclude_start_steps + workload.output.exclude_end_steps + 1);
  if (workload.workflow.evaluation) check_pass(workload, Pass::of(workload, kValid, ranks), 1);
}

void train(const Training& training) {
  minimize_timer_slack();
  for (uint64_t epoch = 1; epoch <= training.workload.train.epochs; ++epoch)
    reduce_epoch(training, Epoch(training, epoch).run());
}

}  // namespace feedbench
