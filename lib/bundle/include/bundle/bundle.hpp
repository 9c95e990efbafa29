#pragma once

// The command `bundle`, which packs results for a reviewer and checks such a bundle. Both functions defer
// stop signals while they have temporary files, so they belong on the command's main thread.

#include <functional>

#include "report/report.hpp"

namespace feedbench {

/// What to pack, and where.
struct BundleRequest {
  std::string results_folder;
  std::string system_file;  ///< The user's description of the storage.
  std::string output_folder = ".";
  /// Of the MLPerf rules to apply. If it is empty, each result is judged by the edition that its runs
  /// followed.
  std::string edition;
  Strings selection;  ///< Numbers of the list, workloads and labels, as they were typed. Empty takes all.
  bool dry_run = false;
};

/// Packs the selected results that met their goal, and the selected searches, as the folder ORGANIZATION-NAME
/// and the archive ORGANIZATION-NAME.tar.gz. Before that, it calls `show` with the list of what it will pack
/// and leave out. A dry run ends there, and needs no system file.
///
/// Throws an Error, and leaves neither folder nor archive, when no run met its goal, when the bundle would
/// fail its own check or cannot be written, or when a stop signal arrives. It never replaces an earlier
/// bundle.
Printed write_bundle(const Registry& registry, const BundleRequest& request,
                     const std::function<void(const std::string& lines)>& show);

/// Checks a bundle's folder or archive: its files against their checksums, and its figures and reports
/// against its runs' records. An archive is unpacked into a temporary folder, which is removed again.
///
/// A bundle with faults is returned with `Printed::error` set. Throws an Error when `path` is no bundle or
/// cannot be unpacked, and when a stop signal arrives.
Printed check_bundle(const Registry& registry, const std::string& path);

}  // namespace feedbench
