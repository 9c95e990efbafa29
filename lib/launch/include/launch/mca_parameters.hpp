#pragma once

// Open MPI's settings, which it calls MCA parameters. They are given on the launcher's command line, in the
// environment, or in files, and the first of these wins.
//
// Open MPI 5 has a new launcher, PRRTE, which has other names for its parameters and takes the old ones only
// in some places. feedbench uses the names of Open MPI 4 throughout, and translates at the edges. Each
// `has_prrte` below says whether the launcher is that one.

#include <map>
#include <string>

#include "base/text.hpp"

namespace feedbench {

/// Values by the names of Open MPI 4.
using McaParameters = std::map<std::string, std::string>;

/// What the user's and the site's files on this machine set, such as ~/.openmpi/mca-params.conf.
McaParameters mca_parameters_in_files(bool has_prrte);
/// The value that a launcher's `arguments` give a parameter under any of its names. Empty if there is none.
std::string mca_argument(const Strings& arguments, const std::string& name, bool has_prrte);
/// That value, or else the one in the environment.
std::string given_mca_parameter(const Strings& arguments, const std::string& name, bool has_prrte);
/// The environment variable that sets a parameter.
std::string mca_variable(const std::string& name, bool has_prrte);
/// Whether a value for a framework such as "btl", which lists components or with "^" excludes them, allows
/// all of `components`. An empty value allows any.
bool selection_allows(std::string_view selection, const Strings& components);

}  // namespace feedbench
