// Which MPI this is, and which launcher started the process.

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/text.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

int number_from(const char* variable) {
  return static_cast<int>(std::min<uint64_t>(parse_digits(environment(variable)).value_or(0), INT_MAX));
}

}  // namespace

MpiBuild mpi_build() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  Strings words = split(split(text.data(), ",\n").at(0));
  std::erase(words, "Version:");
  const std::string name = join(words, " ");
  return {contains(name, "Open MPI"), name, FEEDBENCH_MPIEXEC};
}

std::optional<Launched> launched_by() {
  const bool open_mpi = mpi_build().open_mpi;
  // Slurm comes last, since both MPIs start their helpers through srun and pass its variables on.
  if (const int size = number_from("OMPI_COMM_WORLD_SIZE")) {
    return Launched{"Open MPI's mpirun", number_from("OMPI_COMM_WORLD_RANK"), size};
  }
  const int tasks = number_from("SLURM_STEP_NUM_TASKS");
  if (const int size = number_from("PMI_SIZE");
      size > 0 && (tasks == 0 || number_from("MPI_LOCALNRANKS") > 0)) {
    return Launched{"MPICH's mpiexec", number_from("PMI_RANK"), size, !open_mpi || size == 1};
  }
  const bool has_pmi = !environment("PMIX_RANK").empty() || !environment("PMI_RANK").empty();
  // One task without PMI is a shell inside an allocation, from which a job can be launched.
  if (tasks == 0 || (tasks == 1 && !has_pmi)) return std::nullopt;
  return Launched{has_pmi ? "Slurm's srun" : "Slurm's srun with no PMI", number_from("SLURM_PROCID"), tasks,
                  has_pmi || !open_mpi};
}

Error launcher_mismatch(const Launched& launched) {
  const MpiBuild build = mpi_build();
  const std::string other = contains(launched.launcher, "srun")
                                ? fmt::format("srun --mpi={}", build.open_mpi ? "pmix" : "pmi2")
                                : build.launcher;
  return usage_error(
      fmt::format("{} started {} processes, but feedbench is built with {} and cannot join them: each "
                  "would run alone as rank 0 of 1",
                  launched.launcher, launched.size, build.name),
      fmt::format("type the feedbench command with no launcher in front, or launch it with {}", other));
}

}  // namespace feedbench
