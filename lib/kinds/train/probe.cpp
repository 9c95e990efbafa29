#include "probe.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "bench/cache_settings.hpp"
#include "bench/checks.hpp"
#include "bench/datasets.hpp"
#include "cluster/values.hpp"
#include "kinds/train.hpp"
#include "shards.hpp"
#include "storage/forwarding.hpp"

namespace feedbench {
namespace {

/// Stops a loader at a set time, by failing its opens and reads with `kStopped` from then on. Stopping
/// between batches would not do, since one batch can take far longer than a probe.
class StorageUntil final : public ForwardingStorage {
 public:
  StorageUntil(Storage& inner, Instant end) : ForwardingStorage(&inner), end_(end) {}

  std::unique_ptr<Input> open(const std::string& path, Access access) override {
    throw_if_past(end_);
    return std::make_unique<InputUntil>(ForwardingStorage::open(path, access), end_);
  }

 private:
  class InputUntil final : public ForwardingInput {
   public:
    InputUntil(std::unique_ptr<Input> inner, Instant end) : ForwardingInput(std::move(inner)), end_(end) {}
    Piece next() override {
      throw_if_past(end_);
      return ForwardingInput::next();
    }

   private:
    Instant end_;
  };

  static void throw_if_past(Instant end) {
    if (Clock::now() >= end) throw failure(ErrorCode::kStopped, "the probe is over");
  }

