#pragma once

#include "bench/kind.hpp"

namespace feedbench {

/// The table entry for the kind `survey`, with which `suite` looks at its folder from the clients, since the
/// host where it was typed need not have the mount. The job writes nothing. Its summary has the hosts, the
/// mount, and the figures below.
Kind survey_kind();

constexpr const char* kSurveyKind = "survey";

/// The command `suite` sets this key, and no user does. The job first removes so many empty folders: the data
/// folder, and then those above it. One that is not empty stays.
constexpr const char* kSurveyRemovalKey = "survey.folders_to_remove";

/// The keys of the figures. Each is missing where the storage does not say.
constexpr const char* kFreeBytesFigure = "free_bytes";
constexpr const char* kFreeFilesFigure = "free_files";
/// How many folders would have to be made for the data folder to exist.
constexpr const char* kMissingFoldersFigure = "missing_folders";

}  // namespace feedbench
