#pragma once

// Events are all that passes from the ranks to the result writer (results/writer.hpp), which collects them
// in a `Run` (bench/run.hpp). A job's events come in this order:
//
//   Joined                        the ranks have met
//   Assessment                    what MLPerf Storage's rules say, for a job that they apply to
//   Started                       the checks have passed
//   Ready                         only in a mix: the first phase waits for the other jobs
//   StepRecords, Phase            the measurements, as each phase ends; an epoch's steps come before it
//   RequestTotals                 for a back end that makes requests to a server
//   Ended                         always the last
//
// A job that fails skips the steps that it has not reached. The phases of `Benchmark::prepare` come before
// `Started`, and the other events may come at any time. Rank 0 posts an event unless its comment says
// otherwise.

#include <array>
#include <variant>

#include "base/error.hpp"
#include "base/log.hpp"
#include "bench/assessment.hpp"
#include "dataset/sample_counts.hpp"
#include "os/facts.hpp"
#include "os/numa.hpp"
#include "stats/phase.hpp"
#include "stats/steps.hpp"

namespace feedbench {

/// A line for the terminal and the log.
struct Note {
  enum class Kind : uint8_t {
    kInfo,      ///< Goes to standard error.
    kWarning,   ///< Also kept in the summary.
    kProgress,  ///< Replaces the one before it on a terminal.
    kResult,    ///< Goes to standard output.
  };
  Kind kind = Kind::kInfo;
  std::string text;  ///< Without a final newline.

  void serialize(auto& archive) { archive(kind, text); }
};

/// A message from the logger of any rank and thread. Unlike a `Note` it may be dropped on the way, and it
/// never changes a result.
struct LogRecord {
  LogLevel level = LogLevel::kInfo;
  int rank = 0;
  std::string host;
  std::string text;  ///< One line, without secrets.

  /// As the terminal and the log show it: "[rank 3 on node1] warning: TEXT", with no final newline.
  [[nodiscard]] std::string line() const;
  void serialize(auto& archive) { archive(level, rank, host, text); }
};

/// One host of a job, and the ranks that run on it.
struct HostRanks {
  HostFacts facts;
  std::vector<int> ranks;             ///< In rising order.
  std::vector<Mount> mounts;          ///< What this host has under each of `Joined::folders`, in their order.
  std::optional<NumaPlacement> numa;  ///< Nothing unless the job spreads its ranks over NUMA nodes.

  void serialize(auto& archive) { archive(facts, ranks, mounts, numa); }
};

/// One of a job's folders, and the storage under it as one host sees that.
struct MountedFolder {
  std::string key;   ///< The workload key that names it.
  std::string path;  ///< Absolute, or a URL.
  /// For storage that is not mounted, the type is the back end's name and the source is its endpoint.
  Mount mount;

  void serialize(auto& archive) { archive(key, path, mount); }
};

/// All ranks have met. It describes the job's MPI world.
struct Joined {
  std::vector<HostRanks> hosts;        ///< In the order of their lowest ranks, as in `Phase::hosts`.
  std::vector<int> pids;               ///< By rank.
  std::string mpi;                     ///< The MPI library's name and version.
  std::vector<MountedFolder> folders;  ///< As the first host sees them. The measured folder comes first.

  [[nodiscard]] uint64_t ranks() const { return pids.size(); }
  /// The host on which a rank runs. Throws when there is no such rank.
  [[nodiscard]] const HostRanks& host_of(int rank) const;
  void serialize(auto& archive) { archive(hosts, pids, mpi, folders); }
};

/// The checks have passed, and the work begins. From here on the job leaves a summary, however it ends.
struct Started {
  uint64_t run_seed = 0;  ///< Different in every job.

  void serialize(auto& archive) { archive(run_seed); }
};

/// The ranks are about to measure their first phase, and wait for the typed command's order to start.
struct Ready {
  void serialize(auto& /*archive*/) {}
};

/// What the ranks have found out about the data that they will read.
struct DatasetFacts {
  std::string id;              ///< From the dataset's manifest. Empty for a dataset without one.
  std::optional<bool> shared;  ///< Whether all hosts read one copy. Nothing if that is not known.
  /// The bytes of a sample, if they were measured, and then they replace the workload's. Otherwise 0.
  double record_length = 0;
  bool mounts_are_copies =
      false;  ///< Why `shared` is false: the listed mounts of one host hold separate copies.
  /// For training and for evaluation, the samples in each file that is read. They replace the workload's
  /// numbers, unless they have no files.
  std::array<SampleCounts, 2> counts;
  bool uneven = false;        ///< As `FileSet::uneven`.
  std::string sample_counts;  ///< If the job had to count the samples, a text with which the next need not.

