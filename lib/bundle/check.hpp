#pragma once

// The parts of `bundle --check`. `bundle` makes the same check before it publishes a bundle.

#include "layout.hpp"
#include "listing.hpp"
#include "os/command_watch.hpp"

namespace feedbench {

/// What a check has found. A fault or warning about a file or folder begins with its path in the bundle.
struct BundleCheck {
  Strings faults;                    ///< The bundle passes if there are none.
  Strings warnings;                  ///< What could not be checked, and which results do not meet the rules.
  std::vector<ListedItem> results;   ///< Those that could be read, as their runs give them.
  std::vector<ListedItem> searches;  ///< Those that could be read. The counts below leave out their runs.
  uint64_t uncounted_results = 0;    ///< Those of `results` that do not meet the rules.
  uint64_t runs = 0;                 ///< The runs that were checked, without warm-ups and failed runs.
  uint64_t recomputed_runs = 0;      ///< Those of `runs` whose figures were recomputed from their records.
  uint64_t steps = 0;                ///< The recorded steps from which the figures were recomputed.
};

/// Checks the bundle whose top folder is `root`. A result that cannot be read is a fault, and no error.
/// Throws an Error when bundle.json cannot be read or has an unknown format version, when the checksums
/// cannot be computed or read, and when a stop signal arrives.
BundleCheck check_bundle_folder(const Registry& registry, const std::string& root, const DeferredStop& stop);

/// Checks a run's summary against its records, its log and its configuration, and adds faults and warnings
/// that begin with `name` to `check`. A damaged file is a fault, and no error. Returns the number of recorded
/// steps from which it recomputed the figures.
uint64_t check_run_files(const Registry& registry, const StoredRun& run, const std::string& name,
                         BundleCheck& check);

/// A result's report as it lies in a bundle.
struct StoredReport {
  std::string folder;  ///< The path of the folder with its three files.
  std::string name;    ///< That folder's path in the bundle, for messages.
  std::string writer;  ///< The version of feedbench that wrote the bundle.
};

/// Checks a stored report against `computed`, the report that the runs of `result` give, and adds faults and
/// warnings to `check`. A report by this version must be equal; one by another version may have other wording
/// and fewer parts. Returns whether the result meets the rules by the checks that the report's writer knew.
/// Throws when a file cannot be read, or the JSON file lacks feedbench's part.
bool check_report_files(const StoredReport& stored, const Result& result, const ReportFiles& computed,
                        BundleCheck& check);

/// The faults in an HTML `page` that another version wrote: figures and outcomes that are neither in this
/// version's page, `computed`, nor in the JSON `report` that was stored beside it. `report` must have a
/// result.
Strings faults_in_page(const std::string& page, const std::string& computed, const Result& result,
                       const Json& report);

/// Whether a result of the first release with that edition and division may belong in a division today.
bool was_put_in_no_division(const std::string& edition, const std::string& division);

}  // namespace feedbench
