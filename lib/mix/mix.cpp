#include "mix/mix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "base/random.hpp"
#include "bench/datasets.hpp"
#include "bench/duration.hpp"
#include "bench/registry.hpp"
#include "bench/simulated_link.hpp"
#include "os/command_watch.hpp"
#include "record.hpp"
#include "results/campaign_folder.hpp"
#include "results/console.hpp"
#include "traffic.hpp"

namespace feedbench {
namespace {

/// A job that goes on for this much longer than all ran together draws a warning.
constexpr double kLongTailFactor = 1.2;

/// One run of one job.
struct MixLaunch {
  MixLaunch(const Registry& registry, size_t index, PlacedJob placed_job, const Settings& settings,
            const WriterOptions& results)
      : job_index(index), placed(std::move(placed_job)), writer(registry, placed.job, settings, results) {}

  size_t job_index;
  PlacedJob placed;
  ResultWriter writer;
};

/// The runs of one stage, in the order of their jobs.
using MixStage = std::deque<MixLaunch>;

/// Puts the job's name before the cause of its error.
Error error_of_job(const std::string& job_name, Error error) {
  error.cause = fmt::format("{}: {}", job_name, error.cause);
  return error;
}

class Mix {
 public:
  Mix(const Registry& registry, const MixRequest& request)
      : registry_(registry),
        request_(request),
        log_(terminal_logger(request.jobs.front().options.verbosity)) {}

  Printed run() {
    plan_jobs();
    rehearse();

    folder_ = request_.folder();
    const CampaignFolder held(folder_, Campaign::Type::kMix);
    if (!held.moved_to().empty()) tell("note: the earlier mix in this folder is now in " + held.moved_to());
    // A signal between two runs ends the mix like one during a run, and the summaries are still written.
    const DeferredStop stop;
    try {
      for (size_t index = 0; index < request_.jobs.size(); ++index) {
        stop.throw_if_asked();
        run_alone(index);
      }
      stop.throw_if_asked();
      run_together();
    } catch (const Error& error) {
      record_.error = error;
    }
    release_results();
    return publish();
  }

  Printed plan(const std::function<std::string(const Job&, const Scale&)>& describe) {
    plan_jobs();
    Printed printed{.warnings = record_.warnings};
    for (size_t index = 0; index < request_.jobs.size(); ++index) {
      const auto [job, hosts] = place(index, request_for(index, request_.duration_seconds));
      const Scale scale{.ranks = job.options.ranks, .hosts = hosts.size()};
      printed.text +=
          fmt::format("Job {}:     {}\n", index + 1, record_.jobs[index].workload) + describe(job, scale);
      for (const std::string& warning : registry_.kind(job.kind).make(job, registry_)->plan(scale).warnings)
        printed.warnings.push_back(fmt::format("job {}: {}", index + 1, warning));
    }
    const double seconds = request_.duration_seconds;
    const auto runs = static_cast<double>(request_.jobs.size() + 1);
    printed.text +=
        seconds > 0 ? fmt::format("Mix:       each job alone and then all together, {} in all\n",
                                  format_duration(runs * seconds))
                    : "Mix:       each job alone, and then all together for as long as the longest took\n";
    printed.json = text_of({{"plan", split(printed.text, "\n")}, {"warnings", printed.warnings}});
    return printed;
  }

 private:
  void tell(const std::string& line) const { log_.write_verbatim(LogLevel::kInfo, printable(line)); }
  [[nodiscard]] std::string name_of_job(size_t index) const { return name_job(index, request_.jobs[index]); }
  [[nodiscard]] bool follows_duration(size_t index) const {
    return registry_.kind(request_.jobs[index].kind).follows_duration;
  }

  /// A job as all stages run it. With `seconds`, it goes on for that long if its kind can.
  [[nodiscard]] JobRequest request_for(size_t index, double seconds) const {
    JobRequest job = request_.jobs[index];
    job.options.waits_for_start = true;
    job.options.shared_link = link_address_;
    job.options.start_share = start_shares_[index];
    // Otherwise the run together would find in the clients' caches what the run alone has read.
    job.options.clear_caches = CacheClearing::kBeforeRun;
    if (seconds > 0 && follows_duration(index)) {
      job.settings.set(kDurationKey, fmt::format("{}", seconds));
      job.options.fills_duration = true;
    }
    return job;
  }

  [[nodiscard]] PlacedJob place(size_t index, const JobRequest& job) const {
    try {
      return request_.place(job);
    } catch (const Error& error) {
      throw error_of_job(name_of_job(index), error);
    }
  }

