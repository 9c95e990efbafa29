#include "results/writer.hpp"

#include <fmt/format.h>

#include <bit>
#include <utility>

#include "base/json.hpp"
#include "base/version.hpp"
#include "bench/ledger.hpp"
#include "bench/mounts.hpp"
#include "folder.hpp"
#include "lines.hpp"
#include "live_run.hpp"
#include "results/after_run.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

Machines machines_of(const Joined& world) {
  const HostFacts& first = world.hosts.at(0).facts;
  Machines machines{.hostname = first.hostname,
                    .processor = first.processor,
                    .cpuinfo = first.cpuinfo,
                    .meminfo = first.meminfo};
  for (const HostRanks& host : world.hosts) {
    machines.cpus.push_back(host.facts.cpus);
    machines.memory_gib.push_back(static_cast<double>(host.facts.memory_bytes) / kGiB);
  }
  return machines;
}

Status status_of_run(const Run& run) { return run.error ? status_of(run.error->status) : Status::kComplete; }

bool meets_goal(const Summary& summary, const Run& run) {
  if (!summary.goal) return true;
  const auto value = value_of(summary.figures, summary.goal->figure);
  return run.is_valid() && summary.goal_earned && value && summary.goal->margin(*value) >= 0;
}

/// mlpstorage takes the mean of each list of metrics, and fails on one of a run that finished no epoch.
void drop_empty_metrics(Json& summary) {
  Json kept = Json::object();
  for (const auto& [name, value] : summary.at("metric").items()) {
    if (value != Json::array()) kept[name] = value;
  }
  summary["metric"] = std::move(kept);
}

}  // namespace

std::string error_document(const Error& error) {
  return text_of({{"status", name_of(status_of(error.status))},
                  {"results", Json::array()},
                  {"warnings", Json::array()},
                  {"error", error.text()}});
}

ResultWriter::ResultWriter(const Registry& registry, Job job, const Settings& settings, WriterOptions options)
    : registry_(registry),
      job_(std::move(job)),
      options_(std::move(options)),
      benchmark_(job_.kind.empty() ? nullptr : registry.kind(job_.kind).make(job_, registry)),
      output_({.verbosity = job_.options.verbosity,
               .redraws_progress = options_.redraws_progress,
               .is_trial = options_.is_trial,
               .result_is_message = options_.json || options_.result_is_message,
               .repeats_metrics = options_.repeats_metrics},
              [this](std::string_view text) {
                if (folder_) folder_->log(text);
                if (options_.log_copy) options_.log_copy(text);
              }),
      run_{.traits = registry.measured_backend(job_).traits,
           .direct = job_.values.get<StorageSettings>().direct()} {
  run_.start = unix_time();
  if (options_.folder == "") {
    open_folder(new_results_folder(settings), settings);
  } else if (options_.folder) {
    open_folder(*options_.folder, settings);
  }
  for (const auto& note : job_.notes) output_.message(LogLevel::kInfo, "note: " + note);
  if (!options_.live) return;
  live_ = std::make_unique<LiveRun>(options_.live, LiveRun::Identity{.folder = folder_path_,
                                                                     .kind = job_.kind,
                                                                     .workload = settings.name(),
                                                                     .ranks = job_.options.ranks,
                                                                     .labels = job_.options.labels});
}

ResultWriter::~ResultWriter() = default;

void ResultWriter::open_folder(const std::string& path, const Settings& settings) {
  const std::string& configs = options_.config_folder;
  const std::string log_name = job_.values.get<OutputSettings>().log_file;
  folder_ = std::make_unique<ResultsFolder>(path, log_name, configs);
  folder_path_ = path;
  if (log_name != kAfterRunLog) folder_->move_aside(kAfterRunLog);
  if (!configs.empty()) {
    folder_->publish(configs + "/config.yaml", settings.to_yaml());
    folder_->publish(configs + "/overrides.yaml", settings.overrides_to_yaml());
    if (options_.has_all_dlio_files)
      folder_->publish(configs + "/hydra.yaml", settings.hydra_to_yaml(path, configs));
  }
  // This must be the log's first line, by which `CampaignFolder` knows a run of feedbench.
  output_.detail("feedbench " + version());
  const std::string& earlier = folder_->moved_to();
  if (!earlier.empty())
    output_.message(LogLevel::kInfo, "note: the earlier result in this folder is now in " + earlier);
}

