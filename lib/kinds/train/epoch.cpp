#include "epoch.hpp"

#include <fmt/format.h>

#include <numeric>

#include "accelerator.hpp"
#include "bench/datasets.hpp"
#include "bench/hook.hpp"
#include "bench/ledger.hpp"
#include "cluster/values.hpp"
#include "goodput.hpp"
#include "kinds/train.hpp"
#include "os/process.hpp"
#include "queue_evidence.hpp"
#include "shards.hpp"
#include "step_time.hpp"
#include "summary.hpp"

namespace feedbench {
namespace {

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
  double compute_seconds = 0;        ///< The mean over ranks.
  double first_compute_seconds = 0;  ///< The part of it that the first step took.

  void add_rank(std::span<const Block> blocks, uint64_t batch_size, Excluded excluded, uint64_t ranks) {
    figures.add_rank(figures_of(blocks, batch_size, excluded), ranks);
    const double share = 1 / static_cast<double>(ranks);
    for (const Block& block : blocks) {
      steps += block.compute.size();
      compute_seconds += share * std::accumulate(block.compute.begin(), block.compute.end(), 0.0);
    }
    first_compute_seconds += share * blocks.front().compute.front();
  }
};

/// What rank 0 keeps of the steps of all ranks. On the other ranks it stays empty.
struct EpochTotals {
  StepTotals training;
  StepTotals evaluation;
  StepTime step_time;  ///< Of the training steps.
  Histogram step_seconds;
};

/// One rank's part in one epoch. Every rank has an object, and calls `run` once.
class Epoch {
 public:
  Epoch(RankContext& context, const Training& training, const Catalog& catalog, const RunState& state,
        uint64_t number)
      : context_(context),
        cluster_(context.cluster()),
        storage_(dataset_storage(context, training.dataset)),
        training_(training),
        catalog_(catalog),
        state_(state),
        number_(number),
        pass_(training.pass(kTrain, cluster_.size())),
        steps_(context, training, state, number),
        records_{.rank = cluster_.rank(), .epoch = number} {}

  EpochResult run(CacheClearer& caches) {
    Phase epoch = train(caches);
    EpochResult result;
    // A stop may come before the first step has ended.
    if (steps_.count() > 0) result = conclude(epoch);

    collectively(cluster_, [&] {
      const int signal = context_.stop_signal();
      if (signal != 0) throw stopped_by(signal);
    });
    return result;
  }

 private:
  /// Collective. Measures the steps, with the saves between them.
  Phase train(CacheClearer& caches) {
    const LoaderSetup setup = setup_of(pass_);
    run_hook(context_, {{"FEEDBENCH_EPOCH", std::to_string(number_)}});
    const ClearingMethod clearing = caches.clear_before(number_);
    records_.meminfo = memory_info();

    LazyLoader loader([&] { return training_.loader->start(setup); });
    Accelerator accelerator(cluster_, training_.train.computation_time, training_.reader.handover_time,
                            seed_for(kTrain), context_.log());
    return context_.measure_collective(kEpochPhase, storage_, [&](Measurement& measurement) {
      measurement.use.cache_clearing = clearing;
      steps_.run(loader, accelerator, measurement);
    });
  }

  /// Collective. Does all that follows the last step, and posts the epoch.
  EpochResult conclude(Phase& epoch) {
    // No read overlaps a save after the last step, so that save lies outside the phase, which times reading.
    const double steps_ended_at = state_.time.at(Clock::now());
    steps_.save_after_last_step();
    epoch.counters[kFinalSaveCounter] = state_.time.at(Clock::now()) - steps_ended_at;

    std::optional<Phase> evaluation;
    if (is_whole() && !steps_.was_stopped() && training_.evaluates_after(number_)) evaluation = evaluate();
    const bool is_last =
        cluster_.any(number_ == training_.train.epochs || !is_whole() || context_.is_time_up());
    if (is_last && !steps_.was_stopped()) epoch.counters[kFinalDrainCounter] = wait_for_last_save();

    const EpochTotals totals = gather_steps();
    post_phases(epoch, evaluation, totals);
    return {.is_last = is_last,
            .is_partial = !is_whole(),
            .steps = steps_.count(),
            .au = totals.training.figures.au,
            .data_wait_seconds = totals.step_time.data_wait,
            .seconds = epoch.seconds,
            .typical_call_seconds = typical_call_seconds_of({&epoch})};
  }

