#include "search_jobs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/files.hpp"
#include "bench/duration.hpp"
#include "results/campaign_folder.hpp"
#include "search_figures.hpp"
#include "search_text.hpp"

namespace feedbench {
namespace {

/// How often a trial that is not steady is repeated at twice its length.
constexpr int kMostDoublings = 3;
/// The first flat-out trial has the files to read this many times as fast as a paced one.
constexpr double kFirstSpeedUp = 8;
/// The highest load that is tried without --max-accelerators.
constexpr uint64_t kMostLoad = 1'000'000;

bool is_any_host_cached(const Summary& summary) {
  return std::ranges::any_of(summary.hosts,
                             [](const HostSummary& host) { return host.served_from_cache == true; });
}

}  // namespace

SearchJobs::SearchJobs(const Registry& registry, JobRequest request, const SearchOptions& options,
                       const Launch& launch, const PrintLine& print_line)
    : registry_(registry),
      request_(std::move(request)),
      options_(options),
      launch_({.type = Campaign::Type::kSearch}, launch),
      print_line_(print_line) {
  // No job may gain from what an earlier one has cached, and a job that fails should say why.
  request_.options.clear_caches = CacheClearing::kBeforeEpoch;
  request_.options.explain = !options.budget || options.budget->explains;
  if (options.budget) seconds_besides_ = options.budget->seconds_besides;

  const auto guide = guide_for(request_);
  tuning_ = guide->tuning();
  survey_ = guide->survey();
  if (!survey_) learn_size(*guide);
  fewest_ranks_ = std::lcm<uint64_t, uint64_t>(options.hosts.size(), guide->rank_multiple());
  record_ = {.kind = request_.kind,
             .workload = request_.settings.name(),
             .hosts = options.hosts.size(),
             .simulated = registry.measured_backend(resolve_job(registry, request_)).traits.simulated,
             .labels = request_.options.labels,
             .start = zoned_timestamp(unix_time()),
             .goal = plan_goal(*guide),
             .tuned_noun = tuning_ ? tuning_->noun : ""};
  load_per_level_ = load_is_ranks() ? fewest_ranks_ : 1;
  set_top_level();
}

/// Plans the first trial, and returns its goal.
Goal SearchJobs::plan_goal(const SearchGuide& guide) const {
  const uint64_t hosts = options_.hosts.size();
  const Trial first_trial = survey_ ? *survey_ : guide.trial(fewest_ranks_, options_.probe_seconds, 0);
  JobRequest request = request_;
  for (const auto& assignment : first_trial.overrides) request.settings.apply(assignment);
  const Plan plan = plan_repeated(registry_, request, {.ranks = fewest_ranks_, .hosts = hosts}, "find-max");
  if (!plan.goal) {
    throw usage_error(fmt::format("a benchmark of the kind {} has no goal to search for", request_.kind),
                      "use `feedbench run`");
  }
  return *plan.goal;
}

/// Throws a usage error when the job's data is too small for any load.
void SearchJobs::learn_size(const SearchGuide& guide) {
  load_limit_ = guide.load_limit();
  files_ = guide.files();
  if (load_limit_ && load_limit_->load == 0) throw Error(load_limit_->too_low);
}

void SearchJobs::survey() {
  if (!survey_) return;
  print_line_("A short job first finds the size of the data");
  JobRequest request = request_;
  request.options.ranks = ranks_at(1);
  request.options.explain = false;
  for (const auto& assignment : survey_->overrides) request.settings.apply(assignment);
  found_settings_ = launch(request, std::nullopt).found_settings;
  learn_size(*guide_for(request_));
  set_top_level();
}

/// Sets the highest level to try, from --max-accelerators or the kind's load limit, whichever is lower.
void SearchJobs::set_top_level() {
  const uint64_t allowed_load = options_.most > 0 ? options_.most : kMostLoad;
  top_level_ = allowed_load / load_per_level_;
  top_level_reason_ = kLimitedByFlag;
  if (top_level_ == 0 && load_per_level_ > options_.hosts.size()) {
    throw usage_error(
        fmt::format("--max-accelerators is below the {} that fit the model and the hosts", load_per_level_),
        "raise it");
  }
  if (top_level_ == 0)
    throw usage_error("--max-accelerators is below the number of hosts", "raise it, or name fewer hosts");
  if (!load_limit_) return;

  const uint64_t limit_level = load_limit_->load / load_per_level_;
  if (limit_level == 0) throw Error(load_limit_->too_low);
  if (limit_level <= top_level_) {
    top_level_ = limit_level;
    top_level_reason_ = load_limit_->name;
  }
}

std::optional<Ceiling> SearchJobs::run_flat_out(uint64_t level) {
  const double seconds = flat_out_seconds();
  // The trial takes no more files from those that follow than it is likely to read. If it reads them in less
  // than its time, it has gained on the last, and one with more ranks will follow.
  const auto ranks = static_cast<double>(ranks_at(level));
  const double accelerators_to_feed =
      record_.ceiling ? 2 * record_.ceiling->accelerators : kFirstSpeedUp * ranks;
  const std::optional<Trial> trial =
      guide()->flat_out_trial(ranks_at(level), seconds * accelerators_to_feed / ranks);
  if (!trial) return std::nullopt;
  JobRequest request = request_at(level, *trial);
  request.settings.set(kDurationKey, fmt::format("{}", seconds));
  // The next flat-out trial shows what the probes of --explain would.
  request.options.explain = false;
  if (files_ > 0) request.options.files_passed = files_passed_;
  const bool reread = files_ > 0 && files_passed_ + trial->files > files_;
  const Summary summary = launch(request, std::nullopt);
  files_passed_ += trial->files;
  const std::optional<double> rate = value_of(summary.figures, kCeilingRateFigure);
  if (!rate) return std::nullopt;

  const Ceiling ceiling{.mib_per_second = *rate,
                        .accelerators = value_of(summary.figures, kCeilingAcceleratorsFigure).value_or(0),
                        .idle_read_seconds = value_of(summary.figures, kIdleLatencyFigure).value_or(0),
                        .ranks = request.options.ranks,
                        .is_reached = summary.verdict.more_in_flight_helps == false,
                        .is_cached = is_any_host_cached(summary)};
  record_.flat_out_trials.push_back(ceiling);
  print_line_(flat_out_line(ceiling, {.reread = reread, .cached = ceiling.is_cached}));
  return ceiling;
}

std::optional<double> SearchJobs::measure_capacity() {
  const auto tuned_guide = guide();
  const std::optional<Trial> trial = tuned_guide->capacity_trial(flat_out_seconds());
  if (!trial) return std::nullopt;
  JobRequest request = request_at(1, {});
  for (const auto& assignment : trial->overrides) request.settings.apply(assignment);
  const Summary summary = launch(request, std::nullopt);
  const double rate = value_of(summary.figures, tuned_guide->rate_figure(summary)).value_or(0);
  const double capacity = rate / static_cast<double>(request.options.ranks);
  print_line_(fmt::format("With no regard to the {}, a rank carries {:.0f} {}\n", record_.goal.label,
                          capacity, plural(record_.goal.load.noun)));
  return capacity;
}

FinishedRun SearchJobs::run_trial(uint64_t level) {
  const auto tuned_guide = guide();
  for (int doublings = 0;; ++doublings) {
    const Trial trial = tuned_guide->trial(ranks_at(level), options_.probe_seconds, doublings);
    FinishedRun run = run_job(level, trial, std::nullopt);
    // After a miss by half of the threshold or more, a longer trial would only take longer to fail.
    const bool is_within_reach = record_.goal.margin(run.entry.goal_value) > -record_.goal.threshold / 2;
    const bool can_be_longer = trial.can_be_longer && doublings < kMostDoublings;
    if (!run.entry.steady && can_be_longer && is_within_reach) continue;

    record_.trials.push_back(run.entry);
    print_line_(run.line);
    return run;
  }
}

FinishedRun SearchJobs::run_in_full(uint64_t level) {
  FinishedRun run = run_job(level, {}, join_path(options_.folder, confirming_run_name(load_at(level))));
  record_.confirmations.push_back(run.entry);
  print_line_(run.line);
  return run;
}

void SearchJobs::tell_of_lack_of_space(uint64_t level) const {
  print_line_(fmt::format("Probe with {}: needs more space, so the search goes on below that",
                          counted(load_at(level), record_.goal.load.noun)));
}

JobRequest SearchJobs::request_at(uint64_t level, const Trial& shortening) const {
  JobRequest request = tuned_request();
  request.options.ranks = ranks_at(level);
  for (const auto& assignment : shortening.overrides) request.settings.apply(assignment);
  if (!load_is_ranks()) request.settings.apply(fmt::format("{}={}", record_.goal.load.key, level));
  return request;
}

double SearchJobs::planned_seconds(const JobRequest& request) const {
  const Scale scale{.ranks = request.options.ranks, .hosts = options_.hosts.size()};
  return plan_repeated(registry_, request, scale, "find-max").seconds.value_or(0);
}

/// Launches a job of which the terminal shows only the progress, if it is likely to end in time.
Outcome SearchJobs::launch_within_budget(const JobRequest& request, WriterOptions results,
                                         const SearchBudget& budget) {
  const double seconds = planned_seconds(request);
  const Instant start = Clock::now();
  if (seconds + seconds_besides_ > to_seconds(budget.deadline - start))
    return {.status = kExitFailed,
            .error = failure(ErrorCode::kOutOfTime, "no time was left for the next run")};
  results.is_trial = true;
  results.prints_storage = false;
  results.deadline = budget.deadline;
  Outcome outcome = launch_(request, results);
  seconds_besides_ = std::max(to_seconds(Clock::now() - start) - seconds, 0.0);
  return outcome;
}

/// Launches one job and waits for it: a confirming run whose results go to `folder`, or without a folder a
/// trial, whose log goes to that of the search.
Summary SearchJobs::launch(const JobRequest& request, const std::optional<std::string>& folder) {
  WriterOptions results{.folder = folder,
                        .is_trial = !folder.has_value(),
                        .prints_storage = !has_launched_,
                        .result_is_message = true};
  if (!folder) results.log_copy = options_.log;
  has_launched_ = true;
  Outcome outcome =
      options_.budget ? launch_within_budget(request, results, *options_.budget) : launch_(request, results);
  if (outcome.status != 0) throw JobFailed{.status = outcome.status, .error = outcome.error};
  MemoryTotal memory;
  for (const HostSummary& host : outcome.summary.hosts) memory.add_host(host.boot_id, host.memory_gib);
  measured_memory_gib_ = memory.gib();
  return std::move(outcome.summary);
}

FinishedRun SearchJobs::run_job(uint64_t level, const Trial& shortening,
                                const std::optional<std::string>& folder) {
  JobRequest request = request_at(level, shortening);
  const bool moves_on = !folder && files_ > 0;
  if (moves_on) request.options.files_passed = files_passed_;
  const bool reread = moves_on && files_passed_ + shortening.files > files_;
  const Summary summary = launch(request, folder);
  files_passed_ += shortening.files + summary.files_probed;

  const auto job_guide = guide_for(request);
  const Answer from_kind = job_guide->describe_run(summary);
  const Figure* rate = find_figure(summary.figures, job_guide->rate_figure(summary));
  if (rate != nullptr) record_.rate_unit = rate->unit;
  const double goal_value = value_of(summary.figures, record_.goal.figure).value_or(0);
  const SearchRun entry{.load = load_at(level),
                        .ranks = request.options.ranks,
                        .tuned_value = tuned_value(),
                        .goal_value = goal_value,
                        .rate = rate == nullptr ? 0 : rate->value,
                        .passed = has_passed(record_.goal, summary, shortening),
                        .steady = summary.steady,
                        .reread = reread,
                        .cached = is_any_host_cached(summary),
                        .bottleneck = summary.verdict.bottleneck,
                        .folder = folder,
                        .details = from_kind.json};
  return {.entry = entry, .verdict = summary.verdict, .line = run_line(record_, entry, from_kind.text)};
}

// Memory that the user has stated counts before measured memory.
Answer SearchJobs::describe_end() const {
  const double stated_gib = request_.options.stated_memory_gib * static_cast<double>(options_.hosts.size());
  SearchEnd end{.request = request_,
                .hosts = options_.hosts,
                .client_memory_gib = stated_gib > 0 ? stated_gib : measured_memory_gib_};
  if (record_.maximum) end.load = record_.maximum->load;
  return guide()->describe_end(end);
}

std::string SearchJobs::describe_trials(uint64_t ranks) const {
  const Trial trial = survey_ ? *survey_ : guide()->trial(ranks, options_.probe_seconds, 0);
  if (!survey_ && trial.overrides.empty()) return "Probes:    each as long as a full run\n";
  const std::string least =
      fmt::format("Probes:    of {} or more each", format_duration(options_.probe_seconds));
  if (!survey_ && !trial.can_be_longer) return least + "\n";
  return fmt::format("{}, up to {} times that until they are steady\n", least,
                     1U << static_cast<unsigned>(kMostDoublings));
}

std::string SearchJobs::describe_plan() const {
  const JobRequest request = request_at(1, {});
  const Job job = resolve_and_complete(registry_, request);
  const Scale scale{.ranks = request.options.ranks, .hosts = options_.hosts.size()};
  const std::string& noun = record_.goal.load.noun;
  const double resolution = guide()->resolution();
  const std::string precision = resolution > 0 ? fmt::format("to within {:g}%", 100 * resolution)
                                               : fmt::format("in steps of {}", load_per_level_);
  std::string lines =
      fmt::format("Search:    for the most {} that meet {} {}, from {} to {}, {}\n", plural(noun),
                  record_.goal.show_threshold(), record_.goal.label, load_at(1),
                  survey_ ? "what the data allows" : std::to_string(load_at(top_level_)), precision);
  if (guide()->flat_out_trial(scale.ranks, options_.probe_seconds)) {
    lines += fmt::format(
        "Ceiling:   first, flat-out probes of up to {} on {}, {}, … {}s, until the rate stops rising\n",
        format_duration(flat_out_seconds()), load_at(1), load_at(kGrowthFactor), noun);
  }
  lines += describe_trials(scale.ranks);
  // A kind without a dataset starts each job with new files.
  if (!registry_.kind(job.kind).generated_by.empty())
    lines += fmt::format("Caches:    the clients' page caches are {}\n", describe_clearing(request));
  lines += fmt::format("Full run:  confirms the answer; on {} it would be this\n", counted(load_at(1), noun));
  return lines + registry_.kind(job.kind).make(job, registry_)->describe(scale);
}

/// The kind's guide for a job, or the default guide for a kind that has none.
std::unique_ptr<SearchGuide> SearchJobs::guide_for(JobRequest request) const {
  const auto make_guide = registry_.kind(request.kind).search_guide;
  if (make_guide == nullptr) return std::make_unique<SearchGuide>();
  for (const auto& assignment : found_settings_) request.settings.apply(assignment);
  return make_guide(resolve_job(registry_, request), registry_);
}

/// The user's job, with the tuning key at its current value.
JobRequest SearchJobs::tuned_request() const {
  JobRequest request = request_;
  if (options_.tune && tuning_) request.settings.apply(fmt::format("{}={}", tuning_->key, tuning_->value));
  return request;
}

}  // namespace feedbench