  /// Gives all jobs on simulated storage one link. Throws a usage error for a job that cannot be part of a
  /// mix.
  void plan_jobs() {
    std::map<std::string, std::vector<size_t>> jobs_by_dataset;
    for (size_t index = 0; index < request_.jobs.size(); ++index) {
      const JobRequest job = request_for(index, request_.duration_seconds);
      const PlacedJob placed = place(index, job);
      const Kind& kind = registry_.kind(job.kind);
      const Plan plan =
          kind.make(placed.job, registry_)->plan({.ranks = job.options.ranks, .hosts = placed.hosts.size()});
      if (!plan.fix_to_repeat.empty())
        throw usage_error(name_of_job(index) + " could not run twice", plan.fix_to_repeat);
      record_.jobs.push_back({.workload = job.settings.name(),
                              .kind = job.kind,
                              .ranks = job.options.ranks,
                              .rank_noun = kind.rank_noun});

      const Location& measured = placed.job.folders.front();
      const bool is_simulated = registry_.measured_backend(placed.job).traits.simulated;
      if (measured.key == kDataFolderKey && !is_simulated && !placed.job.synthetic)
        jobs_by_dataset[measured.path].push_back(index);
      if (!is_simulated) continue;
      if (!are_all_local(placed.hosts))
        throw usage_error("jobs can share simulated storage only on this machine",
                          "leave out the hosts, or use real storage");
      if (!link_address_) link_address_ = link_.create();
    }
    for (const auto& [folder, jobs] : jobs_by_dataset) {
      if (jobs.size() > 1) stagger(jobs);
    }
  }

  /// Jobs on one dataset would read the same files at the same time, and so share every read through the page
  /// cache. Each job's ranks start evenly spaced, and this puts them halfway between those of the others.
  void stagger(const std::vector<size_t>& jobs) {
    constexpr uint64_t kFinestSpacing = 1'000'000'000'000;
    uint64_t spacing = 1;
    for (const size_t index : jobs)
      spacing = std::min(std::lcm(spacing, request_.jobs[index].options.ranks), kFinestSpacing);
    Strings numbers;
    for (size_t place = 0; place < jobs.size(); ++place) {
      start_shares_[jobs[place]] = static_cast<double>(place) / static_cast<double>(jobs.size() * spacing);
      numbers.push_back(std::to_string(jobs[place] + 1));
    }
    record_.warnings.push_back(
        fmt::format("jobs {} read one dataset, so a cache may give one of them what another has read; to "
                    "rule that out, give each its own",
                    listed(numbers, "and")));
  }

  /// Launches the runs of `stage` from `first` on, and waits for them. Throws the error that has ended them.
  void launch(MixStage& stage, size_t first) const {
    std::vector<JobLaunch> jobs;
    for (size_t i = first; i < stage.size(); ++i)
      jobs.push_back({.job = stage[i].placed.job, .hosts = stage[i].placed.hosts, .writer = stage[i].writer});
    const std::optional<size_t> first_failed = launch_together(registry_, jobs, request_.launcher);

    for (size_t i = first + first_failed.value_or(0); i < stage.size(); ++i) {
      const std::optional<Error>& error = stage[i].writer.run().error;
      if (!error) continue;
      const bool is_of_whole_mix = status_of(error->status) == Status::kInterrupted && !first_failed;
      throw is_of_whole_mix ? *error : error_of_job(name_of_job(stage[i].job_index), *error);
    }
  }

  void rehearse() const {
    tell(fmt::format("Checking {}", counted(request_.jobs.size(), "job")));
    MixStage stage;
    for (size_t index = 0; index < request_.jobs.size(); ++index) {
      JobRequest job = request_for(index, request_.duration_seconds);
      job.options.ends_after_checks = true;
      const WriterOptions results{.is_trial = true, .prints_storage = true, .holds_result = true};
      stage.emplace_back(registry_, index, place(index, job), job.settings, results);
    }
    launch(stage, 0);
  }

  void add_run(MixStage& stage, size_t index, double seconds) {
    const JobRequest job = request_for(index, seconds);
    const WriterOptions results{
        .folder = join_path(folder_, mix_run_name(&stage == &together_, index + 1)),
        .is_trial = true,
        .campaign = Campaign{.type = Campaign::Type::kMix, .id = fmt::format("{:016x}", fresh_seed())},
        .holds_result = true,
        .progress_prefix = fmt::format("  job {}: ", index + 1)};
    stage.emplace_back(registry_, index, place(index, job), job.settings, results);
  }

  void run_alone(size_t index) {
    tell(fmt::format("Running {} alone", name_of_job(index)));
    add_run(alone_, index, request_.duration_seconds);
    launch(alone_, index);
  }

