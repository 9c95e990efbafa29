#include <fmt/core.h>

#include <cmath>

#include "dataset/shard.hpp"
#include "job/series.hpp"
#include "results/verdict.hpp"

namespace feedbench {
namespace {

/// Above this AU the storage had room, and the figure does not say how much.
constexpr double kUnsaturated = 98.5;
constexpr uint64_t kGrowth = 4;
constexpr double kSteadyWithin = 3;
constexpr uint64_t kMostReadThreads = 128;

struct Stopped {
  int status;
};

/// All counts of accelerators in here are for each host.
class Searcher {
 public:
  Searcher(const Job& job, const SearchOptions& options, const Launch& launch,
           const std::function<void(const Probe&)>& tell)
      : job_(job),
        workload_(job.workload()),
        options_(options),
        launch_(launch),
        tell_(tell),
        target_(100 * workload_.au_target) {
    job_.clear_caches = CacheClearing::kBeforeEpoch;
    // A later probe still needs the files.
    if (!workload_.dataset.keep_files)
      throw usage_error("find-max reads the dataset many times", "set dataset.keep_files=true");
    if (workload_.train.computation_time.expected() == 0)
      throw usage_error("with no compute time there is no AU to meet", "set train.computation_time");
    found_.read_threads = workload_.reader.read_threads;
    const uint64_t fitting = Pass::of(workload_, kTrain, 1).samples() / workload_.reader.batch_size /
                             fewest_steps() / options.hosts;
    if (fitting == 0) {
      throw usage_error(fmt::format("the dataset is too small to search on: each accelerator needs {} steps",
                                    fewest_steps()),
                        "generate the size that `feedbench datasize` gives");
    }
    const uint64_t allowed = (options.most > 0 ? options.most : kMostRanks) / options.hosts;
    if (allowed == 0)
      throw usage_error("--max-accelerators is below the number of hosts", "raise it, or name fewer hosts");
    ceiling_ = std::min(fitting, allowed);
    found_.limited_by = fitting <= allowed ? "dataset_size" : "max_accelerators";
  }

  Search run() && {
    try {
      narrow();
      while (options_.tune_read_threads && failed_ <= ceiling_ && tune()) narrow();
      confirm();
    } catch (const Stopped& stopped) {
      found_.status = stopped.status;
    }
    return std::move(found_);
  }

 private:
  /// Enough for the batches that are read ahead at the start to fall into the quarter that a probe leaves
  /// out.
  [[nodiscard]] uint64_t fewest_steps() const {
    const auto& reader = workload_.reader;
    const uint64_t ahead = reader.loader == "pytorch" ? found_.read_threads : reader.computation_threads;
    return std::max<uint64_t>(4 * (ahead + reader.prefetch_size), 20);
  }

  /// Streamed files are read `read_threads` at a time. A last round with fewer would be slower than an epoch
  /// is.
  [[nodiscard]] uint64_t in_whole_rounds(uint64_t steps) const {
    if (workload_.reader.loader != "tensorflow" || found_.read_threads < 2) return steps;
    const uint64_t round = found_.read_threads * workload_.dataset.samples_per_file;
    return divide_up(steps * workload_.reader.batch_size, round) * round / workload_.reader.batch_size;
  }

  Probe measure(uint64_t each, const Strings& overrides, const std::optional<std::string>& folder) {
    Job job = job_;
    job.ranks = each * options_.hosts;
    for (const auto& assignment : overrides) job.settings.apply(assignment);
    if (options_.tune_read_threads)
      job.settings.apply(fmt::format("reader.read_threads={}", found_.read_threads));
    const auto [status, run] = launch_(job, {.folder = folder, .quiet = !folder, .results_to_errors = true});
    if (status != 0) throw Stopped{status};
    found_.client_memory_gib = 0;
    for (const HostRanks& host : run.world.hosts)
      found_.client_memory_gib += static_cast<double>(host.facts.usable_memory_bytes) / kGiB;
    const Metrics metrics = run.training();
    return {job.ranks,
            found_.read_threads,
            run.plan.steps_per_epoch,
            metrics.au_spread.mean,
            run.measured_mib_per_second(),
            metrics.meets_target,
            std::abs(metrics.au_spread.mean - metrics.whole_au) <= kSteadyWithin,
            verdict_of(run).bottleneck,
            folder.value_or("")};
  }

