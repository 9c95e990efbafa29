#pragma once

#include <string>

namespace feedbench {

/// The release and the commit: "0.1.0 (1a2b3c4d5e)".
std::string version();

}  // namespace feedbench
