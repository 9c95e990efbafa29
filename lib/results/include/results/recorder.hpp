#pragma once

#include <memory>
#include <mutex>

#include "config/settings.hpp"
#include "results/console.hpp"
#include "results/run.hpp"

namespace feedbench {

class ResultsFolder;

struct RecorderOptions {
  /// Nothing keeps no files. The empty string makes results/WORKLOAD/DATE-TIME.
  std::optional<std::string> folder;
  std::string config_folder = "configs";
  bool live = false;
  bool require_au = false;
  bool json = false;               ///< Standard output gets one JSON document, at the end.
  bool quiet = false;              ///< The terminal gets only progress and errors.
  bool results_to_errors = false;  ///< Standard output is kept for the result of several jobs.
  bool warm_up = false;
};

/// results/WORKLOAD/DATE-TIME, created, and with a suffix if another run has that name.
std::string new_results_folder(const Settings& settings);

/// The one owner of the result files, the terminal and the exit status.
class Recorder final : public EventSink {
 public:
  /// Takes the results folder, and writes the configuration to it.
  Recorder(const Settings& settings, const Workload& workload, RecorderOptions options);
  ~Recorder() override;

  /// Throws when a result file cannot be written. `Ended` writes the summary, and later events are dropped.
  void post(const Event& event) override;
  /// Adds to the log alone.
  void log(std::string_view text);
  /// After `Ended`.
  [[nodiscard]] int exit_status() const { return status_; }
  [[nodiscard]] const RunResult& result() const { return run_; }

 private:
  void handle(const Note& note);
  void handle(const Joined& joined) { run_.world = joined; }
  void handle(const Started& started);
  void handle(const RankSteps& steps);
  void handle(const EpochResult& epoch);
  void handle(const CheckpointResult& transfer);
  void handle(const SiteCommandDone& done);
  void handle(const Requests& requests);
  void handle(const Assessment& rules) { run_.rules = rules; }
  void handle(const Ended& ended);
  void handle(const Alive& /*alive*/) {}
  void write_summary();
  void show_result(const std::string& lines);
  void tell(const std::string& text);
  void add_to_log(std::string_view text);

  RecorderOptions options_;
  std::mutex mutex_;
  Console console_;
  std::unique_ptr<ResultsFolder> folder_;
  RunResult run_;
  bool started_ = false;
  bool ended_ = false;
  std::atomic<int> status_{kExitFailed};
};

}  // namespace feedbench
