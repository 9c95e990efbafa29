#pragma once

// The parts of a bundle's check, which `bundle` also makes before it publishes one.

#include "os/command_watch.hpp"
#include "tree.hpp"

namespace feedbench {

/// What a check has found. Each fault or warning begins with the path in the bundle that it is about.
struct BundleCheck {
  /// A result that could be read.
  struct Checked {
    std::string folder;
    std::string division;
    bool counts = false;
    Strings objections;
  };

  Strings faults;
  Strings warnings;  ///< What could not be checked, and what does not count.
  std::vector<Checked> results;
  uint64_t runs = 0;
  uint64_t recomputed_runs = 0;
  uint64_t steps = 0;
};

/// Checks the folder of a bundle. Throws when its bundle.json cannot be read, or is of a later format.
BundleCheck check_bundle_folder(const Registry& registry, const std::string& root, const DeferredStop& stop);

/// Holds a run's summary to its records, its log and its configuration. `name` stands for the run. Returns
/// the steps that it went through.
uint64_t check_run_files(const Registry& registry, const StoredRun& run, const std::string& name,
                         BundleCheck& check);

/// Holds the three files of the report in `folder` to `computed`, which is what its runs give. They must be
/// equal if this version is their `writer`; another may have other wording and fewer parts. `name` stands for
/// the folder. Returns whether the result counts by the checks that its writer knew.
bool check_report_files(const std::string& folder, const std::string& name, const std::string& writer,
                        const Result& result, const ReportFiles& computed, BundleCheck& check);

/// The faults in a page that another version wrote: figures and outcomes that neither the page `computed` nor
/// the `report` that was stored beside it bears out.
Strings faults_in_page(const std::string& page, const std::string& computed, const Result& result,
                       const Json& report);

}  // namespace feedbench
