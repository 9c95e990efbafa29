#pragma once

// Whether a series or a sweep that was stopped may go on. It needs no file of its own: each run's summary has
// the digest of the plan that it belongs to.

#include "planned_runs.hpp"
#include "report/stored.hpp"

namespace feedbench {

/// What a folder holds of a plan. With no `kept` run, the plan starts from its beginning.
struct Resumption {
  std::string id;               ///< Of the campaign to go on with, or empty.
  std::vector<StoredRun> kept;  ///< The plan's first runs, in its order.
  KnownMounts mounts;           ///< Of those runs.
  std::string refusal;          ///< Why a stopped campaign may not go on, as a clause. Otherwise empty.

  /// Whether a kept run that is no warm-up has missed its goal, or had none.
  [[nodiscard]] bool has_missed_goal() const;
  /// Since the end of the last kept run. There must be one.
  [[nodiscard]] double seconds_since_last_run() const;
  /// How the storage, the dataset or the clients of a new run differ from those of the kept runs. Empty if
  /// nothing shows a difference.
  [[nodiscard]] std::string change_of_system(const Registry& registry, const std::string& run_folder) const;
};

/// Looks in a campaign's folder for the first runs of the plan with that digest. A plan that was finished is
/// not resumed.
Resumption find_resumption(const Registry& registry, const std::string& folder, const RunPlan& plan,
                           const std::string& digest);

}  // namespace feedbench
