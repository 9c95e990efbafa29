// The course of a whole suite: resuming, the plan, the parts in turn, and leaving the storage as it was.

#include "suite/suite.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "base/random.hpp"
#include "base/version.hpp"
#include "os/command_watch.hpp"
#include "output.hpp"
#include "part_run.hpp"
#include "report/html.hpp"
#include "report/publish.hpp"
#include "results/campaign_folder.hpp"
#include "results/json_input.hpp"
#include "wording.hpp"

namespace feedbench {
namespace {

constexpr const char* kSuitePage = "suite.html";
constexpr const char* kSuiteLog = "suite.log";
constexpr double kLeastSecondsOfAPart = 10;
/// The share of its time that a part may take from each later one, if its first figures come late.
constexpr double kShareToBorrow = 0.4;

void check_budget(const SuiteRequest& request) {
  const double least = kLeastSecondsOfAPart * static_cast<double>(request.file.parts.size());
  const double run_seconds = request.file.run_seconds.value_or(0);
  if (run_seconds * static_cast<double>(request.file.parts.size()) >= request.budget_seconds) {
    throw usage_error(fmt::format("with a run_time of {}, not even one run of each part fits the budget",
                                  format_duration(run_seconds)),
                      "lower run_time, or raise --budget");
  }
  if (request.budget_seconds >= least) return;
  throw usage_error(fmt::format("a budget of {} is too small for {}", format_duration(request.budget_seconds),
                                counted(request.file.parts.size(), "part")),
                    fmt::format("give --budget {:g}s or more; 5m gives a first estimate", least));
}

/// The record of a suite that has not begun. Throws a usage error for a request that cannot be right.
SuiteRecord new_suite(const Registry& registry, const SuiteRequest& request) {
  check_budget(request);
  SuiteRecord suite{.name = request.name.empty() ? request.folder : request.name,
                    .id = fmt::format("{:016x}", fresh_seed()),
                    .version = version(),
                    .command = request.command,
                    .labels = request.labels,
                    .start = zoned_timestamp(unix_time()),
                    .budget_seconds = request.budget_seconds,
                    .folder = request.folder,
                    .hosts = request.hosts,
                    .storage_cache_bytes = request.storage_cache_bytes};
  for (const Part& part :
       parts_in(suite.working_folder(), registry, request, {.hosts = request.hosts.size()}))
    suite.parts.push_back(part.new_record(suite.parts.size() + 1));

  SuiteRecord asked = suite;
  for (std::string* incidental : {&asked.id, &asked.version, &asked.command, &asked.start})
    incidental->clear();
  suite.plan = sha256_hex(fmt::format("{} {} {}", suite_json(asked), request.file.most_bytes.value_or(0),
                                      request.file.run_seconds.value_or(0)));
  return suite;
}

/// Takes in what the first survey has found.
Room note_survey(SuiteRecord& suite, const Surveyed& surveyed, const SuiteFile& file) {
  suite.storage = surveyed.storage;
  suite.client_memory_bytes = surveyed.memory_bytes;
  suite.free_bytes = surveyed.free_bytes;
  return {.wanted_bytes = suite.wanted_bytes(),
          .free_bytes = surveyed.free_bytes,
          .free_files = surveyed.free_files,
          .most_bytes = file.most_bytes,
          .run_seconds = file.run_seconds};
}

/// The weight of the parts from that index on which are not complete.
double weight_from(size_t first, const std::vector<Part>& parts, const SuiteRecord& suite) {
  double weight = 0;
  for (size_t index = first; index < parts.size(); ++index) {
    if (!suite.parts[index].is_complete()) weight += parts[index].weight();
  }
  return weight;
}

/// The plan of the parts that are not complete, if they have so many seconds.
std::vector<PlannedPart> plan_parts(const std::vector<Part>& parts, const SuiteRecord& suite, double seconds,
                                    const Room& room, const std::optional<Speeds>& speeds) {
  std::vector<PlannedPart> planned;
  for (size_t index = 0; index < parts.size(); ++index) {
    if (suite.parts[index].is_complete()) continue;
    const Part& part = parts[index];
    const double share = seconds * part.weight() / weight_from(0, parts, suite);
    planned.push_back({.record = &suite.parts[index],
                       .plan = plan_part(part.guide(), part.is_generated(), share, room, speeds)});
  }
  return planned;
}

Printed ended_with(const JobEnded& ended) {
  return {.json = error_document(ended.error), .error = ended.error, .is_error_shown = true};
}

class SuiteRun {
 public:
  SuiteRun(const Registry& registry, const SuiteRequest& request, const Launch& launch)
      : registry_(registry),
        request_(request),
        launch_(launch),
        suite_(new_suite(registry, request)),
        results_path_(request.results_folder()),
        results_(results_path_) {}

