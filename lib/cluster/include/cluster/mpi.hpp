#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cluster/cluster.hpp"

namespace feedbench {

/// The MPI that this program was built with.
struct MpiBuild {
  bool open_mpi = false;        ///< False for MPICH, and for an MPI that derives from MPICH.
  bool has_prrte = false;       ///< Whether it is Open MPI 5 or later, whose launcher is PRRTE.
  std::string name;             ///< The name and version of the loaded library, such as "Open MPI v4.1.4".
  std::string launcher;         ///< The path of its mpiexec.
  std::string settings_folder;  ///< Where Open MPI has the site's files of parameters.
  /// The folder of this MPI if it has come with the program, as in the portable archive. Otherwise empty.
  std::string own_folder;
};

/// Describes this program's MPI. It does not start MPI, and may be called before `join_mpi`.
MpiBuild mpi_build();

/// The launchers for which advice differs.
enum class LauncherFamily : uint8_t { kOther, kOpenMpi, kHydra, kSrun };

/// The launcher that started this process, as the environment variables show it.
struct Launched {
  std::string launcher;  ///< Its name for messages, such as "Slurm's srun".
  LauncherFamily family = LauncherFamily::kOther;
  int rank = 0;           ///< The rank that it gave this process.
  int size = 0;           ///< The number of processes that it started, or 0 if it does not tell.
  bool reachable = true;  ///< False when this program's MPI is known to be unable to talk to the launcher.

  /// Whether an MPI job of that size is the one that the launcher has started. Where its size is unknown, a
  /// job of one may be one of many, and does not count.
  [[nodiscard]] bool has_formed(int world_size) const;
};

/// The launcher of this process, or nothing for a command that was typed, also in a shell that salloc or
/// srun has started. It does not start MPI.
std::optional<Launched> launched_by();

/// The usage error for processes that this program's MPI cannot join into one job. Its fix names a
/// launcher that works.
Error launcher_mismatch(const Launched& launched);

/// A Cluster whose ranks are MPI processes.
class MpiCluster : public Cluster {
 public:
  /// Shows the other ranks of this host that this rank is alive, and checks on one of them. Returns that
  /// rank's number once it has shown no sign of life for more than `max_silent_calls` calls in a row. Every
  /// rank calls this at the same steady rate, from one thread that need not be its main thread. It makes no
  /// MPI call and never blocks.
  virtual std::optional<int> pulse(uint64_t max_silent_calls) = 0;
  /// Collective. Ends MPI, so no collective call and no `pulse` may follow or be
  /// in progress. A rank that exits without this call makes the launcher end the job.
  virtual void finish() = 0;
};

/// Collective. Starts MPI, and returns once all ranks have joined. A process calls it once, from the main
/// thread. Destroying the result does not end MPI; `finish` does.
std::unique_ptr<MpiCluster> join_mpi();

}  // namespace feedbench
