#include "epoch.hpp"

#include <fmt/format.h>

#include <numeric>

#include "accelerator.hpp"
#include "bench/datasets.hpp"
#include "bench/hook.hpp"
#include "bench/ledger.hpp"
#include "cluster/values.hpp"
#include "kinds/train.hpp"
#include "queue_evidence.hpp"
#include "shards.hpp"
#include "step_time.hpp"
#include "summary.hpp"

namespace feedbench {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(500);

/// A loader that starts reading only when the first batch is asked for. A failure to start then happens
/// inside a step, whose barrier tells the other ranks.
class LazyLoader final : public Loader {
 public:
  explicit LazyLoader(std::function<std::unique_ptr<Loader>()> start) : start_(std::move(start)) {}
  Instant next() override {
    if (!loader_) loader_ = start_();
    return loader_->next();
  }
  double finish() override { return loader_->finish(); }
  double stop() override { return loader_ ? loader_->stop() : 0; }

 private:
  std::function<std::unique_ptr<Loader>()> start_;
  std::unique_ptr<Loader> loader_;
};

/// The sums over the steps of all ranks, in one epoch or one evaluation.
struct StepTotals {
  StepFigures figures;  ///< AU is the mean over ranks, and the rates are sums.
  uint64_t steps = 0;

  void add_rank(std::span<const Block> blocks, uint64_t batch_size, Excluded excluded, uint64_t ranks) {
    figures.add_rank(figures_of(blocks, batch_size, excluded), ranks);
    for (const Block& block : blocks) steps += block.compute.size();
  }
};

/// What rank 0 keeps of the steps of all ranks. On the other ranks it stays empty.
struct EpochTotals {
  StepTotals training;
  StepTotals evaluation;
  StepTime step_time;  ///< Of the training steps.
};

/// One rank's part in one epoch. Every rank has an object, and calls `run` once.
class Epoch {
 public:
  Epoch(RankContext& context, const Training& training, const Catalog& catalog, Checkpoints* checkpoints,
        uint64_t number)
      : context_(context),
        cluster_(context.cluster()),
        storage_(dataset_storage(context, training.dataset)),
        training_(training),
        catalog_(catalog),
        checkpoints_(checkpoints),
        number_(number),
        pass_(training.pass(kTrain, cluster_.size())),
        records_{.rank = cluster_.rank(), .epoch = number} {}

  EpochResult run(CacheClearer& caches) {
    const LoaderSetup setup = setup_of(pass_);
    run_hook(context_, {{"FEEDBENCH_EPOCH", std::to_string(number_)}});
    const ClearingMethod clearing = caches.clear_before(number_);
    records_.meminfo = memory_info();

    auto loader = std::make_unique<LazyLoader>([&] { return training_.loader->start(setup); });
    Phase epoch = context_.measure_collective(kEpochPhase, storage_, [&](Measurement& measurement) {
      measurement.use.cache_clearing = clearing;
      train(*loader, measurement);
    });
    loader.reset();

    // No read overlaps a save after the last step, so that save lies outside the phase, which times reading.
    const bool ends_with_save = next_save(pass_.steps - 1).has_value();
    if (ends_with_save) {
      const Instant began = Clock::now();
      save(pass_.steps);
      epoch.counters[kFinalSaveCounter] = to_seconds(Clock::now() - began);
    }
    std::optional<Phase> evaluation;
    if (training_.evaluates_after(number_)) evaluation = evaluate();

    const EpochTotals totals = gather_steps();
    post_phases(epoch, evaluation, totals);
    return {.au = totals.training.figures.au,
            .data_wait_seconds = totals.step_time.data_wait,
            .seconds = epoch.seconds,
            .typical_call_seconds = typical_call_seconds_of({&epoch})};
  }

 private:
  /// The number of steps after which this epoch next saves, once `steps_done` have run.
  [[nodiscard]] std::optional<uint64_t> next_save(uint64_t steps_done) const {
    if (checkpoints_ == nullptr) return std::nullopt;
    return training_.schedule.next_save(pass_.steps, number_, steps_done);
  }

  /// The seed of drawn compute and preprocessing times, which differs by epoch, rank and split.
  [[nodiscard]] uint64_t seed_for(Split split) const {
    const uint64_t epoch_seed = derive_seed(training_.train.seed, number_);
    const uint64_t rank_seed = derive_seed(epoch_seed, cluster_.rank());
    return derive_seed(rank_seed, split);
  }

  /// Collective, and outside the timing. What the loader needs for this rank's shard of the pass.
  [[nodiscard]] LoaderSetup setup_of(const Pass& pass) const {
    const FileSet& files = pass.split == kTrain ? catalog_.train : catalog_.valid;
    LoaderSetup setup =
        setup_for(context_, training_, files, shard_of_epoch(context_, training_, pass, number_));
    setup.seed = seed_for(pass.split);
    return setup;
  }

