#pragma once

#include "launch/hosts.hpp"
#include "launch/mca_parameters.hpp"
#include "os/process.hpp"

namespace feedbench {

/// The launchers whose options feedbench knows.
enum class LauncherType : uint8_t {
  kOpenMpi4,
  kOpenMpi5,  ///< Or a later one.
  kHydra,     ///< MPICH's launcher.
};

/// The type of the launcher that belongs to this program's MPI.
LauncherType own_launcher_type();

/// MPI's program for starting ranks, such as mpiexec. It makes command lines, and runs nothing.
struct Launcher {
  LauncherType type = LauncherType::kOpenMpi4;
  std::string program;
  Strings user_arguments;         ///< From --mpi-params. What they set, feedbench leaves alone.
  McaParameters file_parameters;  ///< From Open MPI's files on this machine. They are left alone too.
  Strings set_on_hosts;           ///< The names of the parameters that such files set on the other hosts.
  /// Variables for the ranks whose values no command line may show. They travel in the environment.
  std::map<std::string, std::string> secret_variables;
  /// The one network that the ranks are to use, such as "10.0.0.0/24". Empty leaves the choice to MPI.
  std::string network;
  /// This machine's address as the other hosts see it. Empty if that is not known.
  std::string local_address;

  /// Whether it is Open MPI's, of any version.
  [[nodiscard]] bool is_open_mpi() const { return type != LauncherType::kHydra; }
  /// Whether it is PRRTE, the launcher of Open MPI 5.
  [[nodiscard]] bool has_prrte() const { return type == LauncherType::kOpenMpi5; }
  /// Appends `words` to `user_arguments`, except that an exported variable whose name or value looks like a
  /// secret goes to `secret_variables`.
  void add_user_arguments(const Strings& words);
  /// The command that runs `words` once for each rank that is placed on `hosts`. Throws a usage error for
  /// hosts that this launcher cannot reach as they are named.
  [[nodiscard]] Command command(const Hosts& hosts, const Strings& words) const;
  /// The command that runs `words` once on `host` without MPI, over the same ssh that the launcher will use
  /// and with the library path that the ranks will have.
  [[nodiscard]] Command ssh_command(const Host& host, const Strings& words) const;
};

}  // namespace feedbench