void ResultWriter::post(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (ended_) return;
  std::visit([this](const auto& specific_event) { handle(specific_event); }, event);
}

bool ResultWriter::try_post(const LogRecord& record) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) return false;
  if (!ended_) handle(record);
  return true;
}

bool ResultWriter::is_free_within(Duration patience) {
  const std::unique_lock lock(mutex_, patience);
  return lock.owns_lock();
}

void ResultWriter::log_detail(std::string_view text) {
  const std::lock_guard lock(mutex_);
  output_.detail(text);
}

Outcome ResultWriter::outcome() const {
  return {.status = status_,
          .summary = summary_,
          .error = run_.error,
          .folder = folder_path_,
          .start = run_.start,
          .end = run_.end.value_or(run_.start)};
}

bool ResultWriter::kind_measures() const { return registry_.kind(job_.kind).role == Kind::Role::kMeasures; }

void ResultWriter::warn(const std::string& text) {
  warnings_.push_back(text);
  output_.message(LogLevel::kWarning, "warning: " + text);
  // A trial keeps no files, so this is the user's only chance to learn what may have made it fail.
  const bool has_failed = run_.error && run_.error->code != ErrorCode::kOutOfTime;
  if (has_failed && !options_.holds_result) output_.trial_message("warning: " + text);
}

void ResultWriter::handle(const Note& note) {
  switch (note.kind) {
    case Note::Kind::kInfo:
      output_.message(LogLevel::kInfo, note.text);
      if (options_.prints_storage && note.text.starts_with("note: ")) output_.trial_message(note.text);
      break;
    case Note::Kind::kWarning:
      warn(note.text);
      break;
    case Note::Kind::kProgress:
      output_.progress(options_.progress_prefix + note.text);
      break;
    case Note::Kind::kResult:
      if (options_.json) result_lines_.push_back(note.text);
      output_.result_line(note.text);
      break;
  }
}

void ResultWriter::handle(const Joined& joined) {
  run_.world = joined;
  if (!options_.prints_storage) return;
  for (const auto& line : describe_mounts(joined)) output_.trial_message(line);
}

void ResultWriter::handle(const Started& started) {
  started_ = started;
  run_.start = unix_time();
  run_.prepare_phases = run_.phases.size();
  if (live_) live_->note_start();
}

void ResultWriter::handle(const LiveSample& sample) {
  if (live_) live_->add(sample);
}

void ResultWriter::handle(const StepRecords& steps) {
  if (!folder_) return;
  const std::optional<FileEntry> entry = benchmark_->file_entry(run_, steps);
  if (entry) folder_->add_entry(*entry);
}

void ResultWriter::handle(const Phase& phase) {
  run_.phases.push_back(phase);
  // The kind's files are written whole, so after the first phases they are brought up to date only when the
  // count has doubled. Each name is counted apart, so that many saves do not delay the record of an epoch.
  constexpr size_t kAlwaysWritten = 64;
  size_t& count = phase_counts_[phase.name];
  ++count;
  if (count <= kAlwaysWritten || std::has_single_bit(count)) write_kind_files();
}

void ResultWriter::handle(const RequestTotals& totals) {
  const Requests& requests = totals.requests;
  requests_ = {.made = requests.made,
               .retries = requests.retries,
               .errors = requests.errors,
               .throttled = requests.throttled,
               .timeouts = requests.timeouts,
               .checkpoint_parts = requests.checkpoint_parts,
               .first_byte = Latency::of(requests.first_byte)};
  output_.message(LogLevel::kInfo, requests_line(totals));
  constexpr const char* kEffect = "each had to wait and be sent again, which lowers the figures";
  if (requests.throttled > 0) {
    warn(fmt::format("the server throttled {} of {} (HTTP 503 or 429); {}", requests.throttled,
                     counted(requests.made, "request"), kEffect));
  }
  if (requests.timeouts > 0) {
    warn(fmt::format("the server fell silent in {} of {}; {}", requests.timeouts,
                     counted(requests.made, "request"), kEffect));
  }
  if (requests.is_short_of_memory) {
    warn(fmt::format(
        "for lack of memory, a rank moved only {} parts of a checkpoint's file at once, which may lower "
        "the figures",
        requests.checkpoint_parts));
  }
  if (requests.credential_wait_seconds > 0) {
    warn(fmt::format(
        "requests waited {} in all for the credential_process; that counts as the storage's time, "
        "and lowers the figures",
        format_duration(requests.credential_wait_seconds)));
  }
}

