// Which MPI this is, and which launcher started the process.

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/advice.hpp"
#include "base/text.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

/// The number in an environment variable, or 0 when the variable is not set or holds no number.
int number_from(const char* variable) {
  return static_cast<int>(std::min<uint64_t>(parse_digits(environment(variable)).value_or(0), INT_MAX));
}

}  // namespace

MpiBuild mpi_build() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  // The text begins "Open MPI v4.1.4, package: ..." or "MPICH Version: 4.0.2" and a newline.
  const std::string first_phrase = split(text.data(), ",\n").at(0);
  Strings words = split(first_phrase);
  std::erase(words, "Version:");
  const std::string name = join(words, " ");
  return {.open_mpi = contains(name, "Open MPI"), .name = name, .launcher = FEEDBENCH_MPIEXEC};
}

// Slurm is tested last, since both MPIs start their daemons through srun and pass its variables on.
std::optional<Launched> launched_by() {
  const bool built_with_open_mpi = mpi_build().open_mpi;
  const int open_mpi_size = number_from("OMPI_COMM_WORLD_SIZE");
  if (open_mpi_size > 0) {
    return Launched{
        .launcher = "Open MPI's mpirun", .rank = number_from("OMPI_COMM_WORLD_RANK"), .size = open_mpi_size};
  }

  // srun can set PMI_SIZE too. Inside a Slurm step, MPI_LOCALNRANKS shows that MPICH's launcher has set it.
  const int slurm_tasks = number_from("SLURM_STEP_NUM_TASKS");
  const int pmi_size = number_from("PMI_SIZE");
  if (pmi_size > 0 && (slurm_tasks == 0 || number_from("MPI_LOCALNRANKS") > 0)) {
    return Launched{.launcher = "MPICH's mpiexec",
                    .rank = number_from("PMI_RANK"),
                    .size = pmi_size,
                    .reachable = !built_with_open_mpi || pmi_size == 1};
  }

  // PMI is the interface through which an MPI library learns about the other ranks from its launcher.
  const bool has_pmi = !environment("PMIX_RANK").empty() || !environment("PMI_RANK").empty();
  // One task without PMI is a shell inside an allocation, from which a job can be launched.
  if (slurm_tasks == 0 || (slurm_tasks == 1 && !has_pmi)) return std::nullopt;
  return Launched{.launcher = has_pmi ? "Slurm's srun" : "Slurm's srun with no PMI",
                  .rank = number_from("SLURM_PROCID"),
                  .size = slurm_tasks,
                  .reachable = has_pmi || !built_with_open_mpi,
                  .is_srun = true};
}

Error launcher_mismatch(const Launched& launched) {
  const MpiBuild build = mpi_build();
  const char* srun = build.open_mpi ? "srun --mpi=pmix" : "srun --mpi=pmi2";
  const std::string working_launcher = launched.is_srun ? srun : build.launcher;
  return usage_error(
      fmt::format("{} started {} processes, but feedbench is built with {} and cannot join them: each "
                  "would run alone as rank 0 of 1",
                  launched.launcher, launched.size, build.name),
      fmt::format("{}launch it with {}",
                  by_program("type the feedbench command with no launcher in front, or ", ""),
                  working_launcher));
}

}  // namespace feedbench
