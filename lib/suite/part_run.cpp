// One part's stages. Its data and its first flat-out run are needed, and may overrun its time. All else is
// left out where it would.

#include "part_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/ownership.hpp"
#include "bench/ceiling.hpp"
#include "carried_load.hpp"
#include "flat_out_limit.hpp"
#include "report/limits.hpp"
#include "report/result.hpp"
#include "results/campaign_folder.hpp"

namespace feedbench {
namespace {

/// Each step of the flat-out runs has this many times the boost, and must raise the rate by that factor.
constexpr uint64_t kBoostGrowth = 4;
constexpr double kLeastGainFromBoost = 1.05;
/// A part whose first figures are late starts again with this share of the data.
constexpr double kShareInNextAttempt = 0.25;
/// With less, a job that misses its goal does not probe for the cause, which takes up to 20 s.
constexpr double kSecondsThatAllowExplaining = 10;
/// More ranks than this take long to start, and could use up a host's memory.
constexpr uint64_t kMostRanksOfACpu = 16;
constexpr uint64_t kMostRanksOfAHost = 256;
/// A load that fails above this share of the capacity has met the clients' limit of the flat-out runs.
constexpr double kShareNearCapacity = 0.6;
/// Above this share, the throughput explains a failure for which the run itself shows no cause.
constexpr double kShareAtCapacity = 0.9;

struct FlatOutRun {
  FinishedJob job;
  Throughput throughput;
  uint64_t boost = 1;

  [[nodiscard]] uint64_t ranks() const { return job.summary.ranks; }
  [[nodiscard]] Verdict limit(size_t rate_index = 0) const {
    return limit_of_flat_out_run(job.summary, throughput.rates[rate_index]);
  }
  [[nodiscard]] double rate() const { return throughput.rates.front().mib_per_second; }
  [[nodiscard]] double rate_of_a_rank() const { return rate() / static_cast<double>(ranks()); }
};

/// Whether a job's failure says something of the storage. Any other, such as a host's refusal of more ranks,
/// leaves what has been measured as true as it was.
bool is_fatal(const JobEnded& ended) {
  constexpr std::array kFaults{ErrorCode::kIo, ErrorCode::kDamaged, ErrorCode::kStalled, ErrorCode::kNotFound,
                               ErrorCode::kDenied};
  return ended.is_stop() || std::ranges::count(kFaults, ended.error.code) > 0;
}

class PartRun {
 public:
  PartRun(SuiteJobs& jobs, const Part& part, const PartSetting& setting, PartRecord& record)
      : jobs_(jobs),
        part_(part),
        guide_(part.guide()),
        setting_(setting),
        record_(record),
        speeds_(setting.speeds),
        plan_(plan_part(guide_, part.is_generated(), setting.seconds, setting.room, speeds_)) {}

  void measure() {
    if (plan_.obstacle.empty() && part_.is_generated()) time_generation();
    if (!plan_.obstacle.empty()) {
      record_.status = PartRecord::Status::kSkipped;
      record_.reason = plan_.obstacle;
      return;
    }
    make_first_run();
    raise_boost();
    repeat_runs();
    record_throughput();
    if (const std::optional<Goal> goal = guide_.goal()) record_load(*goal);
    record_.status = PartRecord::Status::kComplete;
    record_.reason.clear();
  }

 private:
  [[nodiscard]] double cleaning_seconds() const {
    constexpr double kMargin = 1.5;
    constexpr double kLeastShare = 0.02;
    constexpr double kMostShare = 0.3;
    const double expected = speeds_.launch_seconds + (cleaning_seconds_for_a_byte_ * plan_.sized.bytes);
    return std::min((kMargin * expected) + (kLeastShare * setting_.seconds), kMostShare * setting_.seconds);
  }
  /// When what could be left out must have ended.
  [[nodiscard]] Instant usual_end() const {
    return start_ + from_seconds(setting_.seconds - cleaning_seconds());
  }
  [[nodiscard]] Instant latest_end() const {
    return start_ + from_seconds(setting_.most_seconds - cleaning_seconds());
  }

