#pragma once

// How a part spends its time, and how much data it gets. All of it is pure.

#include "record.hpp"

namespace feedbench {

/// The flat-out runs of a part, if its time allows. Fewer than two have no spread.
constexpr uint64_t kFlatOutRuns = 3;

/// What is known of the storage's speed, in bytes a second, and of the time to launch a job.
struct Speeds {
  double write = 0;
  double read = 0;
  double launch_seconds = 0;
};

/// What bounds the data of every part.
struct Room {
  double wanted_bytes = 0;            ///< As `SuiteRecord::wanted_bytes`.
  std::optional<double> free_bytes;   ///< Nothing where the storage does not say.
  std::optional<double> free_files;   ///< Likewise.
  std::optional<double> most_bytes;   ///< From the suite file.
  std::optional<double> run_seconds;  ///< Likewise.

  /// The most that a part may have on storage. It is infinite where nothing limits that.
  [[nodiscard]] double usable_bytes() const;
};

/// What one part is to do.
struct PartPlan {
  double seconds = 0;        ///< For all of it.
  double run_seconds = 0;    ///< Of a timed flat-out run.
  double probe_seconds = 0;  ///< Of a trial of its search.
  double full_seconds = 0;   ///< Of a full run of its search.
  SizedWorkload sized;
  SizeLimit size_limit = SizeLimit::kNone;
  std::string obstacle;  ///< Why not even its least data fits, as a clause. Empty if that fits.
};

/// Plans a part that has so many seconds. `is_generated` says that its data is written once, before its runs.
/// Without `speeds`, the time does not limit the data.
PartPlan plan_part(const SuiteGuide& guide, bool is_generated, double seconds, const Room& room,
                   const std::optional<Speeds>& speeds);

}  // namespace feedbench
