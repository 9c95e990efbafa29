#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cluster/cluster.hpp"

namespace feedbench {

/// The MPI that this program was built with.
struct MpiBuild {
  bool open_mpi = false;  ///< Otherwise MPICH, or one that derives from it.
  std::string name;       ///< Of the library that is loaded: "Open MPI v4.1.4".
  std::string launcher;   ///< The path of its mpiexec.
};
MpiBuild mpi_build();

/// The launcher that started this process, as its environment shows it.
struct Launched {
  std::string launcher;
  int rank = 0;
  int size = 0;
  bool reachable = true;  ///< False when this MPI is known to be unable to talk to it.
};
std::optional<Launched> launched_by();
/// The error for ranks that would each run alone.
Error launcher_mismatch(const Launched& launched);

class MpiCluster : public Cluster {
 public:
  /// Shows that this rank is alive, and returns a rank on this host that has not for `patience` calls. Unlike
  /// the other methods it makes no MPI call, and is for one other thread.
  virtual std::optional<int> pulse(uint64_t patience) = 0;
  /// Ends MPI, after the last `pulse`. A rank that exits without it makes the launcher end the job.
  virtual void finish() = 0;
};

/// Starts MPI and reaches every other rank, once in a process.
std::unique_ptr<MpiCluster> join_mpi();

}  // namespace feedbench
