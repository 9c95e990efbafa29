#include "mpi_start.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

/// Whether the launcher has kept Open MPI to transports that need no fabric.
bool uses_no_fabric() {
  const Strings transports = split(environment("OMPI_MCA_btl"), ",");
  const auto is_plain = [](const std::string& name) { return has({"self", "sm", "vader", "tcp"}, name); };
  return environment("OMPI_MCA_pml") == "ob1" && !transports.empty() &&
         std::ranges::all_of(transports, is_plain);
}

/// A list of components would make hwloc ignore several of its other variables, such as HWLOC_XMLFILE.
bool is_hwloc_configured() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("HWLOC_")) return true;
  }
  return false;
}

}  // namespace

void direct_mpi_to_own_folder() {
  const std::string folder = mpi_build().own_folder;
  if (folder.empty()) return;
  for (const char* variable : {"OPAL_PREFIX", "PMIX_PREFIX"}) setenv(variable, folder.c_str(), /*replace=*/1);
}

void spare_mpi_the_devices() {
  if (!mpi_build().open_mpi || !uses_no_fabric() || is_hwloc_configured()) return;
  setenv("HWLOC_COMPONENTS", "-pci,-linuxio", /*replace=*/0);
  setenv("HWLOC_PLUGINS_BLACKLIST",
         "hwloc_cuda,hwloc_gl,hwloc_levelzero,hwloc_nvml,hwloc_opencl,hwloc_pci,hwloc_rsmi,hwloc_xml_libxml",
         /*replace=*/0);
}

void with_long_naps(const std::function<void()>& call) {
  constexpr std::chrono::microseconds kSlackARank(50);
  constexpr std::chrono::milliseconds kMostSlack(10);
  const int ranks = std::max(launched_by().value_or(Launched()).size, 1);
  const std::chrono::nanoseconds slack = std::min<Duration>(ranks * kSlackARank, kMostSlack);
  const int slack_before = prctl(PR_GET_TIMERSLACK);
  prctl(PR_SET_TIMERSLACK, slack.count());
  call();
  prctl(PR_SET_TIMERSLACK, static_cast<unsigned long>(slack_before));
}

}  // namespace feedbench
