#pragma once

#include "base/json.hpp"
#include "layout.hpp"
#include "os/command_watch.hpp"
#include "searches.hpp"
#include "system_file.hpp"

namespace feedbench {

/// Writes the files of a bundle into a folder: `add` for each result and search, and then `finish` once.
///
/// Both throw an Error when a file cannot be read or written, and `add` also when a stop signal arrives. The
/// folder is then left partly filled, for the caller to remove.
class BundlePacker {
 public:
  /// `root` is the bundle's top folder, which must not exist yet. The other arguments must outlive this
  /// object.
  BundlePacker(const Registry& registry, std::string root, const SystemDescription& system,
               const DeferredStop& stop);

  /// Copies a result's runs with their secrets blanked, and writes its report beside them. The first result
  /// of a division also brings the `generation_logs`, which are folders. Returns the result's folder in the
  /// bundle.
  std::string add(const Result& result, const Strings& generation_logs);
  /// Copies a search's record, its log and its full runs. Returns its folder in the bundle.
  std::string add(const SearchFiles& search);

  /// Writes the system's file in each division, `record` as bundle.json, and last the list of checksums.
  void finish(const Json& record) const;

  /// Rewrites a fault that a check of the bundle has found, so that it names the folders that the runs were
  /// copied from. The user can mend those, whereas the copies are about to be removed.
  [[nodiscard]] std::string with_source_folders(std::string fault) const;

 private:
  struct CopiedRun {
    std::string copy;    ///< The run's folder in the bundle, beginning with `root_`.
    std::string source;  ///< The folder that it was copied from.
  };

  /// `path` itself if it is free, or else with the first of -2, -3, … that makes it so.
  std::string choose_free_path(const std::string& path);
  /// Copies a run's files to the folder `to`, and remembers where they came from.
  void copy_run(const StoredRun& run, const std::string& to);
  /// Copies only a job's records, logs and configuration, whatever else lies beside them. `log_name` is taken
  /// as a log whatever its ending.
  void copy_job_files(const std::string& from, const std::string& to, const std::string& log_name) const;

  const Registry& registry_;
  std::string root_;
  const SystemDescription& system_;
  const DeferredStop& stop_;
  std::vector<CopiedRun> copied_runs_;
  std::map<std::string, uint64_t> last_numbers_;  ///< The last number that `choose_free_path` tried, by path.
  /// The `clients` of the system's file, by the folder DIVISION/ORGANIZATION that the file belongs in.
  std::map<std::string, Json::object_t> clients_;
};

}  // namespace feedbench