  Instant end_;
};

/// What rank 0 decides for both probes.
struct ProbePlan {
  double seconds = 0;    ///< The length of each probe; 0 when there is none.
  uint64_t samples = 0;  ///< More than a rank should get through in that time. Their files are evicted first.
  void serialize(auto& archive) { archive(seconds, samples); }
};

/// Whether the run missed its target while it waited for files, so that the storage is worth probing.
bool needs_probes(const Training& training, const std::vector<EpochResult>& epochs) {
  constexpr double kNegligibleWaitShare = 0.01;  // Of an epoch's time.
  double mean_au = 0;
  bool waited = false;
  for (const EpochResult& epoch : epochs) {
    mean_au += epoch.au / static_cast<double>(epochs.size());
    if (epoch.data_wait_seconds > kNegligibleWaitShare * epoch.seconds) waited = true;
  }
  const bool met_target = mean_au >= training.train.au_target_percent();
  return training.dataset.has_files() && waited && !met_target;
}

/// A probe takes the usual time, or less after an epoch that was shorter. On slow storage it takes longer, so
/// that each thread finishes enough calls to give a rate.
double probe_length_seconds(const EpochResult& last_epoch) {
  constexpr double kUsualSeconds = 2;
  constexpr double kShortestSeconds = 0.5;
  constexpr double kLongestSeconds = 10;
  constexpr double kCallsPerThread = 16;
  const double usual = std::min(last_epoch.seconds, kUsualSeconds);
  const double for_enough_calls = kCallsPerThread * last_epoch.typical_call_seconds;
  return std::clamp(std::max(usual, for_enough_calls), kShortestSeconds, kLongestSeconds);
}

/// The last epoch alone would not do, since a duration may have ended it while its readers were starting.
double highest_steps_per_second(const std::vector<EpochResult>& epochs) {
  double highest = 0;
  for (const EpochResult& epoch : epochs)
    highest = std::max(highest, static_cast<double>(epoch.steps) / epoch.seconds);
  return highest;
}

ProbePlan plan_probes(const Training& training, uint64_t ranks, const std::vector<EpochResult>& epochs) {
  if (!needs_probes(training, epochs)) return {};
  // Twice the threads may double the epoch's rate. The rest of this factor is a margin.
  constexpr double kMostSpeedUp = 3;
  const double seconds = probe_length_seconds(epochs.back());
  const double samples_per_second =
      highest_steps_per_second(epochs) * static_cast<double>(training.pass(kTrain, ranks).batch_size);
  return {.seconds = seconds, .samples = static_cast<uint64_t>(kMostSpeedUp * samples_per_second * seconds)};
}

/// The indices of the files that a loader may touch while it delivers the first `samples` of a shard. They
/// cover both ways in which a loader can read, with what each reads ahead.
std::vector<uint64_t> first_files(const Training& training, const Shard& shard, uint64_t samples) {
  const Pass& pass = shard.pass();
  const uint64_t in_flight = training.loader->most_in_flight(pass);
  std::set<uint64_t> files;

  // A loader that reads sample by sample has a batch under way in each thread.
  const uint64_t samples_ahead = (training.reader.read_threads * pass.batch_size) + in_flight;
  const uint64_t positions = std::min(pass.samples_per_rank, samples + samples_ahead);
  const bool reads_by_sample = !training.loader->streams_files();
  for (uint64_t position = 0; reads_by_sample && position < positions; ++position)
    files.insert(shard.sample(position).file);

  // A loader that streams whole files may have opened a few for each request that it keeps in flight.
  constexpr uint64_t kFilesAheadPerRequest = 3;
  const uint64_t files_ahead = kFilesAheadPerRequest * in_flight;
  const uint64_t extents =
      std::min(shard.extents(), divide_up(samples, pass.samples_per_file()) + files_ahead);
  for (uint64_t index = 0; index < extents; ++index) files.insert(shard.extent(index).file);
  return {files.begin(), files.end()};
}

/// Takes up to `steps` batches with no compute time between them, until `StorageUntil` stops the loader.
/// Returns the number of batches that it got.
uint64_t read_until_stopped(Loader& loader, uint64_t steps) {
  uint64_t step = 0;
  try {
    for (; step < steps; ++step) loader.next();
  } catch (const Error& error) {
    if (error.code != ErrorCode::kStopped) throw;
  }
  return step;
}

/// How far into its shard a loader can have read, in files, once it has delivered `batches` batches.
uint64_t files_reached(const Training& training, const Pass& pass, uint64_t batches) {
  const uint64_t batches_ahead = (2 * training.reader.read_threads) + training.reader.prefetch_size;
  const uint64_t samples = (batches + batches_ahead) * pass.batch_size;
  const uint64_t files = divide_up(samples, pass.samples_per_file()) + training.loader->most_in_flight(pass);
  return std::min(files, divide_up(pass.samples_per_rank, pass.samples_per_file()));
}

/// The storage's own caches cannot be cleared, so a probe reads what has gone unread for longest: the files
/// after the last epoch's, or else that epoch's first.
Shard shard_after_last_epoch(const RankContext& context, const Training& training) {
  const Pass epoch = training.pass(kTrain, context.cluster().size());
  const Pass whole = epoch.with_steps();
  Shard shard(whole, context.cluster().rank(),
              training.shuffle(training.train.epochs, context.facts().run_seed));
  const bool epoch_read_everything = epoch.steps >= whole.steps;
  if (epoch_read_everything) return shard;
  const uint64_t files_read = divide_up(epoch.samples_per_rank, epoch.samples_per_file());
  return shard.moved_on(files_read);
}

/// For a trial of find-max: a pass that is long enough for both probes, and leaves the other files to the
/// trials that follow.
Pass pass_for_probes(const Training& with_more_threads, uint64_t ranks, const ProbePlan& plan) {
  const Pass whole = with_more_threads.pass(kTrain, ranks).with_steps();
  const uint64_t files = 2 * files_reached(with_more_threads, whole, plan.samples / whole.batch_size);
  return whole.with_steps(divide_up(files * whole.samples_per_file(), whole.batch_size));
}

/// The shard of the first probe.
Shard first_unread_shard(const RankContext& context, const Training& training,
                         const Training& with_more_threads, const ProbePlan& plan) {
  if (!context.options().files_passed) return shard_after_last_epoch(context, training);
  const uint64_t ranks = context.cluster().size();
  return shard_of_trial(context, training, pass_for_probes(with_more_threads, ranks, plan),
                        files_of_trial(training.pass(kTrain, ranks)));
}

/// Collective. Runs one probe on `shard` and posts its phase. Returns the shard that the next probe is to
/// read.
Shard run_probe(RankContext& context, const Training& training, const Catalog& catalog, const ProbePlan& plan,
                const Shard& shard) {
  Cluster& cluster = context.cluster();
  MeteredStorage& storage = dataset_storage(context, training.dataset);
  const Pass& pass = shard.pass();

  const Shard located = setup_for(context, training, catalog.train, shard).shard;
  collectively(cluster, [&] {
    const bool keeps_caches = context.job().values.get<CacheSettings>().keeps_caches;
    if (keeps_caches || !training.traits.mounted || training.storage.direct()) return;
    const uint64_t threads = 2 * training.loader->most_in_flight(pass);
    const std::vector<uint64_t> files = first_files(training, shard, plan.samples);
    evict_files(
        storage, files.size(), [&](uint64_t place) { return catalog.train.path(files[place]); }, threads);
  });
  uint64_t batches = 0;
  Phase probe = context.measure(kProbePhase, storage, [&](Measurement& measurement) {
    StorageUntil limited(storage, measurement.start + from_seconds(plan.seconds));
    const auto loader = training.loader->start({.storage = limited,
                                                .format = training.dataset.format(),
                                                .files = catalog.train,
                                                .shard = located,
                                                .reader = training.reader,
                                                .checksums = training.storage.checksums});
    batches = read_until_stopped(*loader, pass.steps);
  });
  probe.counters[kProbeSecondsCounter] = plan.seconds;
  probe.counters[kProbeFilesCounter] = static_cast<double>(files_of_trial(pass));
  context.post(probe);
  const uint64_t reached = files_reached(training, pass, batches);
  // Beyond the end of this shard lie the files that the next rank has only just read, so do not move there.
  const bool has_unread_files = reached * pass.samples_per_file() < pass.samples_per_rank;
  return has_unread_files ? shard.moved_on(reached) : shard;
}

}  // namespace

void probe_storage(RankContext& context, const Training& training, const Training& with_more_threads,
                   const Catalog& catalog, const std::vector<EpochResult>& epochs) {
  Cluster& cluster = context.cluster();
  const ProbePlan plan =
      decided_by_rank_zero(cluster, [&] { return plan_probes(training, cluster.size(), epochs); });
  if (plan.seconds == 0) return;
  context.say(fmt::format("Probing the storage, untimed: up to {} each with {} and {}",
                          format_duration(plan.seconds), training.reader.read_threads,
                          counted(with_more_threads.reader.read_threads, "read thread")));
  Needs needs = with_more_threads.needs(cluster.size());
  // The job's own check has already warned of ranks that are bound to too few CPUs.
  needs.cpus = 0;
  try {
    check_limits(context, needs);
    const Shard unread = run_probe(context, training, catalog, plan,
                                   first_unread_shard(context, training, with_more_threads, plan));
    run_probe(context, with_more_threads, catalog, plan, unread);
  } catch (const AgreedError& error) {
    context.say("the probes of the storage failed: " + error.cause, Note::Kind::kWarning);
  }
}

}  // namespace feedbench
