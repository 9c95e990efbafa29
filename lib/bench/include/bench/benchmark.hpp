#pragma once

// A benchmark is the code of one job. `Kind::make` makes it from the `Job`, in each process that needs it:
//
//   before the job starts   plan, describe                       finds usage errors, and prints --dry-run
//   on every rank           plan -> check -> prepare -> run      measures phases, and posts them as events
//   in the result writer    files, file_entry -> summarize       turns the `Run` of those into a `Summary`,
//                           -> plan                              and holds that against the plan's goal
//
// These are separate objects, which share no state. Whatever the summary needs must travel in an event
// (bench/events.hpp), most often in a `Phase` that `RankContext::measure` has made (bench/context.hpp).

#include <functional>

#include "bench/summary.hpp"
#include "storage/backend.hpp"

namespace feedbench {

class RankContext;

/// How many ranks a job has, on how many hosts.
struct Scale {
  uint64_t ranks = 1;
  uint64_t hosts = 1;
};

/// The most that a benchmark holds at a time on one rank, without what MPI and the rank itself use.
struct Needs {
  uint64_t threads = 0;       ///< Besides the rank's main thread.
  uint64_t open_files = 0;    ///< File descriptors.
  uint64_t buffer_bytes = 0;  ///< Of all threads together.
  uint64_t cpus = 0;          ///< A rank that is bound to fewer CPUs draws a warning.
  double busy_cpus =
      1;  ///< The least CPU time that it uses, over wall time. A lower CPU quota draws a warning.
  /// The advice in the error for a host that allows less. It completes "raise the limit, or …".
  std::string how_to_lower = "run fewer ranks on each host";
  /// By a folder's key, what the rank does there. `check_limits` adds what that costs on the folder's back
  /// end.
  std::map<std::string, StorageLoad> loads;
};

/// What can be said of a job before any rank has started.
struct Plan {
  Needs needs;
  std::optional<Goal> goal;  ///< What a run must reach to pass. Nothing for a job that only measures.
  /// How long a run takes if the storage keeps up. Nothing where only the storage's speed decides that.
  std::optional<double> seconds;
  /// Empty if the job can be repeated. Otherwise it leaves nothing for a second run to work on, and this is
  /// the advice on how to change that.
  std::string fix_to_repeat;
  /// The keys of the folders that the job writes in, and so cannot share with another job.
  Strings written_folders;
  Strings warnings;  ///< About settings that ask for something which this job will not do.
};

/// The files of a result besides the summary: the whole text of each, by its name.
using ResultFiles = std::map<std::string, std::string>;

/// One more member for a result file that is a growing JSON object, as a rank's file grows by each epoch. The
/// file is valid JSON after each entry.
struct FileEntry {
  /// Takes the next piece of the member's text.
  using Sink = std::function<void(std::string_view text)>;

  std::string file;  ///< The file's name in the results folder.
  /// For a file's first entry: the object that the file begins as, formatted by `text_of`. Otherwise empty.
  std::string head;
  /// Gives `"KEY": VALUE` piece by piece, since it may be large. It may refer to the arguments of
  /// `Benchmark::file_entry`, so call it while they exist.
  std::function<void(const Sink&)> write_member;
};

/// One job of one kind.
///
/// A pure method touches no storage and no cluster. A collective one is called on every rank, from its main
/// thread. It must throw only what all ranks have agreed on (see `collectively`): any other exception ends
/// its rank, and the launcher then ends the others.
class Benchmark {
 public:
  virtual ~Benchmark() = default;

  /// Pure. The job's needs and its goal. Throws a usage error when the job cannot run at this scale.
  [[nodiscard]] virtual Plan plan(const Scale& scale) const = 0;
  /// Pure. What the job would do, as the lines that --dry-run prints. `plan` has accepted the scale.
  [[nodiscard]] virtual std::string describe(const Scale& scale) const = 0;
  /// Collective. Throws if `run` could not work, or would do harm. `doctor` calls nothing after this, so it
  /// must leave nothing behind.
  virtual void check(RankContext& context) = 0;
  /// Collective, after `check`. Does work that must come first, and is no part of the result or of its time.
  virtual void prepare(RankContext& /*context*/) {}
  /// Collective, after `prepare`. Does the work, and posts each phase when it has been measured.
  virtual void run(RankContext& context) = 0;
  /// Pure. Computes the figures from the posted phases. It is also called for a run that has failed, which
  /// may have no phase.
  [[nodiscard]] virtual Summary summarize(const Run& run) const = 0;

  /// Pure. The kind's own result files, for the run so far. The writer asks for them now and then as phases
  /// end, and before it writes the summary.
  [[nodiscard]] virtual ResultFiles files(const Run& /*run*/) const { return {}; }
  /// Pure. More files that DLIO has for each rank, for a run that has ended. Only dlio_benchmark writes them.
  [[nodiscard]] virtual ResultFiles rank_files(const Run& /*run*/, int /*rank*/) const { return {}; }
  /// Pure. How to store step records that `run` has posted. With nothing, they are dropped.
  [[nodiscard]] virtual std::optional<FileEntry> file_entry(const Run& /*run*/,
                                                            const StepRecords& /*steps*/) const {
    return std::nullopt;
  }
};

}  // namespace feedbench