  Printed run() {
    std::optional<JobEnded> ended;
    try {
      take_over_results_folder();
      begin();
      for (size_t index = 0; index < parts_.size(); ++index) {
        if (!suite_.parts[index].is_complete()) run_part(index);
      }
    } catch (const JobEnded& job) {
      if (!has_begun_) return ended_with(job);
      ended = job;
    } catch (Error& error) {
      if (has_begun_) abandon(error);
      throw;
    }
    if (ended && !ended->is_stop()) note_early_end(*ended);
    if (ended && ended->is_stop()) jobs_->tell("Removing the suite's data; Ctrl-C again leaves it");
    leave_storage();
    save();
    return conclude(ended);
  }

 private:
  /// Goes on with the same suite if that is unfinished here, and otherwise moves any earlier one aside.
  void take_over_results_folder() {
    std::optional<SuiteRecord> earlier = read_earlier();
    const bool is_unfinished = earlier && (!earlier->is_complete() || earlier->has_data_on_storage);
    const bool is_same =
        earlier && earlier->plan == suite_.plan && earlier->parts.size() == suite_.parts.size();
    is_resumed_ = is_unfinished && is_same && !request_.starts_over;
    if (is_resumed_) {
      suite_ = std::move(*earlier);
    } else {
      if (earlier && earlier->has_data_on_storage) remove_data_of(*earlier);
      move_earlier_aside(earlier);
    }

    const std::string log_path = join_path(results_path_, kSuiteLog);
    keep_earlier(log_path);
    log_ = create_own_file(log_path, O_APPEND);
    jobs_ = std::make_unique<SuiteJobs>(
        registry_, request_, launch_, suite_.working_folder(),
        [this, log_path](std::string_view text) { write_all(log_.get(), text, log_path); });
    if (is_resumed_) {
      const auto complete = std::ranges::count_if(suite_.parts, &PartRecord::is_complete);
      jobs_->tell(
          fmt::format("Resuming the suite in {}, which has {} of {} complete; --start-over begins anew",
                      results_path_, complete, counted(suite_.parts.size(), "part")));
    } else if (!results_.moved_to().empty()) {
      jobs_->tell("note: what this folder had is now in " + results_.moved_to());
    }
  }

  /// A record that cannot be read may be all that names data on the storage, so only --start-over passes it.
  [[nodiscard]] std::optional<SuiteRecord> read_earlier() const {
    if (!has_suite(results_path_)) return std::nullopt;
    try {
      return read_suite(results_path_);
    } catch (Error& error) {
      if (request_.starts_over) return std::nullopt;
      error.fix += ", or add --start-over to move it aside";
      throw;
    }
  }

  void move_earlier_aside(const std::optional<SuiteRecord>& earlier) {
    for (const char* name : {kSuitePage, kSuiteLog, kSuiteRecordFile}) results_.move_aside(name);
    for (const PartRecord& part : earlier.value_or(SuiteRecord()).parts) {
      const bool is_plain_name =
          !contains(part.folder, "/") && !part.folder.starts_with('.') && !part.folder.empty();
      if (is_plain_name) results_.move_aside(part.folder);
    }
  }

  /// For another suite that was killed. This command's hosts and keys may lead to other storage.
  void remove_data_of(const SuiteRecord& earlier) {
    SuiteJobs jobs(registry_, request_, launch_, earlier.working_folder(), {});
    const Surveyed surveyed = earlier.folder == request_.folder ? jobs.survey() : Surveyed();
    if (surveyed.storage != earlier.storage) {
      const std::string warning = fmt::format("warning: an earlier suite may have left data on {}; {}",
                                              earlier.storage, advice_to_clean(earlier));
      terminal_logger(request_.verbosity).write_verbatim(LogLevel::kWarning, printable(warning));
      return;
    }
    jobs.tell("Removing what an earlier suite has left in " + earlier.working_folder());
    if (surveyed.missing_folders == 0) jobs.clean();
    jobs.survey(earlier.folders_made);
  }

  static std::string advice_to_clean(const SuiteRecord& suite) {
    return fmt::format("`feedbench clean {}` removes it, with that suite's --hosts and -p",
                       shell_quote(suite.working_folder()));
  }

