#pragma once

// What feedbench tells Open MPI's launcher, and how that gives way to the user's and the site's settings.

#include "launch/launcher.hpp"

namespace feedbench {

/// These make ssh fail, rather than ask for a password or wait long for a host that is down.
constexpr const char* kSshOptions = "-o BatchMode=yes -o ConnectTimeout=8";

/// The value that the user or the site has given one of Open MPI's parameters. Empty if there is none.
std::string chosen_mca_parameter(const Launcher& launcher, const std::string& name);

/// The variables with which Open MPI's launcher starts ranks on `hosts`. Throws a usage error for hosts that
/// it cannot reach as they are named.
std::map<std::string, std::string> open_mpi_variables(const Launcher& launcher, const Hosts& hosts);

}  // namespace feedbench
