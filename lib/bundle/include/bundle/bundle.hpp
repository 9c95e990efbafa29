#pragma once

#include "report/report.hpp"

namespace feedbench {

/// Writes a submission tree and its archive. An empty `edition` takes each result's own. It throws, and
/// leaves neither, when the bundle would fail its check, cannot be written or is stopped by a signal.
Printed write_bundle(const Registry& registry, const std::string& results, const std::string& system_file,
                     const std::string& edition, const std::string& output_folder);

/// Checks a bundle's folder or archive against its checksums, and all that it says against its records.
Printed check_bundle(const Registry& registry, const std::string& path);

}  // namespace feedbench
