// Which MPI this is, and where its files are.

#include <mpi.h>

#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cluster/mpi.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

/// Where the portable archive has its MPI, below the folder that has bin/.
constexpr const char* kOwnMpiFolder = "lib/feedbench/mpi";

std::string mpi_library_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  // The text begins "Open MPI v4.1.4, package: ..." or "MPICH Version: 4.0.2" and a newline.
  const std::string first_phrase = split(text.data(), ",\n").at(0);
  Strings words = split(first_phrase);
  std::erase(words, "Version:");
  return join(words, " ");
}

/// The folder of the MPI that has come with this program. Empty if it uses the site's.
std::string find_own_mpi() {
  const std::string folder = join_path(parent_path(parent_path(own_program())), kOwnMpiFolder);
  return path_exists(folder) ? folder : "";
}

/// An Open MPI that was moved after it was built, as vendors ship it, is told so through OPAL_PREFIX.
std::string site_settings_folder() {
  const std::string prefix = environment("OPAL_PREFIX");
  return prefix.empty() ? FEEDBENCH_MPI_SETTINGS : join_path(prefix, "etc");
}

}  // namespace

MpiBuild mpi_build() {
  static const std::string own_folder = find_own_mpi();
  const std::string name = mpi_library_name();
  const bool has_own = !own_folder.empty();
  const bool is_open_mpi = contains(name, "Open MPI");
  return {.open_mpi = is_open_mpi,
          .has_prrte = is_open_mpi && !contains(name, " v4.") && !contains(name, " v3."),
          .name = name,
          .launcher = has_own ? join_path(own_folder, "bin/mpiexec") : FEEDBENCH_MPIEXEC,
          .settings_folder = has_own ? join_path(own_folder, "etc") : site_settings_folder(),
          .own_folder = own_folder};
}

}  // namespace feedbench