  /// Collective. Runs all steps of the epoch, in blocks. A block is the steps up to the next save, or up to
  /// the end of the epoch. The loader goes on reading ahead during a save.
  void train(Loader& loader, Measurement& measurement) {
    Accelerator accelerator(cluster_, training_.train.computation_time, training_.reader.handover_time,
                            seed_for(kTrain), context_.log());
    uint64_t steps_done = 0;
    while (steps_done < pass_.steps) {
      Instant block_start = measurement.start;
      if (steps_done > 0) {
        save(steps_done);
        block_start = synchronized_start(cluster_);
      }
      const uint64_t block_end = next_save(steps_done).value_or(pass_.steps);
      const auto on_step = [&](uint64_t block_steps, double compute_seconds) {
        show_progress(steps_done + block_steps, block_steps, compute_seconds, block_start);
      };
      Block block = accelerator.run(loader, block_end - steps_done, block_start,
                                    Accelerator::Stepping::kLockStep, on_step);
      block.name = fmt::format("{}{}", kBlockPart, records_.blocks.size() + 1);
      parts_.push_back({.name = block.name, .start = block.start, .seconds = block.seconds});
      measurement.use.batch_wait_seconds +=
          std::accumulate(block.batch_wait.begin(), block.batch_wait.end(), 0.0);
      records_.blocks.push_back(std::move(block));
      steps_done = block_end;
    }
    collectively(cluster_, [&] { measurement.use.cpu_wait_seconds = loader.finish(); });
  }

  /// Collective. Saves the checkpoint that follows `steps_done` steps.
  void save(uint64_t steps_done) {
    Period saved = checkpoints_->save(checkpoint_name(number_, steps_done));
    saved.name = fmt::format("{}{}", kSavePart, records_.blocks.size());
    parts_.push_back(std::move(saved));
  }

  /// Collective. Reads the evaluation files in one block, each rank at its own pace.
  Phase evaluate() {
    const Pass pass = training_.pass(kValid, cluster_.size());
    const LoaderSetup setup = setup_of(pass);
    Phase phase = context_.measure(kEvaluationPhase, storage_, [&](Measurement& measurement) {
      const auto loader = training_.loader->start(setup);
      Accelerator accelerator(cluster_, training_.train.evaluation_time, training_.reader.handover_time,
                              seed_for(kValid), context_.log());
      const auto show_no_progress = [](uint64_t, double) {};
      Block block = accelerator.run(*loader, pass.steps, measurement.start,
                                    Accelerator::Stepping::kIndependent, show_no_progress);
      block.name = kEvaluationBlockName;
      records_.evaluation = std::move(block);
      loader->finish();
    });
    parts_.push_back({.name = kEvaluationBlockName, .start = phase.start, .seconds = phase.seconds});
    return phase;
  }

  /// Collective. Rank 0 takes each rank's step records in turn, posts them, and keeps only their sums. This
  /// is where AU is computed: for each rank, `figures_of` divides the compute time of the counted steps by
  /// their wall time, and the epoch's AU is the mean over ranks.
  EpochTotals gather_steps() {
    const StepCounting counting = training_.counting();
    const uint64_t ranks = cluster_.size();
    EpochTotals totals;
    StepTimer timer(counting.excluded);
    gather_each(cluster_, std::move(records_), [&](int, StepRecords records) {
      totals.training.add_rank(records.blocks, counting.batch_size, counting.excluded, ranks);
      if (records.evaluation) {
        const std::span<const Block> one_block(&*records.evaluation, 1);
        totals.evaluation.add_rank(one_block, counting.eval_batch_size, counting.excluded, ranks);
      }
      // The records can be large, so they move into the event and out again, and are never copied.
      Event event = std::move(records);
      context_.events().post(event);
      timer.add_rank(std::move(std::get<StepRecords>(event).blocks));
    });
    totals.step_time = timer.total();
    return totals;
  }

  /// Collective. Checks the ledger of each phase. Rank 0 then adds the figures of the steps, and posts them.
  void post_phases(Phase& epoch, std::optional<Phase>& evaluation, const EpochTotals& totals) {
    epoch.subject = std::to_string(number_);
    context_.check_ledger(epoch, [&] { return ledger_of(epoch, pass_, totals.training.steps); });
    if (evaluation) {
      evaluation->subject = epoch.subject;
      const Pass pass = training_.pass(kValid, cluster_.size());
      context_.check_ledger(*evaluation,
                            [&] { return ledger_of(*evaluation, pass, totals.evaluation.steps); });
    }

    on_rank_zero(cluster_, [&] {
      const ReaderSettings& reader = training_.reader;
      epoch.parts = std::move(parts_);
      set_step_time(epoch, totals.step_time);
      set_step_figures(epoch, totals.training.figures, totals.training.steps * reader.batch_size);
      context_.events().post(epoch);
      if (evaluation) {
        set_step_figures(*evaluation, totals.evaluation.figures,
                         totals.evaluation.steps * reader.eval_batch_size);
        context_.events().post(*evaluation);
      }
      context_.events().say(result_line(epoch, totals.training.figures));
    });
  }

