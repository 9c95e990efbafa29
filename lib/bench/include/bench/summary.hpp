#pragma once

// The result of one job, for every kind of benchmark:
//
//   Run -> Benchmark::summarize -> Summary -> summary.json (results/summary_json.hpp)
//
// A kind starts from `summarize_phases` and adds its own figures. The result writer then adds what it knows
// of every job. Reports, comparisons, series and searches see nothing else of a run. docs/results.md
// describes each stored member.

#include <array>

#include "bench/events.hpp"
#include "bench/labels.hpp"
#include "bench/run.hpp"
#include "stats/figure.hpp"

namespace feedbench {

/// How a job has ended. A job that has missed its goal is complete.
enum class Status : uint8_t {
  kComplete,
  kInterrupted,  ///< A signal has stopped it.
  kFailed,
};
/// "complete", "interrupted" or "failed".
std::string_view name_of(Status status);
/// The status of a job that has ended with this exit status.
Status status_of(int exit_status);

/// The percentiles and the maximum of a histogram, in seconds. All are 0 for an empty one.
struct Latency {
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;  ///< The 99.9th percentile.
  double max = 0;

  /// The percentiles are as exact as the histogram's buckets.
  static Latency of(const Histogram& histogram);
};

/// The calls of one operation on storage, over all ranks. Only reads and writes have bytes and a rate.
struct OperationSummary {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  double mib_per_second = 0;  ///< `bytes` over the wall time of the phases in `bytes_by_second`.
  Latency latency;            ///< Of one call.
  /// For each phase, the bytes in each of its seconds. A phase's last entry covers only part of a second.
  std::vector<std::vector<uint64_t>> bytes_by_second;
};

/// The requests that all ranks have made to a back end's servers, in the whole job.
struct RequestSummary {
  uint64_t made = 0;
  uint64_t retries = 0;
  uint64_t errors = 0;
  uint64_t throttled = 0;         ///< The errors in which the server asked for fewer requests.
  uint64_t timeouts = 0;          ///< The errors in which it was silent for too long.
  uint64_t checkpoint_parts = 0;  ///< As in `Requests`.
  Latency first_byte;             ///< From the start of a request to the first byte of its answer.
};

/// What the job has asked of storage. Index it by an `Operation`.
struct StorageSummary {
  std::string type;            ///< The scheme of the measured folder's URL, or else `storage.storage_type`.
  bool direct = false;         ///< Whether the reads used O_DIRECT or, in a job that only wrote, the writes.
  bool direct_writes = false;  ///< Whether the writes did.
  std::array<OperationSummary, kOperations.size()> operations;
  std::optional<RequestSummary> requests;  ///< Nothing for a back end that makes no requests.

  OperationSummary& operator[](Operation operation) { return operations[static_cast<size_t>(operation)]; }
  const OperationSummary& operator[](Operation operation) const {
    return operations[static_cast<size_t>(operation)];
  }
};

/// A host's part in the job's main phases.
struct HostSummary {
  std::string hostname;
  uint64_t ranks = 0;  ///< How many ran on this host.
  HostUse use;
  /// What is stored of `use.cache_clearing`. In a summary that was read from a file, only this is filled.
  StoredEnum<ClearingMethod> cache_clearing;
  std::optional<bool> served_from_cache;      ///< As bench/caching.hpp judges it. Nothing if it cannot tell.
  std::optional<double> cpu_busy_percentage;  ///< From 0 to 100, over all CPUs and all programs of the host.
  double usable_memory_gib = 0;               ///< The lower of the host's memory and its cgroup's limit.
  double memory_gib = 0;                      ///< Of its whole machine.
  std::string boot_id;                        ///< Hosts on one machine share theirs.
  CgroupLimits limits;
  std::optional<double> throttled_seconds;  ///< As bench/containers.hpp estimates them.
  std::string kernel;                       ///< The release, as `uname -r` prints it.
  Mount mount;                              ///< What this host has under the measured folder.
  std::vector<Link> links;                  ///< Its network interfaces.
  std::optional<NumaPlacement> numa;        ///< As in `HostRanks`.
};

/// The part in the job's main phases of one of several mounts, over all hosts. The rates are over the wall
/// time of those phases, so the mounts' rates add up to the job's.
struct MountSummary {
  std::string path;    ///< As in `Summary::folders`.
  uint64_t ranks = 0;  ///< How many used this mount.
  uint64_t bytes_read = 0;
  double read_mib_per_second = 0;
  double mean_read_seconds = 0;  ///< The latency of one read.
  uint64_t bytes_written = 0;
  double write_mib_per_second = 0;
};

/// The clients' hardware, as DLIO records it too.
struct Machines {
  std::string hostname;            ///< The first host's.
  std::string processor;           ///< The first host's architecture.
  Properties cpuinfo;              ///< From the first host's /proc/cpuinfo.
  Properties meminfo;              ///< From the first host's /proc/meminfo.
  std::vector<uint64_t> cpus;      ///< The number of CPUs, by host.
  std::vector<double> memory_gib;  ///< By host.
};

/// What held a run back. The bottleneck and the cause are strings, since each kind of benchmark may have its
/// own. docs/verdict.md lists those of training.
struct Verdict {
  std::string bottleneck = "unclear";  ///< Such as "storage".
  std::string cause;                   ///< What it was about the bottleneck, or empty.
  std::string host;                    ///< The one host that is to blame, or empty.
  /// Whether twice the requests in flight would raise the rate. Nothing unless the evidence shows it.
  std::optional<bool> more_in_flight_helps;
  std::string finding;   ///< The verdict in words. Empty for a run without a verdict.
  std::string evidence;  ///< The measurements that it rests on, in words.
  std::string advice;    ///< What the user can do about it.
};

/// One line of a chart, whose points lie at x = 1, 2, 3, …
struct Series {
  std::string chart;  ///< The chart's title. Series with the same title are drawn together.
  std::string x_label;
  std::string y_label;
  /// In a report, the runs of a result continue a named series. Without a name, each has a line of its own.
  std::string name;
  std::vector<double> values;    ///< In the unit that `y_label` names.
  std::optional<double> target;  ///< A value at which to draw a horizontal line.
  bool percent = false;          ///< The values are percentages.
};

/// The command that made a run as one of several.
struct Campaign {
  enum class Type : uint8_t {
    kSeries,  ///< `run --runs`
    kSearch,  ///< `find-max`
    kMix,     ///< `mix`, whose runs each have an id of their own, since no two are repeats.
    kSweep,   ///< `sweep`
  };
  Type type = Type::kSeries;
  std::string id;  ///< The same in all of the command's runs, and in no other.
  /// For a series or a sweep: a digest of all that its runs were to be, by which it can be resumed.
  std::string plan;
};

/// The result of one job. One that was read from a file has defaults for whatever the file lacks.
struct Summary {
  // What `Benchmark::summarize` fills, with the help of `summarize_phases`.