  /// Looks at the storage, and shows the plan.
  void begin() {
    Surveyed surveyed = jobs_->survey();
    if (is_resumed_ && surveyed.storage != suite_.storage) {
      throw usage_error(fmt::format("{} is now on {}, and the suite began on {}", suite_.folder,
                                    surveyed.storage, suite_.storage),
                        "check the mount, or add --start-over");
    }
    const bool has_leftovers = suite_.has_data_on_storage && surveyed.missing_folders == 0;
    if (has_leftovers) {
      jobs_->clean();
      surveyed = jobs_->survey();
    }
    room_ = note_survey(suite_, surveyed, request_.file);
    clients_ = surveyed.clients;
    parts_ = parts_in(suite_.working_folder(), registry_, request_, clients_);
    set_end();
    if (!has_leftovers) suite_.folders_made = surveyed.missing_folders;
    suite_.has_data_on_storage = true;
    save();
    has_begun_ = true;
    for (const std::string& line : describe_setting(suite_)) jobs_->tell(line);
    if (suite_.is_complete()) return;

    const double probe_seconds = std::clamp(0.003 * suite_.budget_seconds, 0.5, 10.0);
    speeds_ = jobs_->measure_speeds(probe_seconds, room_.usable_bytes(), end_);
    jobs_->clean();
    jobs_->tell(describe_speeds(speeds_));
    jobs_->tell(plan_text(suite_, plan_parts(parts_, suite_, seconds_left(), room_, speeds_)));
  }

  /// The parts that are complete have had their time. What is kept back is for the last jobs and the page.
  void set_end() {
    double used = 0;
    for (const PartRecord& part : suite_.parts) used += part.is_complete() ? part.seconds : 0;
    const double kept_back = 1 + (3 * jobs_->launch_seconds()) + (0.015 * suite_.budget_seconds);
    earlier_seconds_ = suite_.seconds;
    // The later parts may have taken the time that a failed one left.
    double all_weights = 0;
    for (const Part& part : parts_) all_weights += part.weight();
    const double own_share = suite_.budget_seconds * weight_from(0, parts_, suite_) / all_weights;
    const double seconds =
        is_resumed_ ? std::max(suite_.budget_seconds - used, own_share + kept_back) : suite_.budget_seconds;
    end_ = start_ + from_seconds(std::min(seconds, suite_.budget_seconds) - kept_back);
  }

  [[nodiscard]] double seconds_left() const { return std::max(to_seconds(end_ - Clock::now()), 0.0); }

  /// Throws `JobEnded` for a stop signal, or if the part's data cannot be removed.
  void run_part(size_t index) {
    const Instant part_start = Clock::now();
    const Part& part = parts_[index];
    const double share = seconds_left() * part.weight() / weight_from(index, parts_, suite_);
    const double borrowed = std::min(share, kShareToBorrow * (seconds_left() - share));
    PartRecord record = part.new_record(index + 1);
    results_.move_aside(record.folder);
    jobs_->tell(fmt::format("Part {} of {}: {}", index + 1, parts_.size(), part.name()));

    std::optional<JobEnded> ended;
    try {
      measure_part(*jobs_, part,
                   {.seconds = share,
                    .most_seconds = share + borrowed,
                    .clients = clients_,
                    .room = room_,
                    .speeds = speeds_,
                    .results_folder = join_path(results_path_, record.folder)},
                   record);
    } catch (const JobEnded& job) {
      ended = job;
    } catch (const Error& error) {
      ended = JobEnded{error};
    }
    if (ended) note_end(*ended, record);
    jobs_->tell("  " + describe_part(record));

    // The figures are kept first, since removing the data may take long, or fail.
    record.seconds = to_seconds(Clock::now() - part_start);
    suite_.parts[index] = record;
    save();
    if (ended && ended->is_stop()) throw JobEnded(*ended);
    jobs_->clean();
    suite_.parts[index].seconds = to_seconds(Clock::now() - part_start);
  }

  /// For a job outside the parts, without which the rest cannot run.
  void note_early_end(const JobEnded& ended) {
    const std::string cause =
        ended.is_out_of_time() ? "the budget ended before the storage's speed was known" : ended.first_line();
    for (PartRecord& part : suite_.parts) {
      if (part.status == PartRecord::Status::kSkipped) part.reason = "the suite ended early: " + cause;
    }
  }

  static void note_end(const JobEnded& ended, PartRecord& record) {
    record.status = ended.is_stop() ? PartRecord::Status::kSkipped : PartRecord::Status::kFailed;
    record.reason = ended.first_line();
    if (ended.is_stop()) record.reason = "the suite was stopped";
    if (ended.is_out_of_time()) record.reason = "its first run did not end within the budget";
  }

  /// If this fails, the record says that data is left.
  void leave_storage() {
    try {
      if (jobs_->survey(suite_.folders_made).missing_folders == 0) {
        jobs_->clean();
        const bool is_gone = jobs_->survey(suite_.folders_made).missing_folders > 0 || is_url(suite_.folder);
        if (!is_gone) warnings_.push_back(suite_.working_folder() + " stays, since it holds files of others");
      }
      suite_.has_data_on_storage = false;
    } catch (const JobEnded& ended) {
      failure_to_leave_ = ended.error;
    }
  }

