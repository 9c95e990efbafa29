#pragma once

// Launching a suite's jobs, of which the terminal shows only progress and errors.

#include "parts.hpp"
#include "plan.hpp"

namespace feedbench {

/// Thrown for a job that is not complete, or gave no figure. The user has been told of an error in the job.
struct JobEnded {
  Error error;

  [[nodiscard]] bool is_out_of_time() const { return error.code == ErrorCode::kOutOfTime; }
  /// Of the cause, which may go on with a launcher's whole output.
  [[nodiscard]] std::string first_line() const { return error.cause.substr(0, error.cause.find('\n')); }
  [[nodiscard]] bool is_stop() const { return error.status > kExitSignal; }
};

/// A job that is complete.
struct FinishedJob {
  Summary summary;
  double seconds = 0;       ///< From the end of its checks.
  double wall_seconds = 0;  ///< With its launch.
};

/// What the clients have seen of themselves and of the working folder.
struct Surveyed {
  SuiteClients clients;
  double memory_bytes = 0;  ///< Of all hosts together.
  std::string storage;      ///< In words.
  std::optional<double> free_bytes;
  std::optional<double> free_files;
  uint64_t missing_folders = 0;  ///< 0 where the working folder exists, or the storage has no folders.
};

/// The jobs of one suite. Each method that launches one throws `JobEnded` unless it is complete, or if it
/// finds the working folder on other storage than the first did.
class SuiteJobs {
 public:
  /// The first three must outlive this object. `log` gets the log of every job, and may be empty.
  SuiteJobs(const Registry& registry, const SuiteRequest& request, const Launch& launch,
            std::string working_folder, JobOutput::Append log);

  /// Looks at the clients and the folder, once so many empty folders are removed: it, and those above it.
  Surveyed survey(uint64_t folders_to_remove = 0);
  /// Saves and loads ever larger checkpoints, until a save takes `seconds` or has `most_bytes`. The last
  /// stays in the folder.
  Speeds measure_speeds(double seconds, double most_bytes, Instant deadline);
  /// Removes all that feedbench has written in the working folder, which must exist.
  FinishedJob clean();
  /// Writes a part's data.
  FinishedJob generate(const Part& part, const SizedWorkload& sized, Instant deadline);
  /// Runs any job, whose results go to `folder` if there is one.
  FinishedJob run(const JobRequest& request, std::optional<Instant> deadline,
                  std::optional<std::string> folder = std::nullopt);
  /// Searches as find-max does, and tells the user of each run. It throws only a usage error, for a job that
  /// cannot be searched on.
  Search search(const JobRequest& request, SearchOptions options);

  /// Shows the user a line, and logs it.
  void tell(const std::string& line) const;
  /// What a job takes besides its work, as the latest survey has found.
  [[nodiscard]] double launch_seconds() const { return launch_seconds_; }

 private:
  [[nodiscard]] JobRequest housekeeping(const char* kind, uint64_t ranks) const;
  /// For jobs that write or remove many files.
  [[nodiscard]] uint64_t writing_ranks() const;
  Outcome launch(const JobRequest& request, WriterOptions results);

  const Registry& registry_;
  const SuiteRequest& request_;
  const Launch& launch_;
  std::string working_folder_;
  JobOutput::Append log_;
  SuiteClients clients_;
  double launch_seconds_ = 0;
  KnownMounts mounts_;
};

}  // namespace feedbench