  /// Small files, or one large one, may be written far more slowly than the checkpoints that gave the speed.
  /// So this writes and removes ever larger samples of the part's own data, and plans again by their time.
  void time_generation() {
    constexpr double kMostFirstFiles = 256;
    constexpr double kMostGrowth = 8;
    const double enough_seconds = std::clamp(0.03 * setting_.seconds, 1.5, 10.0);
    const double file_bytes = plan_.sized.bytes / static_cast<double>(plan_.sized.files);
    double bytes = std::min(speeds_.write * enough_seconds / 4, kMostFirstFiles * file_bytes);
    while (true) {
      const SizedWorkload sample = guide_.with_size(bytes);
      // A sample would then cost more than a wrong size.
      if (sample.bytes > plan_.sized.bytes / 4) return;
      const FinishedJob job = jobs_.generate(part_, sample, latest_end());
      const double rate = job.summary.storage[Operation::kWrite].mib_per_second * kMiB;
      const double writing = rate > 0 ? sample.bytes / rate : job.seconds;
      // More than that is a stall, or time that does not grow with the data.
      const double cleaning = std::min(jobs_.clean().seconds, writing);
      cleaning_seconds_for_a_byte_ = cleaning / sample.bytes;
      const bool has_many_files = static_cast<double>(sample.files) >= kMostFirstFiles / 2;
      speeds_.write = sample.bytes / (writing + (has_many_files ? cleaning : 0));
      plan_ = plan_part(guide_, /*is_generated=*/true, setting_.seconds, setting_.room, speeds_);
      bytes = std::min(speeds_.write * enough_seconds, kMostGrowth * sample.bytes);
      if (bytes < 2 * sample.bytes) return;
    }
  }

  /// Storage may take a short burst much faster than it sustains writes, so the size may prove too large.
  void make_first_run() {
    while (true) {
      const SizedWorkload smaller = guide_.with_size(kShareInNextAttempt * plan_.sized.bytes);
      const bool is_last_attempt = smaller.bytes > plan_.sized.bytes / 2;
      const Instant now = Clock::now();
      const Instant deadline = is_last_attempt ? latest_end() : now + ((latest_end() - now) * 3 / 5);
      try {
        if (part_.is_generated()) generate(deadline);
        // Less data would not shorten such a run.
        const bool only_reads_for_a_time = part_.is_generated() && guide_.flat_out_work().is_timed;
        runs_ = {run_flat_out(/*boost=*/1, only_reads_for_a_time ? latest_end() : deadline)};
        return;
      } catch (const JobEnded& ended) {
        if (!ended.is_out_of_time() || Clock::now() >= latest_end()) throw;
      }
      jobs_.tell(fmt::format("  {} would take too long, so it starts again with {}",
                             format_bytes(plan_.sized.bytes), format_bytes(smaller.bytes)));
      jobs_.clean();
      plan_.sized = smaller;
      plan_.size_limit = SizeLimit::kTime;
    }
  }

  void generate(Instant deadline) {
    const FinishedJob job = jobs_.generate(part_, plan_.sized, deadline);
    jobs_.tell(
        fmt::format("  Generated {} in {}", format_bytes(plan_.sized.bytes), format_duration(job.seconds)));
  }

  [[nodiscard]] bool load_is_ranks() const {
    const std::optional<Goal> goal = guide_.goal();
    return goal && goal->load.key.empty();
  }

  /// Whether the run's own ranks got too little to meet the goal.
  [[nodiscard]] bool is_starved(const FlatOutRun& run) const {
    return load_is_ranks() && run.throughput.load.value_or(0) < static_cast<double>(run.ranks());
  }

  [[nodiscard]] std::string name_run(uint64_t boost) const {
    const std::string ranks = "Flat out on " + counted(guide_.ranks(boost), "rank");
    return boost > 1 && !load_is_ranks() ? fmt::format("{}, with {} times as much in flight", ranks, boost)
                                         : ranks;
  }

  FlatOutRun run_flat_out(uint64_t boost, Instant deadline) {
    JobRequest request = part_.flat_out(plan_.sized, plan_.run_seconds, boost);
    // Training's probes take long, and show no more than a run on more ranks does. Repeats need no verdict.
    request.options.explain = !load_is_ranks() && (runs_.empty() || boost != runs_.front().boost);
    ++runs_begun_;
    const std::string folder =
        join_path(setting_.results_folder, series_run_name(/*warm_up=*/false, runs_begun_));
    FlatOutRun run{.job = jobs_.run(request, deadline, folder), .boost = boost};
    run.throughput = guide_.throughput(run.job.summary);

    Strings rates;
    for (const Rate& rate : run.throughput.rates) {
      if (rate.mib_per_second <= 0)
        throw JobEnded{failure("a flat-out run was too short to finish any " + rate.label, "raise --budget")};
      rates.push_back(fmt::format("{} at {}/s", rate.label, format_bytes(rate.mib_per_second * kMiB)));
    }
    jobs_.tell(fmt::format("  {}: {}", name_run(boost), join(rates, ", ")));
    return run;
  }

  /// For a job that the part can do without. Throws it if it is fatal.
  void go_on_after(const JobEnded& ended, std::string_view what) {
    if (is_fatal(ended)) throw JobEnded(ended);
    record_.warnings.push_back(
        fmt::format("{} failed, so the storage may give more: {}", what, ended.first_line()));
  }

