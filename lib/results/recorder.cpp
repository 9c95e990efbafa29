#include "results/recorder.hpp"

#include <fmt/core.h>

#include "base/version.hpp"
#include "folder.hpp"

namespace feedbench {

Recorder::Recorder(const Settings& settings, const Workload& workload, RecorderOptions options)
    : options_(std::move(options)),
      console_(options_.live),
      run_{.workload = workload, .warm_up = options_.warm_up} {
  if (options_.folder) {
    const std::string path = options_.folder->empty() ? new_results_folder(settings) : *options_.folder;
    folder_ = std::make_unique<ResultsFolder>(path, workload.output.log_file, options_.config_folder);
    folder_->publish(options_.config_folder + "/config.yaml", settings.to_yaml());
    folder_->publish(options_.config_folder + "/overrides.yaml", settings.overrides_to_yaml());
    add_to_log("feedbench " + version());
    if (!folder_->moved_to().empty())
      tell("note: the earlier result in this folder is now in " + folder_->moved_to());
  }
  for (const auto& note : settings.notes()) tell("note: " + note);
}

Recorder::~Recorder() = default;

void Recorder::post(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (!ended_) std::visit([this](const auto& one) { handle(one); }, event);
}

void Recorder::log(std::string_view text) {
  const std::lock_guard lock(mutex_);
  add_to_log(text);
}

void Recorder::add_to_log(std::string_view text) {
  if (!folder_) return;
  for (const auto& line : split(text, "\n"))
    folder_->log(fmt::format("{} {}\n", timestamp(unix_time()), line));
}

void Recorder::show_result(const std::string& lines) {
  if (options_.quiet) return;
  if (options_.json || options_.results_to_errors) return console_.message(lines);
  console_.result(lines);
}

void Recorder::tell(const std::string& text) {
  if (!options_.quiet || run_.error) console_.message(text + "\n");
  add_to_log(text);
}

void Recorder::handle(const Note& note) {
  switch (note.kind) {
    case Note::Kind::kInfo:
      return tell(note.text);
    case Note::Kind::kWarning:
      run_.warnings.push_back(note.text);
      return tell("warning: " + note.text);
    case Note::Kind::kProgress:
      if (console_.progress(note.text)) add_to_log(note.text);
      return;
    case Note::Kind::kResult:
      show_result(note.text + "\n");
      if (options_.json) run_.findings.push_back(note);
      return add_to_log(note.text);
  }
}

void Recorder::handle(const Started& started) {
  started_ = true;
  run_.plan = started;
  run_.start = unix_time();
  if (started.record_length > 0) run_.workload.dataset.record_length = started.record_length;
  if (run_.workload.checkpoints_only()) return;
  tell(fmt::format("Training {} with {} on {}: {} of {}{}", run_.workload.model.name,
                   counted(run_.ranks(), "accelerator"), counted(run_.world.hosts.size(), "host"),
                   counted(run_.workload.train.epochs, "epoch"), counted(started.steps_per_epoch, "step"),
                   started.samples_left_over > 0 ? fmt::format(", with {} left over in each",
                                                               counted(started.samples_left_over, "sample"))
                                                 : ""));
}

void Recorder::handle(const RankSteps& steps) {
  if (folder_) folder_->add_steps(run_, steps);
}

void Recorder::handle(const EpochResult& epoch) {
  run_.epochs.push_back(epoch);
  // The file is written whole, so with very many epochs it is brought up to date less and less often.
  if (folder_ && (epoch.epoch <= 64 || std::has_single_bit(epoch.epoch)))
    folder_->publish("per_epoch_stats.json", per_epoch_json(run_));
  tell(fmt::format(
      "Epoch {}/{}: AU {:.2f}%, {:.1f} samples/s, {}/s read, {}", epoch.epoch, run_.workload.train.epochs,
      epoch.train.au, epoch.train.samples_per_second,
      format_bytes(static_cast<double>(epoch.traffic[Operation::kRead].bytes) / epoch.reading_seconds),
      format_duration(epoch.seconds)));
}

void Recorder::handle(const CheckpointResult& transfer) {
  run_.transfers.push_back(transfer);
  tell(fmt::format("{} {}: {} in {}, {:.2f} GiB/s; rank {} was slowest{}",
                   transfer.loaded ? "Loaded" : "Saved", transfer.name,
                   format_bytes(static_cast<double>(transfer.bytes)), format_duration(transfer.seconds),
                   transfer.gib_per_second(), transfer.slowest_rank,
                   transfer.loaded && run_.from_cache(transfer) == true ? "; cached" : ""));
}

void Recorder::handle(const SiteCommandDone& done) {
  run_.site_command_seconds = done.seconds;
  tell("The command between the phases took " + format_duration(done.seconds));
}

void Recorder::handle(const Requests& requests) {
  run_.requests = requests;
  tell(fmt::format(
      "S3: {}, {}, {} retried{}", counted(requests.made, "request"), counted(requests.errors, "error"),
      requests.retries,
      requests.first_byte.count() == 0
          ? ""
          : "; first byte after a median of " + format_duration(requests.first_byte.percentile(0.5))));
}

void Recorder::write_summary() {
  run_.end = unix_time();
  for (const auto& doubt : run_.doubts()) handle(Note{Note::Kind::kWarning, doubt});
  if (!folder_) return;
  folder_->publish("per_epoch_stats.json", per_epoch_json(run_));
  const bool trains = run_.workload.workflow.train;
  // The name under which the tools that know checkpoint runs look for it.
  if (!trains) folder_->publish("0_per_epoch_stats.json", per_epoch_json(run_));
  folder_->publish("summary.json", summary_json(run_));
  const std::string kept = trains ? counted(run_.epochs.size(), "finished epoch")
                                  : counted(run_.transfers.size(), "finished transfer");
  tell(run_.error ? fmt::format("Kept {} in {}, marked {}", kept, folder_->path(), run_.status())
                  : "Results are in " + folder_->path());
}

void Recorder::handle(const Ended& ended) {
  ended_ = true;
  run_.error = ended.error;
  try {
    if (run_.error) tell(run_.error->text());
    if (started_) write_summary();
    if (started_ && !run_.error) {
      const std::string lines = closing_lines(run_);
      show_result(lines);
      if (folder_) folder_->log(lines);
    }
    if (options_.json) console_.result(started_ ? summary_json(run_) : findings_json(run_));
    const bool missed = started_ && options_.require_au && !run_.training().meets_target;
    status_ = run_.error ? run_.error->status : missed ? kExitMissedTarget : 0;
  } catch (...) {
    console_.message(current_error().text() + "\n");
  }
  folder_.reset();
}

}  // namespace feedbench