  /// For a failure of the results folder, after which nothing can be logged.
  void abandon(Error& error) {
    jobs_ = std::make_unique<SuiteJobs>(registry_, request_, launch_, suite_.working_folder(),
                                        JobOutput::Append());
    leave_storage();
    if (failure_to_leave_)
      error.fix += ". The suite's data is still on the storage: " + advice_to_clean(suite_);
  }

  void save() {
    suite_.seconds = earlier_seconds_ + to_seconds(Clock::now() - start_);
    publish_file(join_path(results_path_, kSuiteRecordFile), suite_json(suite_));
    publish_report_file(join_path(results_path_, kSuitePage), suite_page(suite_), html::kSignature);
  }

  [[nodiscard]] Printed conclude(const std::optional<JobEnded>& ended) const {
    Printed printed{
        .text = suite_text(suite_) +
                fmt::format("Wrote {} and {}\n", join_path(results_path_, kSuitePage), kSuiteRecordFile),
        .json = suite_json(suite_),
        .warnings = warnings_};
    const std::string resume =
        fmt::format("repeat the command with -r {} to go on", shell_quote(results_path_));
    Strings unfinished;
    for (const PartRecord& part : suite_.parts) {
      if (!part.is_complete()) unfinished.push_back(part.name);
    }
    if (failure_to_leave_) {
      printed.error =
          failure("the suite's data is still on the storage", advice_to_clean(suite_) + ", or " + resume);
      if (JobEnded{*failure_to_leave_}.is_stop()) printed.error->status = failure_to_leave_->status;
    } else if (!unfinished.empty()) {
      printed.error = failure(fmt::format("the suite lacks {}", listed(unfinished, "and")),
                              ended && ended->is_stop() ? resume : "remove the cause, and " + resume);
    }
    if (printed.error && ended && ended->is_stop()) printed.error->status = ended->error.status;
    return printed;
  }

  Instant start_ = Clock::now();
  const Registry& registry_;
  const SuiteRequest& request_;
  const Launch& launch_;
  SuiteRecord suite_;
  DeferredStop stop_;  ///< A signal between two jobs ends the next, and the record is still written.
  std::string results_path_;
  CampaignFolder results_;
  Descriptor log_;
  std::unique_ptr<SuiteJobs> jobs_;
  bool is_resumed_ = false;
  bool has_begun_ = false;  ///< Whether the record is saved, and the storage may have been written to.
  SuiteClients clients_;
  std::vector<Part> parts_;
  Room room_;
  Speeds speeds_;
  Instant end_;                 ///< Of the last part.
  double earlier_seconds_ = 0;  ///< Before it was resumed.
  Strings warnings_;
  std::optional<Error> failure_to_leave_;
};

}  // namespace

Printed run_suite(const Registry& registry, const SuiteRequest& request, const Launch& launch) {
  return SuiteRun(registry, request, launch).run();
}

Printed plan_suite(const Registry& registry, const SuiteRequest& request, const Launch& launch) {
  SuiteRecord suite = new_suite(registry, request);
  Surveyed surveyed;
  try {
    surveyed = SuiteJobs(registry, request, launch, suite.working_folder(), {}).survey();
  } catch (const JobEnded& ended) {
    return ended_with(ended);
  }
  const Room room = note_survey(suite, surveyed, request.file);
  suite.folders_made = surveyed.missing_folders;
  const std::vector<Part> parts = parts_in(suite.working_folder(), registry, request, surveyed.clients);
  const std::string text = fmt::format(
      "{}\n{}\nThe suite first measures the storage's speed, and then fits each working set to its time.\n",
      join(describe_setting(suite), "\n"),
      trim(plan_text(suite, plan_parts(parts, suite, suite.budget_seconds, room, std::nullopt))));
  return {.text = printable(text), .json = text_of({{"plan", split(text, "\n")}})};
}

bool has_suite(const std::string& folder) { return name_is_taken(join_path(folder, kSuiteRecordFile)); }

Printed write_suite_report(const std::string& results_folder, const std::string& output_folder) {
  const SuiteRecord suite = read_suite(results_folder);
  const std::string path = join_path(output_folder, kSuitePage);
  make_folders(output_folder);
  publish_report_file(path, suite_page(suite), html::kSignature);
  return {.text = suite_text(suite) + fmt::format("Wrote {}\n", path), .json = suite_json(suite)};
}

}  // namespace feedbench