  [[nodiscard]] bool is_whole() const { return steps_.count() == pass_.steps; }

  /// Collective. Returns the seconds by which the last save has outlasted the steps.
  double wait_for_last_save() {
    if (state_.saves == nullptr) return 0;
    JobTime& time = state_.time;
    const double steps_ended_at = time.at(Clock::now());
    time.resume(Clock::now());
    state_.saves->drain();
    time.pause(Clock::now());
    return std::max(0.0, time.work_end() - steps_ended_at);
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

  /// Collective. Reads the evaluation files in one block, each rank at its own pace.
  Phase evaluate() {
    const Pass pass = training_.pass(kValid, cluster_.size());
    const LoaderSetup setup = setup_of(pass);
    Phase phase = context_.measure(kEvaluationPhase, storage_, [&](Measurement& measurement) {
      state_.time.resume(measurement.start);
      const auto loader = training_.loader->start(setup);
      Accelerator accelerator(cluster_, training_.train.evaluation_time, training_.reader.handover_time,
                              seed_for(kValid), context_.log());
      Block block = accelerator.run_alone(*loader, pass.steps, measurement.start);
      block.name = kEvaluationBlockName;
      records_.evaluation = std::move(block);
      loader->finish();
    });
    state_.time.note_step_end(Clock::now());
    state_.time.pause(Clock::now());
    steps_.parts.push_back({.name = kEvaluationBlockName, .start = phase.start, .seconds = phase.seconds});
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
    records_.blocks = std::move(steps_.blocks);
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
    totals.step_seconds = timer.step_seconds();
    return totals;
  }

  /// Collective. Checks the ledger of each phase. Rank 0 then adds the figures of the steps, and posts them.
  void post_phases(Phase& epoch, std::optional<Phase>& evaluation, const EpochTotals& totals) {
    epoch.subject = std::to_string(number_);
    context_.check_ledger(epoch,
                          [&] { return ledger_of(epoch, pass_, steps_.count(), totals.training.steps); });
    if (evaluation) {
      evaluation->subject = epoch.subject;
      const Pass pass = training_.pass(kValid, cluster_.size());
      context_.check_ledger(
          *evaluation, [&] { return ledger_of(*evaluation, pass, pass.steps, totals.evaluation.steps); });
    }

    on_rank_zero(cluster_, [&] {
      const ReaderSettings& reader = training_.reader;
      epoch.parts = std::move(steps_.parts);
      if (!is_whole()) epoch.counters[kPartialStepsCounter] = static_cast<double>(steps_.count());
      const double left_out = number_ == 1 ? totals.training.first_compute_seconds : 0;
      set_goodput_times(epoch, totals.training.compute_seconds + totals.evaluation.compute_seconds - left_out,
                        state_.time.seconds_after_first_step());
      set_step_time(epoch, totals.step_time);
      if (totals.step_seconds.count() > 0) epoch.latencies[kStepLatency] = totals.step_seconds;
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
    const std::string partial =
        is_whole() ? "" : fmt::format(", partial with {} of {} steps", steps_.count(), pass_.steps);
    return fmt::format("{}{}: {}{:.1f} samples/s, {}/s read, {}", training_.epoch_title(number_), partial, au,
                       figures.samples_per_second, format_bytes(bytes_per_second),
                       format_duration(seconds_with_saves(epoch)));
  }

  /// The samples and bytes that `agreed_steps` of the pass asked for, against those that they got. `steps` is
  /// the sum of the steps that all ranks have recorded.
  [[nodiscard]] std::vector<LedgerEntry> ledger_of(const Phase& phase, const Pass& pass,
                                                   uint64_t agreed_steps, uint64_t steps) const {
    const auto samples = static_cast<double>(agreed_steps * pass.batch_size * pass.ranks);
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

  RankContext& context_;
  Cluster& cluster_;
  MeteredStorage& storage_;
  const Training& training_;
  const Catalog& catalog_;
  const RunState& state_;
  uint64_t number_;  ///< Of this epoch, from 1.
  Pass pass_;        ///< Over the training files.
  TrainingSteps steps_;
  StepRecords records_;  ///< This rank's, until `gather_steps` takes them.
};

}  // namespace

EpochResult run_epoch(RankContext& context, const Training& training, const Catalog& catalog,
                      CacheClearer& caches, const RunState& state, uint64_t number) {
  return Epoch(context, training, catalog, state, number).run(caches);
}

}  // namespace feedbench
