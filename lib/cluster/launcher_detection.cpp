// Which launcher started the process, as the variables that launchers set show it.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

bool is_set(const char* variable) { return !environment(variable).empty(); }

/// The number in an environment variable, or 0 when the variable is not set or holds no number.
int number_from(const char* variable) {
  return static_cast<int>(std::min<uint64_t>(parse_digits(environment(variable)).value_or(0), INT_MAX));
}

/// PMI and PMIx are the interfaces through which an MPI library learns about the other ranks from its
/// launcher.
bool has_pmi() { return is_set("PMIX_RANK") || is_set("PMI_RANK"); }

/// Whether this program's MPI may be able to talk to a launcher that is neither its own nor Slurm's. Open MPI
/// needs a PMIx server for that.
bool may_reach_launcher() { return !mpi_build().open_mpi || is_set("PMIX_NAMESPACE"); }

/// Whether this process was typed into a shell that srun has started, or is part of the only task of a step.
/// It can then launch a job, where a process that is one of several tasks cannot.
bool is_typed_in_slurm_step() {
  const int task = number_from("SLURM_TASK_PID");
  if (number_from("SLURM_STEP_NUM_TASKS") == 1) return !has_pmi() || (task != 0 && task != getpid());
  // Only task 0 gets the terminal. An interactive shell gives each command a process group of its own.
  const bool has_terminal = static_cast<bool>(Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC)));
  return is_set("SLURM_PTY_PORT") && has_terminal && number_from("SLURM_PROCID") == 0 && getpgrp() != task;
}

/// Whether the launcher of Open MPI 4 has started this job on another host than its own. It then describes
/// the hosts to Open MPI 5 wrongly, which hangs or fails, depending on the numbers of ranks.
bool is_spread_by_open_mpi_4() {
  if (!is_set("OMPI_MCA_orte_hnp_uri")) return false;
  const bool has_several_hosts =
      number_from("OMPI_COMM_WORLD_LOCAL_SIZE") < number_from("OMPI_COMM_WORLD_SIZE");
  return has_several_hosts ||
         environment("OMPI_MCA_orte_local_daemon_uri") != environment("OMPI_MCA_orte_hnp_uri");
}

Launched by_open_mpi() {
  const bool is_too_old = mpi_build().has_prrte && is_spread_by_open_mpi_4();
  return {.launcher = is_too_old ? "Open MPI 4's mpirun, on other hosts," : "Open MPI's mpirun",
          .family = LauncherFamily::kOpenMpi,
          .rank = number_from("OMPI_COMM_WORLD_RANK"),
          .size = number_from("OMPI_COMM_WORLD_SIZE"),
          .reachable = !is_too_old};
}

Launched by_flux() {
  return {.launcher = "Flux", .rank = number_from("FLUX_TASK_RANK"), .size = number_from("FLUX_JOB_SIZE")};
}

Launched by_pals() {
  return {.launcher = "HPE's PALS launcher (PALS_RANKID is set)",
          .rank = number_from("PALS_RANKID"),
          .size = number_from("PMI_SIZE"),
          .reachable = may_reach_launcher()};
}

Launched by_hydra() {
  const int size = number_from("PMI_SIZE");
  return {.launcher = "MPICH's mpiexec",
          .family = LauncherFamily::kHydra,
          .rank = number_from("PMI_RANK"),
          .size = size,
          .reachable = size == 1 || may_reach_launcher()};
}

Launched by_srun() {
  return {.launcher = has_pmi() ? "Slurm's srun" : "Slurm's srun with no PMI",
          .family = LauncherFamily::kSrun,
          .rank = number_from("SLURM_PROCID"),
          .size = number_from("SLURM_STEP_NUM_TASKS"),
          .reachable = has_pmi() || !mpi_build().open_mpi};
}

Launched by_other_launcher(const char* rank_variable) {
  return {.launcher = fmt::format("a launcher ({} is set)", rank_variable),
          .rank = number_from(rank_variable),
          .reachable = may_reach_launcher()};
}

}  // namespace

// Slurm is tested late, since other launchers start their daemons through srun and pass its variables on.
std::optional<Launched> launched_by() {
  if (number_from("OMPI_COMM_WORLD_SIZE") > 0) return by_open_mpi();
  if (is_set("FLUX_TASK_RANK")) return by_flux();
  if (is_set("PALS_RANKID")) return by_pals();
  // srun can set PMI_SIZE too. Inside a Slurm step, MPI_LOCALNRANKS shows that MPICH's launcher has set it.
  const bool is_in_step = number_from("SLURM_STEP_NUM_TASKS") > 0;
  if (number_from("PMI_SIZE") > 0 && (!is_in_step || is_set("MPI_LOCALNRANKS"))) return by_hydra();
  if (is_in_step && is_typed_in_slurm_step()) return std::nullopt;
  if (is_in_step) return by_srun();
  for (const char* variable : {"PMIX_RANK", "PMI_RANK", "PMI_ID"}) {
    if (is_set(variable)) return by_other_launcher(variable);
  }
  return std::nullopt;
}

bool Launched::has_formed(int world_size) const { return size > 0 ? world_size == size : world_size > 1; }

Error launcher_mismatch(const Launched& launched) {
  const MpiBuild build = mpi_build();
  const std::string started =
      launched.size > 0 ? fmt::format("started {} processes", launched.size) : "started this process";
  const bool is_too_old = launched.family == LauncherFamily::kOpenMpi && !launched.reachable;
  const char* outcome = is_too_old ? "the job could hang" : "each would run alone as rank 0 of 1";
  const std::string cause = fmt::format("{} {}, but feedbench is built with {} and cannot join them: {}",
                                        launched.launcher, started, build.name, outcome);

  const LauncherFamily own_family = build.open_mpi ? LauncherFamily::kOpenMpi : LauncherFamily::kHydra;
  if (launched.family == own_family && build.own_folder.empty()) {
    return usage_error(
        cause,
        fmt::format("the launcher of that library is {}. If that has started them, the two do not work "
                    "together, as in Ubuntu 24.04's MPICH: use feedbench's portable archive, or build it "
                    "with another MPI",
                    build.launcher));
  }
  const char* srun = build.open_mpi ? "srun --mpi=pmix" : "srun --mpi=pmi2";
  const std::string working_launcher = launched.family == LauncherFamily::kSrun ? srun : build.launcher;
  return usage_error(cause,
                     fmt::format("{}launch it with {}",
                                 by_program("type the feedbench command with no launcher in front, or ", ""),
                                 working_launcher));
}

}  // namespace feedbench