  /// One cold epoch without its first quarter, made longer until that quarter no longer matters.
  Probe probe(uint64_t each) {
    const uint64_t epoch = Pass::of(workload_, kTrain, each * options_.hosts).steps;
    uint64_t steps = std::max(
        fewest_steps(), static_cast<uint64_t>(std::min(
                            options_.probe_seconds / workload_.train.computation_time.expected(), 1e9)));
    for (int tries = 1;; steps *= 2, ++tries) {
      steps = std::min(in_whole_rounds(steps), epoch);
      const Probe result =
          measure(each,
                  {"train.epochs=1", "workflow.checkpoint=false", "workflow.evaluation=false",
                   fmt::format("train.total_training_steps={}", steps),
                   fmt::format("output.metric.exclude_start_steps={}", steps / 4)},
                  std::nullopt);
      // Far below the target, a longer probe would only take longer to fail.
      if (!result.steady && steps < epoch && tries < 4 && result.au > target_ / 2) continue;
      tell_(found_.probes.emplace_back(result));
      return result;
    }
  }

  void note(uint64_t each, const Probe& result) {
    (result.passed ? passed_ : failed_) = each;
    if (!result.passed) last_failure_ = result;
    // At a limit, accelerators × AU is about constant.
    if (result.au < kUnsaturated)
      estimate_ = static_cast<uint64_t>(static_cast<double>(each) * result.au / std::max(target_, 1.0));
  }

  void narrow() {
    for (int aimed = 0; passed_ < ceiling_ && passed_ + 1 < failed_;) {
      uint64_t next = estimate_.value_or(passed_ * kGrowth);
      aimed += estimate_ ? 1 : 0;
      // Where that does not hold, estimates creep, and every other probe halves or doubles instead.
      if (aimed > 3 && aimed % 2 == 0) next = failed_ > ceiling_ ? 2 * passed_ : (passed_ + failed_) / 2;
      next = std::clamp(next, passed_ + 1, std::min(failed_ - 1, ceiling_));
      note(next, probe(next));
    }
  }

  /// Doubles the threads at the first count that fails, for as long as that gains a point. True once it
  /// passes.
  bool tune() {
    const uint64_t before = found_.read_threads;
    for (double best = last_failure_.au; found_.read_threads * 2 <= kMostReadThreads;) {
      found_.read_threads = std::max<uint64_t>(found_.read_threads * 2, 1);
      if (Pass::of(workload_, kTrain, failed_ * options_.hosts).steps < fewest_steps()) break;
      const Probe result = probe(failed_);
      if (result.passed) {
        estimate_.reset();
        note(std::exchange(failed_, UINT64_MAX), result);
        return true;
      }
      if (result.au < std::exchange(best, result.au) + 1) break;
    }
    found_.read_threads = before;
    return false;
  }

  void confirm() {
    while (passed_ > 0) {
      const Probe result = measure(
          passed_, {}, join_path(options_.folder, fmt::format("confirm-{}", passed_ * options_.hosts)));
      tell_(found_.confirmations.emplace_back(result));
      if (result.passed) break;
      note(passed_, result);
      passed_ = std::min(passed_ - 1, std::max<uint64_t>(estimate_.value_or(passed_), 1));
    }
    found_.max_accelerators = passed_ * options_.hosts;
    if (failed_ <= ceiling_) found_.limited_by = last_failure_.bottleneck;
  }

  Job job_;
  Workload workload_;
  const SearchOptions& options_;
  const Launch& launch_;
  const std::function<void(const Probe&)>& tell_;
  double target_;
  uint64_t ceiling_ = 0;
  uint64_t passed_ = 0;
  uint64_t failed_ = UINT64_MAX;
  std::optional<uint64_t> estimate_;
  Probe last_failure_;
  Search found_;
};

}  // namespace

Search find_max(const Job& job, const SearchOptions& options, const Launch& launch,
                const std::function<void(const Probe&)>& tell) {
  return Searcher(job, options, launch, tell).run();
}

}  // namespace feedbench