  /// The line that is printed when the epoch has ended.
  [[nodiscard]] std::string result_line(const Phase& epoch, const StepFigures& figures) const {
    const std::string au = training_.is_throughput_test() ? "" : fmt::format("AU {:.2f}%, ", figures.au);
    const double bytes_per_second = static_cast<double>(epoch.io[Operation::kRead].bytes) / epoch.seconds;
    return fmt::format("Epoch {}/{}: {}{:.1f} samples/s, {}/s read, {}", number_, training_.train.epochs, au,
                       figures.samples_per_second, format_bytes(bytes_per_second),
                       format_duration(seconds_with_saves(epoch)));
  }

  /// The samples and bytes that the pass asked for, against those that it got. `steps` is the sum of the
  /// steps that all ranks have recorded.
  [[nodiscard]] std::vector<LedgerEntry> ledger_of(const Phase& phase, const Pass& pass,
                                                   uint64_t steps) const {
    const auto samples = static_cast<double>(pass.samples_used());
    std::vector<LedgerEntry> entries{
        {.what = "samples", .asked = samples, .delivered = static_cast<double>(steps * pass.batch_size)}};
    const Dataset& dataset = training_.dataset;
    if (!dataset.has_files()) return entries;

    const double record_length = training_.stated({.record_length = catalog_.record_length}).record_length;
    const Encoding encoding = catalog_.train.encoding.value_or(dataset.spec.kind.encoding);
    // Compressed files are smaller than their samples. A user's own files, or samples from a distribution,
    // may differ so much in size that the part which this pass has read is far from their mean.
    const bool may_be_less = is_compressed(dataset.format(), encoding) || catalog_.train.names ||
                             dataset.spec.kind.sample_sizes.is_set();
    const LedgerEntry::Rule rule = may_be_less ? LedgerEntry::Rule::kRough : LedgerEntry::Rule::kMean;
    entries.push_back(bytes_read_entry(phase, samples * record_length, rule));
    return entries;
  }

  /// Updates the progress line, on rank 0 and at most once in `kProgressInterval`. It shows rank 0's own
  /// pace, which in lock-step is close to every rank's. `step` counts from 1 through the epoch. `block_steps`
  /// and `compute_seconds` are those of the current block, with the step that is about to be slept.
  void show_progress(uint64_t step, uint64_t block_steps, double compute_seconds, Instant block_start) {
    if (cluster_.rank() != 0 || Clock::now() < next_progress_) return;
    next_progress_ = Clock::now() + kProgressInterval;
    const auto finished_steps = static_cast<double>(block_steps - 1);
    if (finished_steps == 0) return;

    const double step_seconds = to_seconds(Clock::now() - block_start) / finished_steps;
    const double au =
        std::min(100.0, 100 * compute_seconds / static_cast<double>(block_steps) / step_seconds);
    const double samples_per_second = static_cast<double>(pass_.batch_size * pass_.ranks) / step_seconds;
    const uint64_t epochs = training_.train.epochs;
    const uint64_t steps_left = ((epochs - number_ + 1) * pass_.steps) - step + 1;
    const double seconds_left = static_cast<double>(steps_left) * step_seconds;
    context_.events().say(
        fmt::format("Epoch {}/{}, step {}/{}: AU {:.0f}%, {:.0f} samples/s, {} to go", number_, epochs, step,
                    pass_.steps, au, samples_per_second, format_duration(seconds_left)),
        Note::Kind::kProgress);
  }

  RankContext& context_;
  Cluster& cluster_;
  MeteredStorage& storage_;
  const Training& training_;
  const Catalog& catalog_;
  Checkpoints* checkpoints_;   ///< Null for a job that saves none.
  uint64_t number_;            ///< Of this epoch, from 1.
  Pass pass_;                  ///< Over the training files.
  StepRecords records_;        ///< This rank's steps, until `gather_steps` takes them.
  std::vector<Period> parts_;  ///< The blocks, saves and evaluation so far.
  Instant next_progress_;      ///< When the progress line may next be updated.
};

}  // namespace

EpochResult run_epoch(RankContext& context, const Training& training, const Catalog& catalog,
                      CacheClearer& caches, Checkpoints* checkpoints, uint64_t number) {
  return Epoch(context, training, catalog, checkpoints, number).run(caches);
}

}  // namespace feedbench