  [[nodiscard]] uint64_t most_ranks_of_a_host() const {
    return std::min(kMostRanksOfACpu * setting_.clients.cpus, kMostRanksOfAHost);
  }

  /// A run that the part can do without. Nothing if it is not likely to end by the deadline, or has not.
  std::optional<FlatOutRun> run_if_time_allows(uint64_t boost, Instant deadline) {
    if (Clock::now() + from_seconds(runs_.back().job.wall_seconds) > deadline) return std::nullopt;
    try {
      return run_flat_out(boost, deadline);
    } catch (const JobEnded& ended) {
      if (ended.is_out_of_time()) {
        jobs_.tell(fmt::format("  {}: no time to finish", name_run(boost)));
      } else {
        go_on_after(ended, "a further flat-out run");
      }
      return std::nullopt;
    }
  }

  /// Afterwards `runs_` has the run with the lowest boost that got all there was.
  void raise_boost() {
    limit_ = runs_.front().limit();
    if (!plan_.sized.most_boost) return;
    record_.rate_by_boost[1] = runs_.front().rate();
    capacity_.first_load = runs_.front().throughput.load.value_or(0);
    if (is_starved(runs_.front())) capacity_.starved_ranks = runs_.front().ranks();
    while (true) {
      const FlatOutRun& best = runs_.front();
      const uint64_t boost =
          std::min({kBoostGrowth * best.boost, *plan_.sized.most_boost, most_ranks_of_a_host()});
      const Instant before_repeats = usual_end() - from_seconds(best.job.wall_seconds);
      const std::optional<FlatOutRun> run =
          boost < 2 * best.boost ? std::nullopt : run_if_time_allows(boost, before_repeats);
      if (!run) {
        record_.is_unfilled = limit_.more_in_flight_helps != false;
        capacity_.may_be_higher = record_.is_unfilled && !capacity_.starved_ranks;
        return;
      }

      limit_ = run->limit();
      record_.rate_by_boost[boost] = run->rate();
      if (is_starved(*run) && !capacity_.starved_ranks) capacity_.starved_ranks = run->ranks();
      if (run->rate() < kLeastGainFromBoost * best.rate()) {
        // More readers would have hidden the latency of a read.
        const bool has_other_cause = has({"open_latency", "outage"}, limit_.cause);
        if (limit_.bottleneck == "storage" && load_is_ranks() && !has_other_cause) limit_.cause = "bandwidth";
        return;
      }
      // Where each rank gets too little and half of what it got before, the storage is full, and more ranks
      // would take very long.
      const bool is_full = is_starved(*run) && run->rate_of_a_rank() < best.rate_of_a_rank() / 2;
      runs_ = {*run};
      if (is_full) return;
    }
  }

  void repeat_runs() {
    while (runs_.size() < kFlatOutRuns) {
      // Without a second run there is no spread, and no comparison could judge the part.
      const Instant deadline = runs_.size() == 1 ? latest_end() : usual_end();
      std::optional<FlatOutRun> run = run_if_time_allows(runs_.front().boost, deadline);
      if (!run) return;
      runs_.push_back(std::move(*run));
    }
  }

  /// The clients count as its limit if they were that of any run.
  [[nodiscard]] RateSeries series_of(size_t rate_index) const {
    const Rate& rate = runs_.front().throughput.rates[rate_index];
    RateSeries series{.key = rate.key, .label = rate.label};
    Verdict limit = rate_index == 0 ? limit_ : runs_.front().limit(rate_index);
    for (const FlatOutRun& run : runs_) {
      series.values.push_back(run.throughput.rates[rate_index].mib_per_second);
      const Verdict of_run = run.limit(rate_index);
      const bool is_of_clients = owner_of_limit(of_run.bottleneck) == LimitOwner::kClients;
      if (is_of_clients && of_run.more_in_flight_helps != true) limit = of_run;
    }
    series.bottleneck = limit.bottleneck;
    series.cause = limit.cause;
    return series;
  }

  void record_throughput() {
    const auto count = static_cast<double>(runs_.size());
    for (size_t index = 0; index < runs_.front().throughput.rates.size(); ++index)
      record_.rates.push_back(series_of(index));
    for (const FlatOutRun& run : runs_) {
      capacity_.load += run.throughput.load.value_or(0) / count;
      record_.run_seconds += (guide_.flat_out_work().is_timed ? plan_.run_seconds : run.job.seconds) / count;
      for (const HostSummary& host : run.job.summary.hosts) {
        if (host.served_from_cache == true) record_.is_served_by_clients = true;
      }
    }
    record_.ranks = runs_.front().ranks();
    record_.transfer = guide_.transfer();
    record_.bottleneck = record_.rates.front().bottleneck;
    record_.cause = record_.rates.front().cause;
    record_.working_set_bytes = std::round(plan_.sized.bytes);
    record_.size_limit = plan_.size_limit;
    record_.shortcut = plan_.sized.shortcut;
    record_warnings();
  }

