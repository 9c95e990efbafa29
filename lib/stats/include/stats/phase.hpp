#pragma once

#include <map>
#include <optional>
#include <string>

#include "os/usage.hpp"
#include "stats/io_stats.hpp"
#include "stats/ledger_entry.hpp"

namespace feedbench {

/// How a host's page cache was cleared.
enum class ClearingMethod : uint8_t {
  kNone,        ///< It was not.
  kKernel,      ///< The kernel dropped all of its caches, which takes root.
  kFileByFile,  ///< The ranks evicted each file that they were about to read.
};
/// "none", "kernel" or "file_by_file", as summary.json spells them.
const char* name_of(ClearingMethod method);

/// What a host's ranks, and the host as a whole, did during a phase.
struct HostUse {
  uint64_t bytes_read = 0;  ///< By the host's ranks.
  /// The part of those that another rank reads too, so that a cache may rightly serve them.
  uint64_t shared_bytes = 0;
  double cpu_seconds = 0;  ///< The CPU time of the host's ranks.
  /// The memory of the host's ranks at the end of the phase. Nothing if it is unknown for any of them.
  std::optional<uint64_t> memory_bytes = 0;
  HostUsage usage;  ///< The kernel's counters for the whole host, which include other programs.
  /// How the page cache was cleared before the phase.
  ClearingMethod cache_clearing = ClearingMethod::kNone;
  double storage_seconds = 0;     ///< The time in calls on storage, summed over threads.
  double cpu_wait_seconds = 0;    ///< The time spent waiting for a CPU, summed over threads.
  double batch_wait_seconds = 0;  ///< The time that accelerators waited for their own batches, summed.

  /// Adds the bytes read and the times, which are sums over ranks and over phases. Other fields stay.
  void add_sums(const HostUse& other);
  /// Adds the sums and the memory of one rank. Only the host's leader supplies `usage` and `cache_clearing`,
  /// which describe the whole host.
  void add_rank(const HostUse& rank, bool is_host_leader);
  void serialize(auto& archive) {
    archive(bytes_read, shared_bytes, cpu_seconds, memory_bytes, usage, cache_clearing, storage_seconds,
            cpu_wait_seconds, batch_wait_seconds);
  }
};

/// What the ranks of all hosts did through one of several mounts during a phase.
struct MountUse {
  uint64_t bytes_read = 0;
  uint64_t reads = 0;
  double read_seconds = 0;  ///< The time in those reads, summed.
  uint64_t bytes_written = 0;

  /// The part of one rank, whose calls all went through the mount.
  static MountUse of(const IoStats& io);
  /// Adds the use of another rank or phase.
  void add(const MountUse& other);
  void serialize(auto& archive) { archive(bytes_read, reads, read_seconds, bytes_written); }
};

/// A named stretch of time.
struct Period {
  std::string name;
  double start = 0;  ///< Unix time.
  double seconds = 0;

  void serialize(auto& archive) { archive(name, start, seconds); }
};

/// One timed piece of a job, over all its ranks: an epoch, a save, the writing of a dataset. Every figure of
/// every kind of benchmark follows from its phases.
struct Phase {
  std::string name;     ///< The sort of phase, such as "epoch" or "save".
  std::string subject;  ///< Tells phases of one sort apart: an epoch's number, a checkpoint's name, or empty.
  double start = 0;     ///< The Unix time at which all ranks began.
  double seconds = 0;   ///< From `start` until the slowest rank had finished.
  int slowest_rank = 0;
  IoStats io;                                  ///< The calls on storage of all ranks.
  std::map<std::string, Histogram> latencies;  ///< Of the kind's own operations, such as a query, by name.
  /// The kind's own numbers by name. Those from `Measurement::counters` are sums over ranks. Rank 0 may add
  /// others before it posts the phase, such as an epoch's mean AU.
  std::map<std::string, double> counters;
  std::vector<Period> parts;        ///< Stretches of the phase, such as an epoch's blocks of steps.
  std::vector<LedgerEntry> ledger;  ///< The checks that the phase did all of its work.
  Standstills pauses;               ///< The stretches in which ranks did not run at all.
  std::vector<HostUse> hosts;       ///< In the order of the job's hosts.
  /// In the order in which the workload lists them. Empty unless the phase used a folder with several.
  std::vector<MountUse> mounts;

  /// The value of a counter, or 0 if no rank has set it.
  [[nodiscard]] double counter(const std::string& key) const;
  void serialize(auto& archive) {
    archive(name, subject, start, seconds, slowest_rank, io, latencies, counters, parts, ledger, pauses,
            hosts, mounts);
  }
};

/// Some of a job's phases, which must outlive the list.
using Phases = std::vector<const Phase*>;

/// The calls of one operation in all the phases, without their series by second.
OperationStats total_of(const Phases& phases, Operation operation);
/// The sum of the phases' durations.
double total_seconds(const Phases& phases);
/// The sum of one counter over the phases. A phase without the counter adds 0.
double total_counter(const Phases& phases, const std::string& key);
/// One host's use over the phases, with its largest memory and the first phase's cache clearing. `host` is an
/// index into `Phase::hosts`; throws std::out_of_range if a phase has no such host.
HostUse total_use(const Phases& phases, size_t host);

}  // namespace feedbench
