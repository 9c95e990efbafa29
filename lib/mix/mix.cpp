#include "mix/mix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "base/random.hpp"
#include "bench/duration.hpp"
#include "bench/registry.hpp"
#include "bench/simulated_link.hpp"
#include "os/command_watch.hpp"
#include "record.hpp"
#include "results/after_run.hpp"
#include "results/campaign_folder.hpp"
#include "results/console.hpp"
#include "saves.hpp"
#include "sharing.hpp"
#include "traffic.hpp"

namespace feedbench {
namespace {

/// A job that goes on for this much longer than all ran together draws a warning.
constexpr double kLongTailFactor = 1.2;
/// So does one that moves this share of its bytes after the time is up.
constexpr double kLateShareToWarnOf = 0.1;
/// And one that spends this share of the time on deleting the checkpoints of earlier runs.
constexpr double kReplacingShareToWarnOf = 0.02;
/// A job's last save would otherwise end just as the time is up, and chance would decide whether it counts.
constexpr double kDurationOverLongestJob = 1.1;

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

/// Whether a run has loaded a checkpoint that its job has saved earlier in the mix.
bool has_loaded_own_save(const MixLaunch& launch) {
  const std::optional<std::string> name = tally_saves(launch.writer.run()).first_earlier_load;
  return name && has(launch.placed.job.options.earlier_saves, *name);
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
      if (seconds_ == 0) {
        seconds_ = kDurationOverLongestJob * time_longest_job(stop);
        // The shorter jobs may now need more space.
        rehearse();
      }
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
    Printed printed = publish();
    // The mix itself is complete, and keeps its results.
    if (is_after_run_stopped_ && !printed.error) printed.error = stopped_by(stop.take());
    return printed;
  }

  Printed plan(const std::function<std::string(const Job&, const Scale&)>& describe) {
    plan_jobs();
    Printed printed{.warnings = record_.warnings};
    for (size_t index = 0; index < request_.jobs.size(); ++index) {
      const auto [job, hosts] = place(index, request_for(index, seconds_));
      const Scale scale{.ranks = job.options.ranks, .hosts = hosts.size()};
      printed.text +=
          fmt::format("Job {}:     {}\n", index + 1, record_.jobs[index].workload) + describe(job, scale);
      for (const std::string& warning : registry_.kind(job.kind).make(job, registry_)->plan(scale).warnings)
        printed.warnings.push_back(fmt::format("job {}: {}", index + 1, warning));
    }
    const auto runs = static_cast<double>(request_.jobs.size() + 1);
    printed.text += seconds_ > 0 ? fmt::format("Mix:       each job alone and then all together, {} in all\n",
                                               format_duration(runs * seconds_))
                                 : "Mix:       each job once to time it; then each alone and all together, "
                                   "for a tenth longer than the longest took\n";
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
    // And it would lose the time of deleting what the run alone has saved.
    job.options.earlier_saves = earlier_saves_[index];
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
    Sharing sharing(registry_);
    for (size_t index = 0; index < request_.jobs.size(); ++index) {
      // A job that cannot follow any duration is refused before the jobs are timed.
      const JobRequest job = request_for(index, seconds_ > 0 ? seconds_ : 1);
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

      sharing.add(placed, plan);
    }
    if (sharing.has_simulated_link()) link_address_ = link_.create();
    start_shares_ = sharing.start_shares();
    record_.warnings = sharing.warnings();
  }

  /// Runs the command of --after-run for each of these runs, unless a signal has stopped any of them.
  void run_after(const std::vector<JobLaunch>& ended) {
    const auto was_stopped = [](const JobLaunch& launch) {
      const std::optional<Error>& error = launch.writer.run().error;
      return error && status_of(error->status) == Status::kInterrupted;
    };
    if (std::ranges::any_of(ended, was_stopped)) return;
    for (const JobLaunch& launch : ended) {
      if (!run_after_job(request_.after_run, launch.job, launch.writer.outcome()))
        is_after_run_stopped_ = true;
    }
  }

  /// Launches the runs of `stage` from `first` on, and waits for them. Throws the error that has ended them.
  void launch(MixStage& stage, size_t first) {
    std::vector<JobLaunch> jobs;
    for (size_t i = first; i < stage.size(); ++i)
      jobs.push_back({.job = stage[i].placed.job, .hosts = stage[i].placed.hosts, .writer = stage[i].writer});
    const std::optional<size_t> first_failed = launch_together(registry_, jobs, request_.launcher);
    run_after(jobs);

    for (size_t i = first + first_failed.value_or(0); i < stage.size(); ++i) {
      const std::optional<Error>& error = stage[i].writer.run().error;
      if (!error) continue;
      const bool is_of_whole_mix = status_of(error->status) == Status::kInterrupted && !first_failed;
      throw is_of_whole_mix ? *error : error_of_job(name_of_job(stage[i].job_index), *error);
    }
  }

  void rehearse() {
    tell(fmt::format("Checking {}", counted(request_.jobs.size(), "job")));
    MixStage stage;
    for (size_t index = 0; index < request_.jobs.size(); ++index) {
      JobRequest job = request_for(index, seconds_);
      job.options.ends_after_checks = true;
      const WriterOptions results{.is_trial = true, .prints_storage = true, .holds_result = true};
      stage.emplace_back(registry_, index, place(index, job), job.settings, results);
    }
    launch(stage, 0);
  }

