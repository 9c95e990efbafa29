#pragma once

// MLPerf Storage is the storage benchmark of the MLCommons consortium. Its rules say which workloads may be
// run, which of their settings may be changed, and how many runs make a result. Each release of those rules,
// such as v1.0 or v2.0, is an edition. mlperf/division.hpp explains "closed" and "open".

#include <map>
#include <string>

#include "bench/job.hpp"

namespace feedbench {

/// What shows that a run is of one edition, or of a later one. See mlperf/recognition.hpp.
struct EditionSigns {
  Strings workloads;          ///< Shell patterns for the names of workloads that no earlier edition has.
  Strings keys;               ///< Keys that its driver sets, and no earlier one.
  Strings config_subfolders;  ///< What its driver calls the subfolder of a result for the configuration.
  Strings result_files;       ///< Files that only its driver puts in a results folder.
};

/// One of feedbench's own keys, with the value that makes feedbench do what an edition's DLIO always does.
struct EngineDefault {
  std::string key;
  std::string value;
  /// It applies where each of these other keys has one of its values, in their canonical spelling.
  std::map<std::string, Strings> where;
};

/// One edition of the MLPerf Storage rules. Its file in configs/rules/ has the same keys as these fields.
struct Edition {
  std::string name;    ///< Such as "v2.0".
  Strings workloads;   ///< The names of the built-in workloads that belong to it.
  EditionSigns signs;  ///< Unlike the other fields, they are not kept by an edition that extends this one.
  std::vector<EngineDefault> engine_defaults;
  Strings closed;  ///< The keys that a run in the closed division may change.
  /// More such keys, by the beginning of a workload's name. The entry "all" is for every workload.
  std::map<std::string, Strings> closed_for;
  /// For a built-in workload: KEY=VALUE for each other value that the closed division takes for a key.
  std::map<std::string, Strings> closed_values;
  Strings open;                             ///< The keys that a run in the open division may change besides.
  std::map<std::string, Strings> open_for;  ///< More such keys, as in `closed_for`.
  uint64_t most_closed_prefetch = 0;        ///< The highest reader.prefetch_size in the closed division.
  uint64_t warm_up_runs = 0;                ///< Runs that come first, and do not count.
  uint64_t runs = 0;                        ///< The runs that make one result of training.
  bool seed_changes = false;                ///< Each run of a result must have another seed.
  /// Each pause between two runs must be shorter than the run before it.
  bool gaps_shorter_than_runs = false;
  /// The longest pause between a run that saves checkpoints and a run that loads them. 0 is no limit.
  double most_seconds_before_loads = 0;
  CacheClearing clear_caches = CacheClearing::kNever;  ///< When the clients' caches must be cleared.
  bool engine_clears_caches = false;  ///< Its DLIO tries to do that, and does not leave it to the user.
  RunRules run_rules;                 ///< In the file, its fields stand beside the others.
};

/// The editions, from the oldest to the newest.
const std::vector<Edition>& all_editions();

/// The edition of that name, with or without its "v". For an empty name it is the oldest edition that has the
/// workload, or the oldest of all if none has it. An edition also has MODEL_datagen for each of its models.
/// Throws a usage error for an unknown name. Reads no file, since the editions are compiled in.
Edition find_edition(const std::string& name, const std::string& workload);

}  // namespace feedbench