void ResultWriter::handle(const Assessment& rules) {
  rules_ = rules;
  const bool must_lie_apart =
      rules.claimed && job_.division && job_.division->run_rules.results_on_other_file_system;
  if (must_lie_apart && folder_ && is_on_measured_mount(folder_->path(), run_.world)) {
    warn(fmt::format("the {} rules ask for the results on another file system than the one that is measured",
                     rules.edition));
  }
}

void ResultWriter::write_rank_files() {
  for (int rank = 0; std::cmp_less(rank, run_.world.ranks()); ++rank) {
    for (const auto& [name, text] : benchmark_->rank_files(run_, rank)) {
      if (!written_.contains(name)) folder_->write_without_sync(name, text);
    }
  }
}

void ResultWriter::write_kind_files() {
  if (!folder_) return;
  for (auto& [name, text] : benchmark_->files(run_)) {
    const bool is_new = !written_.contains(name);
    if (!is_new && written_.at(name) == text) continue;
    if (is_new) folder_->move_aside(name);
    folder_->publish(name, text);
    written_[name] = std::move(text);
  }
}

void ResultWriter::handle(const Ended& ended) {
  ended_ = true;
  run_.error = ended.error;
  run_.end = unix_time();
  if (live_) live_->note_end();
  if (!options_.holds_result) {
    finish_and_close();
  } else if (live_ && !folder_) {
    // Nobody will release a result that has no folder.
    live_->finish(run_.error, /*summary=*/nullptr);
  }
}

void ResultWriter::release(const std::optional<Error>& error, const Strings& warnings) {
  const std::lock_guard lock(mutex_);
  if (!run_.error) run_.error = error;
  warnings_.insert(warnings_.end(), warnings.begin(), warnings.end());
  finish_and_close();
}

void ResultWriter::report_error(const std::string& text) {
  const bool is_out_of_time = run_.error && run_.error->code == ErrorCode::kOutOfTime;
  output_.message(options_.holds_result || is_out_of_time ? LogLevel::kInfo : LogLevel::kError, text);
}

void ResultWriter::finish_and_close() {
  try {
    finish();
    status_ = final_exit_status();
  } catch (...) {
    // The log may be what cannot be written, so this goes only to the terminal. The status stays a failure.
    const Error error = current_error();
    output_.unlogged_error(error.text());
    if (!run_.error) run_.error = error;
    if (options_.json) output_.document(error_document(error));
  }
  close_folder();
  const bool has_summary = !summary_.kind.empty();
  if (live_) live_->finish(run_.error, has_summary ? &summary_ : nullptr);
}

void ResultWriter::close_folder() {
  if (!folder_) return;
  const std::string path = folder_->path();
  folder_.reset();
  if (options_.folder != "" || !options_.hydra_model) return;
  try {
    copy_to_hydra_log(path, *options_.hydra_model);
  } catch (const Error& error) {
    output_.message(LogLevel::kWarning,
                    fmt::format("warning: the results are only in {}: {}", path, error.cause));
  }
}

void ResultWriter::finish() {
  if (run_.error) report_error(run_.error->text());
  // A job that has not got past its checks has no summary.
  if (started_) {
    summarize();
    if (folder_) store_summary();
    if (!run_.error) show_closing_lines();
  }
  if (options_.json) output_.document(json_document());
  if (options_.require_goal && !run_.error && !summary_.goal)
    output_.message(LogLevel::kInfo,
                    "note: this run has no target to meet, which --require-au takes for a miss");
}

void ResultWriter::summarize() {
  run_.ledger = reconcile(run_);
  Summary summary = benchmark_->summarize(run_);

  for (const auto& warning : run_.ledger.warnings) warn(warning);
  if (run_.traits.simulated) warn("the storage is simulated, so these figures describe no real system");
  for (const auto& warning : summary.warnings) warn(warning);
  summary.warnings = warnings_;

  add_job_facts(summary);
  add_storage_facts(summary.storage);
  summary.goal = benchmark_->plan({.ranks = summary.ranks, .hosts = summary.host_count}).goal;
  summary.met_goal = meets_goal(summary, run_);
  summary_ = std::move(summary);
}