  /// Runs each job as its workload says, and keeps nothing but the longest time. Those runs cannot stand for
  /// the runs alone: a job's blend of reads, saves and pauses changes with its length, which would show as a
  /// loss.
  [[nodiscard]] double time_longest_job(const DeferredStop& stop) {
    double longest = 0;
    for (size_t index = 0; index < request_.jobs.size(); ++index) {
      stop.throw_if_asked();
      tell(fmt::format("Timing {}, since the mix has no --duration", name_of_job(index)));
      const JobRequest job = request_for(index, seconds_);
      const WriterOptions results{.is_trial = true,
                                  .holds_result = true,
                                  .progress_prefix = progress_prefix(index),
                                  .live = request_.live};
      MixStage stage;
      stage.emplace_back(registry_, index, place(index, job), job.settings, results);
      launch(stage, 0);
      const Run& run = stage.front().writer.run();
      longest = std::max(longest, seconds_of(run));
      earlier_saves_[index] = tally_saves(run).kept;
    }
    return longest;
  }

  static std::string progress_prefix(size_t index) { return fmt::format("  job {}: ", index + 1); }

  void add_run(MixStage& stage, size_t index) {
    const JobRequest job = request_for(index, seconds_);
    const WriterOptions results{
        .folder = join_path(folder_, mix_run_name(&stage == &together_, index + 1)),
        .is_trial = true,
        .campaign = Campaign{.type = Campaign::Type::kMix, .id = fmt::format("{:016x}", fresh_seed())},
        .holds_result = true,
        .progress_prefix = progress_prefix(index),
        .live = request_.live};
    stage.emplace_back(registry_, index, place(index, job), job.settings, results);
  }

  void run_alone(size_t index) {
    tell(fmt::format("Running {} alone", name_of_job(index)));
    add_run(alone_, index);
    launch(alone_, index);
    earlier_saves_[index] = tally_saves(alone_.back().writer.run()).kept;
  }

  void run_together() {
    tell("Running all together, for " + format_duration(seconds_));
    for (size_t index = 0; index < request_.jobs.size(); ++index) add_run(together_, index);
    launch(together_, 0);

    record_.shared_seconds = seconds_;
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
      const double alone_seconds =
          follows_duration(index) ? seconds_ : seconds_of(alone_[index].writer.run());
      job.alone = record_of(alone_[index], mix_run_name(/*together=*/false, index + 1), alone_seconds);
      job.together =
          record_of(together_[index], mix_run_name(/*together=*/true, index + 1), record_.shared_seconds);
      std::erase(job.together.summary.warnings, beside);
      add_warnings(index);
      warn_of_replacing(alone_[index], "alone");
      warn_of_replacing(together_[index], "together");
      warn_of_other_restart(index);
    }
  }

  /// `seconds` are those over which the run's rate is taken.
  static MixRun record_of(const MixLaunch& launch, std::string folder, double seconds) {
    const Run& run = launch.writer.run();
    return {.folder = std::move(folder),
            .summary = launch.writer.outcome().summary,
            .seconds = seconds_of(run),
            .mib_per_second = mean_rate_of(run, seconds),
            .late_share = share_moved_after(run, seconds),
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
    const auto has_written = [](const MixRun& run) {
      return run.summary.storage[Operation::kWrite].bytes > 0;
    };
    if (has_written(job.alone) != has_written(job.together)) {
      record_.warnings.push_back(
          fmt::format("job {} got to a save in only one of its runs, so they did different work; give a "
                      "longer --duration",
                      index + 1));
    }
    const double late_share = std::max(job.alone.late_share, job.together.late_share);
    if (late_share > kLateShareToWarnOf) {
      record_.warnings.push_back(
          fmt::format("in one of its runs job {} moved {:.0f}% of its bytes after the time was up, which its "
                      "rate leaves out; a longer --duration makes that less",
                      index + 1, 100 * late_share));
    }
    if (job.together.seconds > kLongTailFactor * record_.shared_seconds) {
      record_.warnings.push_back(
          fmt::format("job {} went on for {} after the {} in which all ran, and its own figures include that "
                      "time; a longer --duration makes it count for less",
                      index + 1, format_duration(job.together.seconds - record_.shared_seconds),
                      format_duration(record_.shared_seconds)));
    }
  }

  void warn_of_replacing(const MixLaunch& launch, std::string_view stage_name) {
    const double seconds = tally_saves(launch.writer.run()).replacing_seconds;
    if (seconds <= kReplacingShareToWarnOf * seconds_) return;
    record_.warnings.push_back(fmt::format(
        "job {} {}: deleting the checkpoints of earlier runs took {} of its time, which lowers its "
        "rate; give it a checkpoint folder that has none, or a longer --duration",
        launch.job_index + 1, stage_name, format_duration(seconds)));
  }

  void warn_of_other_restart(size_t index) {
    if (!has_loaded_own_save(together_[index]) || has_loaded_own_save(alone_[index])) return;
    record_.warnings.push_back(fmt::format(
        "job {} restarted together from a checkpoint that it had saved alone. If the one before was "
        "saved by other ranks, its two restarts did different work",
        index + 1));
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
    if (alone_.empty()) return printed;
    write(".json", printed.json);
    if (record_.error)
      tell(fmt::format("Kept {} in {}, marked {}", counted(alone_.size() + together_.size(), "run"), folder_,
                       name_of(status_of(record_.error->status))));
    return printed;
  }

  const Registry& registry_;
  const MixRequest& request_;
  Logger log_;
  double seconds_ = request_.duration_seconds;  ///< Of every run. 0 until the jobs have been timed.
  std::vector<double> start_shares_ = std::vector<double>(request_.jobs.size());     ///< By job.
  std::vector<Strings> earlier_saves_ = std::vector<Strings>(request_.jobs.size());  ///< By job.
  std::string folder_;
  LinkHolder link_;
  std::optional<SharedMemory::Address> link_address_;  ///< Nothing unless a job is on simulated storage.
  MixStage alone_;
  MixStage together_;
  MixRecord record_;
  bool is_after_run_stopped_ = false;  ///< Whether a stop signal has ended the command of --after-run.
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
