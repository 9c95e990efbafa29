#pragma once

// The result writer is where a job's events end up, and where its results are made:
//
//   events -> Run -> Benchmark::summarize -> Summary -> summary.json, the terminal and the exit status
//
// It lives in the process where the command was typed or, under a user's own launcher, in rank 0. Nothing
// here is collective.

#include <atomic>
#include <memory>
#include <mutex>

#include "bench/registry.hpp"
#include "results/job_output.hpp"

namespace feedbench {

class LiveFile;
class LiveRun;
class ResultsFolder;

/// Where a job's results go, and how they are shown.
struct WriterOptions {
  /// The results folder. With nothing, no file is written. The empty string asks for `new_results_folder`.
  std::optional<std::string> folder;
  /// With a model's name, a new results folder is in the end copied to hydra_log/MODEL, where DLIO has it.
  std::optional<std::string> hydra_model;
  std::string config_folder = "configs";  ///< The subfolder for the configuration. Empty stores none.
  bool redraws_progress = false;          ///< Progress is one line, redrawn in place.
  bool require_goal = false;  ///< A complete run that has not met a goal exits with `kExitMissedTarget`.
  bool json = false;          ///< Standard output gets one JSON document, at the end.
  bool is_trial = false;      ///< The job is a trial of a search: the terminal gets only progress and errors.
  bool prints_storage = false;  ///< A trial also prints which storage it has found, and the ranks' notes.
  /// Standard output is kept for the result of several jobs, so this job's result goes to standard error.
  bool result_is_message = false;
  bool repeats_metrics = false;      ///< The result's [METRIC] lines go to standard error as well.
  bool warm_up = false;              ///< Becomes `Summary::warm_up`.
  std::optional<Campaign> campaign;  ///< Becomes `Summary::campaign`.
  /// hydra.yaml and `Benchmark::rank_files` are written too, since MLPerf Storage's validator looks for them.
  bool has_all_dlio_files = false;
  /// The job is part of a mix, which may fail after it. `Ended` then prints and writes nothing, and the rest
  /// waits for `ResultWriter::release`.
  bool holds_result = false;
  /// A job that has not ended by then is ended at once, with the error `kOutOfTime`, which is only logged.
  std::optional<Instant> deadline;
  std::string progress_prefix;     ///< Put before each line of progress.
  JobOutput::Append log_copy;      ///< If it is set, it gets the job's log, even where there is no folder.
  std::shared_ptr<LiveFile> live;  ///< If it is set, it gets the lines of --live-json. It must be open.
};

/// How a job has ended.
struct Outcome {
  int status = 0;              ///< The exit status.
  Summary summary;             ///< Empty for a job that did not get past its checks.
  std::optional<Error> error;  ///< Why the job is not complete. It has already been printed.
  std::string folder;          ///< The results folder. Empty for a job that keeps no files.
  /// In Unix time, as in the summary. A job that did not get past its checks started with its launch.
  double start = 0;
  double end = 0;
};

/// The JSON text that --json prints for a command that ends with this error, and has no result to print.
std::string error_document(const Error& error);

/// Creates results/WORKLOAD/DATE-TIME under the current folder, and returns that path. It adds "-2", "-3" and
/// so on if another run has the name. Throws when the folder cannot be made.
std::string new_results_folder(const Settings& settings);
/// The same with `name` in place of WORKLOAD.
std::string new_results_folder(const std::string& name);

/// The one owner of a job's result files, the terminal and the exit status. It learns all from events. Any
/// thread may call it.
class ResultWriter final : public EventSink {
 public:
  /// Locks the results folder, moves an earlier result in it aside, and writes the settings to it. Throws a
  /// usage error when another run has the folder. The registry must outlive the writer.
  ResultWriter(const Registry& registry, Job job, const Settings& settings, WriterOptions options);
  ~ResultWriter() override;

  /// Throws when a result file cannot be written. `Ended` writes the summary and unlocks the folder; if that
  /// fails, the error is printed and becomes the job's. Events after `Ended` are dropped.
  void post(const Event& event) override;
  /// Like `post`, but never waits for another thread or for the results folder. Returns false, having done
  /// nothing, while another thread is inside the writer.
  bool try_post(const LogRecord& record);
  /// Waits until no other thread is inside the writer. False if one has been inside for all of `patience`,
  /// as when the results folder hangs.
  bool is_free_within(Duration patience);
  /// Adds to the log, and prints only under --verbose. `text` must hold no secret.
  void log_detail(std::string_view text);
  /// What has been collected. Call it only after the post of `Ended` has returned.
  [[nodiscard]] const Run& run() const { return run_; }
  /// Writes a result that has been held since `Ended`, with these warnings added. A job without an error of
  /// its own gets `error`, which is logged and not printed.
  void release(const std::optional<Error>& error, const Strings& warnings);

  /// The command's exit status. It is `kExitFailed` until `Ended` has been handled.
  [[nodiscard]] int exit_status() const { return status_; }
  /// Call it only after the post of `Ended` has returned.
  [[nodiscard]] Outcome outcome() const;

 private:
  void handle(const Note& note);
  void handle(const LogRecord& record) { output_.rank_message(record.level, record.line()); }
  void handle(const Joined& joined);
  void handle(const Started& started);
  void handle(const DatasetFacts& facts) { run_.dataset = facts; }
  void handle(const StepRecords& steps);
  void handle(const Phase& phase);
  void handle(const RequestTotals& totals);
  void handle(const Assessment& rules);
  void handle(const LiveSample& sample);
  void handle(const Ended& ended);
  // These three are for whoever supervises the ranks.
  void handle(const Ready& /*ready*/) {}
  void handle(const Alive& /*alive*/) {}
  void handle(const Leftover& /*leftover*/) {}

  void open_folder(const std::string& path, const Settings& settings);
  /// Whether the job's runs are results, as those of datagen are not. The job must have a kind.
  [[nodiscard]] bool kind_measures() const;
  void warn(const std::string& text);
  void write_kind_files();
  void write_rank_files();

  // The steps that follow `Ended`.
  void finish_and_close();
  void finish();
  void report_error(const std::string& text);
  void summarize();
  void add_job_facts(Summary& summary) const;
  void add_storage_facts(StorageSummary& storage) const;
  void store_summary();
  void show_closing_lines();
  void close_folder();
  [[nodiscard]] std::string json_document() const;
  [[nodiscard]] int final_exit_status() const;

  const Registry& registry_;
  Job job_;
  WriterOptions options_;
  std::unique_ptr<Benchmark> benchmark_;  ///< Null for a job with no kind.

  std::timed_mutex mutex_;                 ///< Guards all that follows, except `status_`.
  std::unique_ptr<ResultsFolder> folder_;  ///< Null for a job that keeps no files, and after `Ended`.
  std::string folder_path_;                ///< It stays after `Ended`.
  std::unique_ptr<LiveRun> live_;          ///< Null without `WriterOptions::live`.
  JobOutput output_;
  Run run_;
  std::optional<Started> started_;
  std::optional<Assessment> rules_;
  std::optional<RequestSummary> requests_;
  Strings warnings_;
  Strings result_lines_;                        ///< Kept for --json.
  std::map<std::string, size_t> phase_counts_;  ///< How many phases of each name have been posted.
  ResultFiles written_;                         ///< The kind's files, as they are in the folder now.
  Summary summary_;
  bool ended_ = false;
  std::atomic<int> status_{kExitFailed};
};

}  // namespace feedbench
