#pragma once

// Runs as they are found on disk.
#pragma once

#include <map>
#include <set>

#include "base/json.hpp"
#include "results/metrics.hpp"
#include "rules/assess.hpp"

namespace feedbench {

/// Reads a JSON file, taking a bare NaN or Infinity for null. Throws an Error that names it.
Json read_json(const std::string& path);

/// The mean of a run's saves, or of its loads.
struct Transfers {
  double gib_per_second = 0;
  double seconds = 0;
  uint64_t count = 0;
};

struct StoredRun {
  std::string folder;
  std::string name;
  std::string start;
  std::string workload;  ///< "resnet50_h100"
  std::optional<Settings> settings;
  std::map<std::string, std::string>
      keys;  ///< Those that are not at their default, as far as they are known.
  Clients clients;
  uint64_t hosts = 0;
  uint64_t files = 0;
  uint64_t samples_per_file = 0;
  std::vector<double> au;  ///< By epoch. Empty for a run of checkpoints alone.
  double au_mean = 0;
  double samples_per_second = 0;
  double mib_per_second = 0;
  bool met_target = true;
  double checkpoint_gib = 0;
  std::optional<Transfers> saves;
  std::optional<Transfers> loads;
  Json own;  ///< The summary's `feedbench` object, or an empty one.

  [[nodiscard]] bool trains() const { return !au.empty(); }
  [[nodiscard]] std::string model() const;
  [[nodiscard]] std::string accelerator() const;
  /// From `own`, by a path such as "/storage/opens"; the fallback where it is missing or of another type.
  [[nodiscard]] double number(const char* path, double fallback = 0) const;
  [[nodiscard]] std::string text(const char* path) const;
  [[nodiscard]] const Json& list(const char* path) const;
};

struct StoredTree {
  std::vector<StoredRun> runs;                                ///< Those that may count, in order of start.
  std::vector<std::pair<std::string, std::string>> left_out;  ///< Names, and why.
  Strings generation_logs;                                    ///< Folders.
  Strings searches;                                           ///< Paths of find-max.json.
};

/// Finds every result below a folder, in any of the layouts that the three programs write.
StoredTree read_tree(const std::string& root);

/// The folder in a run's that holds its configuration, or the empty string.
std::string config_folder_of(const std::string& run_folder);

/// A member of any JSON value as text: a string as it is, and the empty string for one that is missing.
std::string member_text(const Json& object, const char* path);
double member_number(const Json& object, const char* path, double fallback = 0);
const Json& member_list(const Json& object, const char* path);

}  // namespace feedbench