  Figures figures;             ///< Every number of the result, with its key and its unit.
  std::string rate_figure;     ///< The key of the figure by which systems are compared. More is better.
  std::vector<Series> series;  ///< For the charts of reports.
  Verdict verdict;
  bool steady = true;  ///< False when a longer run would give the goal's figure another value. Not stored.
  /// False when the run must not pass even if the goal's figure reaches its threshold. Not stored.
  bool goal_earned = true;
  /// In a trial of a search, the files after `Trial::files` that --explain may have read. Not stored.
  uint64_t files_probed = 0;
  std::string sample_counts;  ///< As in `DatasetFacts`. Not stored.
  Strings found_settings;     ///< KEY=VALUE for the size of the data as the job found it. Not stored.
  StorageSummary storage;
  std::map<std::string, Latency> latencies;  ///< Those of `Phase::latencies`, over the main phases.
  std::vector<HostSummary> hosts;
  /// For a run of checkpoints: the same over its saves, which need not be its main phases. Not stored.
  std::vector<HostSummary> hosts_in_saves;
  std::vector<MountSummary> mounts;  ///< Empty unless the measured folder has several.
  Strings warnings;  ///< The writer prints the kind's, and then stores all warnings of the job here.
  /// The text of a JSON object of the kind's own, or empty. It is merged into summary.json, and not read
  /// back.
  std::string details;
  /// The lines that end the output of a complete run. Empty prints the headline figures. Not stored.
  std::string closing_lines;
  /// What a failed run has finished, to complete "Kept … in FOLDER". Not stored.
  std::string kept;

  // What the result writer adds.

  std::string kind;  ///< The name of the job's `Kind`.
  Status status = Status::kComplete;
  std::string error;         ///< Why the run is not complete, or empty. It is stored, but not read back.
  std::optional<Goal> goal;  ///< From `Benchmark::plan`.
  bool met_goal = true;      ///< True without a goal. A run that has one and is not complete has missed it.
  std::string start;         ///< Local time without a zone, as DLIO writes it.
  std::string end;           ///< In the same form.
  std::string zoned_start;   ///< `start` with its offset from UTC. Empty where a stored summary lacks it.
  std::string zoned_end;     ///< The same for `end`.
  std::optional<Campaign> campaign;  ///< Nothing for a single run.
  Labels labels;
  /// The command that was typed, for a shell, without secrets and hook scripts. Empty where a stored summary
  /// lacks it.
  std::string command;
  /// Every folder that the job used, the measured one first. Empty where a stored summary lacks them.
  std::vector<MountedFolder> folders;
  uint64_t ranks = 0;       ///< On all hosts together.
  uint64_t host_count = 0;  ///< Also known for another program's result, which has no `hosts`.
  Machines machines;
  std::string version;              ///< Of feedbench. Empty for another program's result.
  std::string mpi;                  ///< The MPI library's name and version.
  std::string run_seed;             ///< As 16 hexadecimal digits.
  bool warm_up = false;             ///< The run only warms up a series, and is no part of its result.
  bool simulated = false;           ///< The measured storage was simulated.
  std::optional<Assessment> rules;  ///< What MLPerf Storage's rules said before the run.
  std::vector<LedgerLine> ledger;
};

/// The keys of the rates, in MiB/s, that `summarize_phases` gives where the phases have read or written.
constexpr const char* kReadRateFigure = "measured_io_MB_per_second";
constexpr const char* kWriteRateFigure = "measured_write_MB_per_second";

/// A summary with the storage statistics, the hosts' use, the named latencies, and the figures that follow
/// from those alone. `main` are the phases that the job is about, such as its epochs. `others` add only their
/// writes, syncs and deletes.
Summary summarize_phases(const Run& run, const Phases& main, const Phases& others = {});

/// Adds a warning if a client's cache has served the reads. `advice` completes "Use …".
void warn_of_caches(Summary& summary, std::string_view advice);

}  // namespace feedbench
