#pragma once

#include "report/report.hpp"

namespace feedbench {

/// Writes a submission tree and its archive. An empty `edition` takes each result's own.
Printed write_bundle(const Registry& registry, const std::string& results, const std::string& system_file,
                     const std::string& edition, const std::string& output_folder);

/// Checks a bundle's folder or archive against its checksums, and its figures against its records.
Printed check_bundle(const Registry& registry, const std::string& path);

}  // namespace feedbench
