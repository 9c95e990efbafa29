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
};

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

 private:
  void handle(const Note& note);
  void handle(const Joined& joined) { run_.world = joined; }
  void handle(const Started& started);
  void handle(const RankSteps& steps);
  void handle(const EpochResult& epoch);
  void handle(const CheckpointResult& transfer);
  void handle(const SiteCommandDone& done);
  void handle(const Ended& ended);
  void handle(const Alive& /*alive*/) {}
  void write_summary();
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
