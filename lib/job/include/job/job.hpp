#pragma once

#include <functional>

#include "config/settings.hpp"
#include "launch/launcher.hpp"
#include "results/recorder.hpp"
#include "s3/options.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// All that the ranks need to know. The workload's `workflow` keys say whether it generates, trains or both.
struct Job {
  Settings settings;
  std::string base_folder;  ///< Where the command was typed.
  uint64_t ranks = 0;       ///< 0 takes as many as a user's own launcher has started.
  bool checks_only = false;
  bool verifies = false;     ///< Checks the dataset's files, in place of the workflow.
  bool has_workload = true;  ///< Without one, only the hosts are checked.
  bool replace = false;
  CacheClearing clear_caches = CacheClearing::kNever;
  std::string site_command;  ///< Before each epoch, or between saving and loading.
  double stall_timeout = 0;  ///< Seconds; 0 waits for ever.

  std::string edition;           ///< Of the rules; empty takes the oldest that has the workload.
  double stated_memory_gib = 0;  ///< Of each host; 0 has it measured.
  bool must_count = false;       ///< A run that the rules would not count is refused.
  S3Options s3;                  ///< As the typed command found them.

  [[nodiscard]] Workload workload() const { return settings.resolve(base_folder); }
  void serialize(auto& archive) {
    archive(settings, base_folder, ranks, checks_only, has_workload, replace, clear_caches, site_command,
            stall_timeout, verifies, edition, stated_memory_gib, must_count, s3);
  }
};

/// The workload's S3 keys, completed from this user's environment.
S3Options s3_options_for(const Workload& workload);

/// The back end for one of the job's folders, as one of `ranks` ranks uses it.
std::unique_ptr<Storage> open_storage(const Job& job, const std::string& folder, uint64_t rank,
                                      uint64_t ranks);

/// The checks that need no host and no storage.
void check_job(const Job& job, uint64_t ranks);
/// What a job would do: files, bytes, steps, duration and the bandwidth that it needs.
std::string describe_plan(const Job& job, uint64_t ranks, uint64_t hosts);
/// The part of that about checkpoints: the bytes of a rank, of a host and in all.
std::string describe_checkpoints(const Workload& workload, uint64_t ranks, uint64_t hosts);

/// The hosts that a command names, or else Slurm's, or else this machine; one entry each.
Hosts find_hosts(const Strings& names, const std::string& hostfile);
/// The launcher of the MPI that feedbench was built with, unless `program` names another.
Launcher find_launcher(const std::string& program, const Strings& extra);
/// The command that starts the ranks of `launch_job`.
Command rank_command(const Launcher& launcher, const Hosts& hosts);

struct Outcome {
  int status = 0;
  RunResult run;
};

/// Starts the ranks, and records what they report. No process that it started is
/// left. `start_timeout` bounds the time until all ranks have met.
Outcome launch_job(const Job& job, const Hosts& hosts, Launcher launcher, const RecorderOptions& recording,
                   double start_timeout);
/// The other end of `launch_job`: a rank that gets its job on standard input and reports on standard output.
int serve_as_rank();
/// A rank under the user's own launcher. Rank 0 alone calls `prepare`, and is the recorder.
int run_as_rank(const std::function<std::pair<Job, RecorderOptions>()>& prepare, double start_timeout);

}  // namespace feedbench
