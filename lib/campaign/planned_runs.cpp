#include "planned_runs.hpp"

#include <fmt/format.h>

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/version.hpp"
#include "results/campaign_folder.hpp"
#include "resumption.hpp"

namespace feedbench {
namespace {

/// The result of a run that has printed none itself.
std::string rate_line_of(const Summary& summary) {
  const Figure* rate = find_figure(summary.figures, summary.rate_figure);
  return rate == nullptr ? "  done" : fmt::format("  {:.{}f} {}", rate->value, rate->decimals, rate->unit);
}

/// One command's work on a plan. The arguments of its constructor must outlive it.
class RunMaker {
 public:
  RunMaker(const Registry& registry, const RunPlan& plan, const Repetition& repetition, WriterOptions results,
           const Launch& launch)
      : registry_(registry),
        plan_(plan),
        starts_over_(repetition.starts_over),
        digest_(sha256_hex(fmt::format("{}\n{}\n{}\n{}", version(), plan.count, repetition.circumstances,
                                       plan.fingerprint))),
        path_(results.folder.value_or(".")),
        results_(std::move(results)),
        launch_(launch),
        log_(terminal_logger(plan.run(0).request.options.verbosity)),
        folder_(path_) {}

  SeriesEnd run() {
    const Resumption found = starts_over_ ? Resumption() : find_resumption(registry_, path_, plan_, digest_);
    if (!found.refusal.empty()) note(fmt::format("the stopped {} begins anew: {}", noun(), found.refusal));
    if (!found.kept.empty()) {
      note(fmt::format(
          "going on after {} of this {}, the last of which ended {} ago; --start-over begins anew",
          counted(found.kept.size(), "finished run"), noun(),
          format_duration(found.seconds_since_last_run())));
      if (const std::optional<SeriesEnd> end = make_rest(found)) return *end;
    }
    folder_.retire(plan_.type);
    if (!folder_.moved_to().empty()) note("the earlier runs in this folder are now in " + folder_.moved_to());
    return make_rest({}).value_or(SeriesEnd());
  }

 private:
  [[nodiscard]] const char* noun() const { return plan_.type == Campaign::Type::kSweep ? "sweep" : "series"; }
  void note(const std::string& text) const { log_.write_verbatim(LogLevel::kInfo, "note: " + text); }

  /// Makes the runs that follow the kept ones. Returns nothing if they turn out to be on another system.
  std::optional<SeriesEnd> make_rest(const Resumption& resumed) {
    CampaignLaunch launch_next({.type = plan_.type, .id = resumed.id, .plan = digest_}, launch_,
                               resumed.mounts);
    SeriesEnd end{.id = launch_next.id()};
    if (results_.require_goal && resumed.has_missed_goal()) end.status = kExitMissedTarget;
    for (uint64_t index = resumed.kept.size(); index < plan_.count; ++index) {
      const PlannedRun run = plan_.run(index);
      const std::string run_folder = join_path(path_, run.name);
      results_.warm_up = run.is_warm_up;
      results_.folder = run_folder;
      results_.prints_storage = results_.is_trial && index == resumed.kept.size();
      log_.write_verbatim(LogLevel::kInfo, printable(run.title));
      const Outcome outcome = launch_next(run.request, results_);
      if (status_of(outcome.status) == Status::kInterrupted) say_how_to_go_on();
      if (launch_next.has_found_other_storage() && !resumed.kept.empty())
        note("if the system has been changed on purpose since the stop, give --start-over");
      if (status_of(outcome.status) != Status::kComplete)
        return SeriesEnd{.id = end.id, .status = outcome.status, .error = outcome.error};
      if (results_.is_trial) log_.write_verbatim(LogLevel::kInfo, rate_line_of(outcome.summary));
      if (!run.is_warm_up) end.status = std::max(end.status, outcome.status);

      const std::string change = resumed.change_of_system(registry_, run_folder);
      if (change.empty()) continue;
      note(fmt::format("the {} begins anew, since the system has changed: {}", noun(), change));
      return std::nullopt;
    }
    return end;
  }

  void say_how_to_go_on() const {
    const Resumption found = find_resumption(registry_, path_, plan_, digest_);
    if (!found.refusal.empty()) note(fmt::format("this {} cannot go on: {}", noun(), found.refusal));
    if (!found.kept.empty())
      note(fmt::format("to go on from here, repeat the command with -r {}", shell_quote(path_)));
  }

  const Registry& registry_;
  const RunPlan& plan_;
  bool starts_over_;
  std::string digest_;
  std::string path_;
  WriterOptions results_;
  const Launch& launch_;
  Logger log_;
  CampaignFolder folder_;
};

}  // namespace

std::string fingerprint_of(const Registry& registry, const JobRequest& request) {
  const JobOptions& options = request.options;
  const Job job = resolve_job(registry, request);
  Strings parts{request.kind,
                request.settings.name(),
                request.settings.to_yaml(),
                job.redactor()(options.hook),
                options.edition,
                options.category ? std::string(name_of(*options.category)) : "",
                fmt::format("{} {} {} {}", options.ranks, static_cast<int>(options.clear_caches),
                            options.stated_memory_gib, options.explain)};
  for (const Location& folder : job.folders) parts.push_back(folder.path);
  return shell_line(parts);
}

SeriesEnd make_runs(const Registry& registry, const RunPlan& plan, const Repetition& repetition,
                    WriterOptions results, const Launch& launch) {
  return RunMaker(registry, plan, repetition, std::move(results), launch).run();
}

std::string total_time_line(uint64_t runs, std::optional<double> seconds, bool is_flat_out) {
  if (!seconds)
    return fmt::format("In all:    {}, whose time the storage's speed decides\n", counted(runs, "run"));
  return fmt::format("In all:    {} for {} if storage keeps up, and the time to start each{}\n",
                     format_duration(*seconds), counted(runs, "run"),
                     is_flat_out ? " and for its probes" : "");
}

}  // namespace feedbench