  void serialize(auto& archive) {
    archive(id, shared, record_length, mounts_are_copies, counts, uneven, sample_counts);
  }
};

/// One rank's steps of an epoch. They travel apart from their phase, one rank's at a time, so that no process
/// holds the steps of all ranks.
struct StepRecords {
  int rank = 0;                     ///< The rank that made the steps.
  uint64_t epoch = 0;               ///< Counted from 1.
  std::vector<Block> blocks;        ///< The training steps, divided at each checkpoint.
  std::optional<Block> evaluation;  ///< The steps of the evaluation after the epoch, if there was one.
  Properties meminfo;               ///< /proc/meminfo of the rank's host, before the epoch.

  void serialize(auto& archive) { archive(rank, epoch, blocks, evaluation, meminfo); }
};

/// All requests that the ranks have made to a back end's servers, in the whole job.
struct RequestTotals {
  std::string backend;  ///< The back end's name.
  Requests requests;

  void serialize(auto& archive) { archive(backend, requests); }
};

/// The job is over. Whoever notices a crash, a stall or a signal may post it too.
struct Ended {
  /// Nothing for a complete job. An error with the status 128 + N says that signal N has stopped it.
  std::optional<Error> error;

  void serialize(auto& archive) { archive(error); }
};

/// A sign of life from the host of a rank, by which the typed command notices a host that has gone silent.
struct Alive {
  int rank = 0;

  void serialize(auto& archive) { archive(rank); }
};

/// A temporary thing on storage, such as a lease's file or an unfinished upload, is about to be made or has
/// been removed. The typed command removes those that a killed job leaves. Any rank may post this.
struct Leftover {
  std::string folder_key;  ///< The workload key of the job's folder that it is in.
  std::string path;
  std::string upload;   ///< The id of an upload to that path. Empty for a file.
  bool exists = false;  ///< False once it has been removed, or the upload has ended.
  /// For a lease file whose name other jobs use too, the text that makes it this job's. The leftover then
  /// stands for its heartbeat as well.
  std::string shared_lease_text;

  void serialize(auto& archive) { archive(folder_key, path, upload, exists, shared_lease_text); }
};

/// Bytes and calls that have been read and written since a job began.
struct LiveCounts {
  // What a summary counts.
  uint64_t bytes_read = 0;
  uint64_t reads = 0;
  uint64_t bytes_written = 0;
  uint64_t writes = 0;
  // What it leaves out, such as the reads of an evaluation.
  uint64_t other_bytes_read = 0;
  uint64_t other_reads = 0;
  uint64_t other_bytes_written = 0;
  uint64_t other_writes = 0;

  void serialize(auto& archive) {
    archive(bytes_read, reads, bytes_written, writes, other_bytes_read, other_reads, other_bytes_written,
            other_writes);
  }
};

/// How far training is, as rank 0 sees it.
struct LiveProgress {
  uint64_t epoch = 0;  ///< Counted from 1.
  uint64_t step = 0;   ///< The latest that has begun in the epoch, counted from 1.
  uint64_t steps = 0;  ///< Of a whole epoch.
  /// An estimate from the steps since the epoch began or a save ended. Nothing until one has finished.
  std::optional<double> au_percentage;

  void serialize(auto& archive) { archive(epoch, step, steps, au_percentage); }
};

/// What some ranks have done so far, for --live-json. One rank of each host posts it once a second, from a
/// thread of its own. It may be dropped on the way, and it never changes a result.
struct LiveSample {
  int rank = 0;        ///< The sender.
  uint64_t ranks = 1;  ///< How many ranks the counts are of.
  double seconds = 0;  ///< When it was taken, since the ranks began to sample.
  LiveCounts counts;
  std::string phase;  ///< The name of the sender's phase. Empty outside any.
  std::optional<LiveProgress> progress;

  void serialize(auto& archive) { archive(rank, ranks, seconds, counts, phase, progress); }
};

using Event = std::variant<Note, Joined, Started, DatasetFacts, StepRecords, Phase, RequestTotals, Assessment,
                           Ended, Alive, Leftover, LogRecord, Ready, LiveSample>;

/// Where events go: the result writer, or a rank's channel to it. Neither method is collective. Any thread
/// may post to the writer. A rank's channel is for rank 0's main thread, except that any rank and thread may
/// post a `Leftover` or a `LiveSample`.
class EventSink {
 public:
  virtual ~EventSink() = default;
  /// Throws when a result file cannot be written.
  virtual void post(const Event& event) = 0;
  /// Posts the text as a `Note`.
  void say(std::string text, Note::Kind kind = Note::Kind::kInfo) {
    post(Note{.kind = kind, .text = std::move(text)});
  }
};

}  // namespace feedbench