  /// One of each sort, but none on what the suite has settled or says in its own words.
  void record_warnings() {
    const Strings said_otherwise{kUnfilledStorageWarning, "an epoch took only", "a p99 takes",
                                 "client cache"};
    Strings sorts;
    for (const FlatOutRun& run : runs_) {
      for (const std::string& warning : run.job.summary.warnings) {
        const std::string sort = sort_of_warning(warning);
        const auto is_in_warning = [&](const std::string& words) { return contains(warning, words); };
        if (has(sorts, sort) || std::ranges::any_of(said_otherwise, is_in_warning)) continue;
        sorts.push_back(sort);
        record_.warnings.push_back(warning);
      }
    }
  }

  void record_load(const Goal& goal) {
    const std::optional<Search> search = search_for_maximum();
    const CarriedLoad load = carried_load(goal, setting_.clients.hosts, capacity_, search);
    record_.load = load;
    if (search && search->verdict) record_limit_of_maximum(*search->verdict, load.failed.value_or(0));
    if (!capacity_.starves_a_lone_rank(setting_.clients.hosts)) return;
    if (record_.bottleneck == "storage" && record_.cause != "open_latency") record_.cause = "read_latency";
    record_.warnings.emplace_back(
        "one accelerator's readers got too little, although the storage gave more to several; raise "
        "reader.read_threads");
  }

  /// A load that has failed says more of the maximum than a flat-out run does, unless it has met the same
  /// limit.
  void record_limit_of_maximum(const Verdict& verdict, uint64_t failed_load) {
    const double share_of_capacity = static_cast<double>(failed_load) / capacity_.load;
    const bool adds_nothing =
        verdict.bottleneck == record_.bottleneck && (verdict.cause.empty() || verdict.cause == "unsettled");
    const bool is_explained = verdict.bottleneck == "unclear" && share_of_capacity > kShareAtCapacity;
    const bool is_of_same_clients =
        record_.rates.front().is_set_by_clients() && share_of_capacity > kShareNearCapacity;
    if (adds_nothing || is_explained || is_of_same_clients) return;
    record_.bottleneck = verdict.bottleneck;
    record_.cause = verdict.cause;
  }

  /// Nothing where not even the lowest load could pass, or the data or the space allow no search.
  std::optional<Search> search_for_maximum() {
    const auto hosts = static_cast<double>(setting_.clients.hosts);
    const std::optional<uint64_t> most = load_is_ranks()
                                             ? most_ranks_of_a_host() * setting_.clients.hosts
                                             : guide_.highest_load_within(setting_.room.usable_bytes());
    if (capacity_.load < hosts || capacity_.starved_ranks == setting_.clients.hosts || most == 0)
      return std::nullopt;

    const SearchBudget budget{
        .deadline = usual_end(),
        .seconds_besides = speeds_.launch_seconds + (plan_.sized.bytes_before_trial / speeds_.write),
        .capacity = load_is_ranks() ? capacity_.load : capacity_.load / hosts,
        .explains = plan_.probe_seconds >= kSecondsThatAllowExplaining};
    Search search;
    try {
      search =
          jobs_.search(part_.paced(plan_.sized, plan_.full_seconds), {.most = most.value_or(0),
                                                                      .probe_seconds = plan_.probe_seconds,
                                                                      .folder = setting_.results_folder,
                                                                      .budget = budget});
    } catch (const Error& error) {
      if (error.code != ErrorCode::kUsage) throw;
      jobs_.tell("  No search: " + error.cause);
      return std::nullopt;
    }
    if (!search.record.trials.empty())
      publish_file(join_path(setting_.results_folder, kSearchFile), search_json(search.record));
    if (search.error && search.error->code != ErrorCode::kOutOfTime)
      go_on_after({*search.error}, "a run of the search");
    return search;
  }

  SuiteJobs& jobs_;
  const Part& part_;
  const SuiteGuide& guide_;
  const PartSetting& setting_;
  PartRecord& record_;
  Instant start_ = Clock::now();
  Speeds speeds_;
  PartPlan plan_;
  double cleaning_seconds_for_a_byte_ = 0;
  uint64_t runs_begun_ = 0;
  std::vector<FlatOutRun> runs_;  ///< Those that count, which all have the same boost.
  Verdict limit_;                 ///< Of the flat-out run with the highest boost.
  Capacity capacity_;
};

}  // namespace

void measure_part(SuiteJobs& jobs, const Part& part, const PartSetting& setting, PartRecord& record) {
  PartRun(jobs, part, setting, record).measure();
}

}  // namespace feedbench