  /// Without a duration, the jobs run together for as long as the longest took alone.
  void run_together() {
    double seconds = request_.duration_seconds;
    if (seconds == 0) {
      for (const MixLaunch& run : alone_) seconds = std::max(seconds, seconds_of(run.writer.run()));
    }
    tell("Running all together, for " + format_duration(seconds));
    for (size_t index = 0; index < request_.jobs.size(); ++index) add_run(together_, index, seconds);
    launch(together_, 0);

    record_.shared_seconds = seconds;
    for (const MixLaunch& run : together_) {
      if (!follows_duration(run.job_index))
        record_.shared_seconds = std::min(record_.shared_seconds, seconds_of(run.writer.run()));
    }
  }

  /// Writes the summaries of all runs, none of which is complete if the mix is not.
  void release_results() {
    const std::string beside = fmt::format("this run shared the storage with {} of a mix",
                                           counted(request_.jobs.size() - 1, "other job"));
    for (MixLaunch& run : alone_) run.writer.release(record_.error, {});
    for (MixLaunch& run : together_) run.writer.release(record_.error, {beside});
    for (const MixStage* stage : {&alone_, &together_}) {
      // A summary may have failed to be written.
      for (const MixLaunch& run : *stage) {
        if (!record_.error) record_.error = run.writer.run().error;
      }
    }
    if (record_.error) return;

    for (size_t index = 0; index < record_.jobs.size(); ++index) {
      MixJobRecord& job = record_.jobs[index];
      const bool has_duration = request_.duration_seconds > 0 && follows_duration(index);
      const double alone_seconds =
          has_duration ? request_.duration_seconds : seconds_of(alone_[index].writer.run());
      job.alone = record_of(alone_[index], mix_run_name(/*together=*/false, index + 1), alone_seconds);
      job.together =
          record_of(together_[index], mix_run_name(/*together=*/true, index + 1), record_.shared_seconds);
      std::erase(job.together.summary.warnings, beside);
      add_warnings(index);
    }
  }

  /// `seconds` are those over which the run's rate is taken.
  static MixRun record_of(const MixLaunch& launch, std::string folder, double seconds) {
    const Run& run = launch.writer.run();
    return {.folder = std::move(folder),
            .summary = launch.writer.outcome().summary,
            .seconds = seconds_of(run),
            .mib_per_second = mean_rate_of(run, seconds),
            .mib_by_second = rates_by_second_of(run)};
  }

  void add_warnings(size_t index) {
    const MixJobRecord& job = record_.jobs[index];
    const Strings& alone = job.alone.summary.warnings;
    const Strings& together = job.together.summary.warnings;
    for (const std::string& text : alone)
      record_.warnings.push_back(
          fmt::format("job {}{}: {}", index + 1, has(together, text) ? "" : " alone", text));
    for (const std::string& text : together) {
      if (!has(alone, text)) record_.warnings.push_back(fmt::format("job {} together: {}", index + 1, text));
    }
    if (job.together.seconds > kLongTailFactor * record_.shared_seconds) {
      record_.warnings.push_back(
          fmt::format("job {} went on for {} after the {} in which all ran, and its own figures include that "
                      "time; a longer "
                      "--duration makes it count for less",
                      index + 1, format_duration(job.together.seconds - record_.shared_seconds),
                      format_duration(record_.shared_seconds)));
    }
  }

  [[nodiscard]] Printed publish() const {
    Printed printed{.json = mix_json(record_), .warnings = record_.warnings, .error = record_.error};
    const std::string stem = join_path(folder_, "mix");
    // Those of an earlier mix have been moved aside, so whatever has these names is somebody else's.
    const auto write = [&](const char* ending, const std::string& text) {
      keep_earlier(stem + ending);
      publish_file(stem + ending, text);
    };
    if (!record_.error) {
      write(".html", mix_page(record_));
      printed.text = mix_text(record_) + fmt::format("Wrote {}.json and .html\n", stem);
    }
    write(".json", printed.json);
    return printed;
  }

  const Registry& registry_;
  const MixRequest& request_;
  Logger log_;
  std::vector<double> start_shares_ = std::vector<double>(request_.jobs.size());  ///< By job.
  std::string folder_;
  LinkHolder link_;
  std::optional<SharedMemory::Address> link_address_;  ///< Nothing unless a job is on simulated storage.
  MixStage alone_;
  MixStage together_;
  MixRecord record_;
};

}  // namespace

std::string name_job(size_t index, const JobRequest& job) {
  return fmt::format("job {} ({})", index + 1, job.settings.name());
}

Printed plan_mix(const Registry& registry, const MixRequest& request,
                 const std::function<std::string(const Job&, const Scale&)>& describe) {
  return Mix(registry, request).plan(describe);
}

Printed run_mix(const Registry& registry, const MixRequest& request) { return Mix(registry, request).run(); }

}  // namespace feedbench