void ResultWriter::add_job_facts(Summary& summary) const {
  summary.kind = job_.kind;
  summary.status = status_of_run(run_);
  if (run_.error) summary.error = run_.error->text();
  summary.ledger = run_.ledger.lines;
  summary.rules = rules_;
  summary.campaign = options_.campaign;
  summary.labels = job_.options.labels;
  summary.command = job_.redactor()(job_.options.command);
  summary.warm_up = options_.warm_up;
  summary.run_seed = fmt::format("{:016x}", started_.value_or(Started()).run_seed);

  const double end = run_.end.value_or(run_.start);
  summary.start = timestamp(run_.start);
  summary.end = timestamp(end);
  summary.zoned_start = zoned_timestamp(run_.start);
  summary.zoned_end = zoned_timestamp(end);

  summary.ranks = run_.world.ranks();
  summary.host_count = run_.world.hosts.size();
  summary.machines = machines_of(run_.world);
  summary.folders = run_.world.folders;
  summary.simulated = run_.traits.simulated;
  summary.version = version();
  summary.mpi = run_.world.mpi;
}

void ResultWriter::add_storage_facts(StorageSummary& storage) const {
  const Backend& backend = registry_.measured_backend(job_);
  const auto settings = job_.values.get<StorageSettings>();
  // A URL chooses its back end, whatever storage.storage_type says.
  storage.type = backend.scheme.empty() ? settings.type : backend.scheme;
  const bool wrote = storage[Operation::kWrite].bytes > 0;
  const bool only_wrote = wrote && storage[Operation::kRead].bytes == 0;
  storage.direct_writes = wrote && kind_measures() && settings.direct_saves();
  storage.direct = only_wrote ? storage.direct_writes : settings.direct();
  storage.requests = requests_;
}

void ResultWriter::store_summary() {
  // The summary appears last, so a folder that has one has all of its files.
  write_kind_files();
  Json summary = summary_to_json(summary_);
  if (options_.has_all_dlio_files) {
    write_rank_files();
    drop_empty_metrics(summary);
  }
  folder_->publish("summary.json", text_of(summary));
  if (!kind_measures()) return;
  if (run_.error) {
    report_error(
        fmt::format("Kept {} in {}, marked {}", summary_.kept, folder_->path(), name_of(summary_.status)));
  } else {
    output_.message(LogLevel::kInfo, "Results are in " + folder_->path());
  }
}

void ResultWriter::show_closing_lines() {
  const bool measures = kind_measures();
  std::string lines = storage_lines(summary_.storage, /*with_rates=*/measures);
  lines += mount_lines(summary_.mounts);
  lines += summary_.closing_lines;
  if (measures && summary_.closing_lines.empty()) lines += headline_lines(summary_);
  // The result of a job that prepares is a line of its own, which stays the last on standard output.
  output_.closing_lines(lines, /*are_result=*/measures);
}

/// What --json prints. For a run that measures, that is its summary. Any other job has its status and the
/// lines of its result, and also the summary's `feedbench` object if it got past its checks.
std::string ResultWriter::json_document() const {
  if (started_ && kind_measures()) {
    Json summary = summary_to_json(summary_);
    if (run_.error) summary["error"] = run_.error->text();
    return text_of(summary);
  }
  Json json{{"status", name_of(status_of_run(run_))}, {"results", result_lines_}, {"warnings", warnings_}};
  if (requests_) json.update(requests_to_json(*requests_));
  if (run_.error) json["error"] = run_.error->text();
  if (started_) {
    if (!summary_.details.empty()) json.update(Json::parse(summary_.details));
    json["feedbench"] = summary_to_json(summary_)["feedbench"];
  }
  return text_of(json);
}

int ResultWriter::final_exit_status() const {
  if (run_.error) return run_.error->status;
  const bool has_met_goal = summary_.goal && summary_.met_goal;
  return options_.require_goal && !has_met_goal ? kExitMissedTarget : 0;
}

}  // namespace feedbench
