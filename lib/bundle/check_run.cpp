// Checks one run of a bundle: that its summary follows from its records, its log and its configuration.

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/redactor.hpp"
#include "base/version.hpp"
#include "check.hpp"
#include "config/yaml_input.hpp"
#include "mlperf/audit.hpp"
#include "mlperf/division.hpp"
#include "report/result_rules.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

std::string outcome_word(std::optional<bool> passed) {
  if (!passed) return "unknown";
  return *passed ? "met" : "not met";
}

/// The first release judged a division by the settings alone, whatever the number of ranks. A summary with
/// such a division is no forgery, and the report has the division that is right today.
bool has_outdated_division(const Registry& registry, const StoredRun& run) {
  if (!run.summary.rules || !run.settings || !run.job || run.summary.version == version()) return false;
  const Edition edition = edition_of(run, "");
  const StoredEnum<DivisionName>& stored = run.summary.rules->division;
  return stored != assess_run(registry, edition, run).division &&
         stored == judge_division(edition, registry, *run.settings, *run.job).name;
}

/// The first release put no run of MLPerf Storage v3.0's own workload files in a division.
bool has_understated_division(const Registry& registry, const StoredRun& run) {
  if (!run.is_by_first_release() || !run.summary.rules) return false;
  const Assessment& stored = *run.summary.rules;
  return was_put_in_no_division(stored.edition, stored.division.spelling) &&
         assess_run(registry, edition_of(run, ""), run).division != DivisionName::kNone;
}

Strings faults_in_rules(const Registry& registry, const StoredRun& run) {
  if (!run.summary.rules || run.summary.rules->edition.empty())
    return {"its summary has no `feedbench.rules`"};
  const Assessment& stored = *run.summary.rules;
  const Assessment computed = assess_run(registry, edition_of(run, ""), run);
  const bool is_this_version = run.summary.version == version();
  Strings faults;
  if (stored.division != computed.division) {
    faults.push_back(fmt::format("feedbench/rules/division is {}, but its configuration gives {}",
                                 stored.division.spelling, computed.division.spelling));
  }
  for (const RuleCheck& check : computed.checks) {
    const auto stated = std::ranges::find(stored.checks, check.name, &RuleCheck::name);
    if (stated == stored.checks.end()) {
      if (is_this_version) faults.push_back(fmt::format("its summary lacks the check of {}", check.name));
    } else if (stated->passed != check.passed) {
      faults.push_back(fmt::format("its summary has the check of {} as {}, but it is {}: {}", check.name,
                                   outcome_word(stated->passed), outcome_word(check.passed), check.detail));
    } else if (is_this_version && text_of(stated->detail) != text_of(check.detail)) {
      // Compared as JSON, which replaces the bytes of a name that is not UTF-8.
      faults.push_back(fmt::format("its summary says of {} `{}`, but its configuration gives `{}`",
                                   check.name, stated->detail, check.detail));
    }
  }
  return faults;
}

/// config.yaml is the workload with the overrides applied, so applying them again must change nothing.
Strings faults_in_overrides(const Settings& settings, const StoredRun& run) {
  const std::string path = join_path(config_folder_of(run.folder), "overrides.yaml");
  Settings overridden = settings;
  for (const auto& item : list_file(read_stored_file(path), "overrides.yaml")) {
    const bool is_blanked = contains(item, kRedacted) || is_secret_name(item.substr(0, item.find('=')));
    if (!item.starts_with("workload=") && !is_blanked) overridden.apply(item);
  }
  Strings faults;
  for (const Setting& setting : overridden.differences_from(settings)) {
    // To the first release these two were one key.
    const bool was_merged = run.is_by_first_release() && (setting.key.ends_with(".storage_library") ||
                                                          setting.key.ends_with(".uri_scheme"));
    if (!is_location_key(setting.key) && !is_incidental(setting.key) && !was_merged)
      faults.push_back(
          fmt::format("overrides.yaml sets {} to {}, but config.yaml does not", setting.key, setting.value));
  }
  return faults;
}

/// Claims in a summary that its configuration does not support. Each would make the storage look better.
Strings faults_in_storage(const Registry& registry, const Job& job, const StoredRun& run) {
  Strings faults;
  if (run.summary.simulated != registry.measured_backend(job).traits.simulated)
    faults.emplace_back("feedbench/simulated is not what its configuration gives");
  const Summary& summary = run.summary;
  if (!summary.folders.empty() && !summary.hosts.empty() &&
      summary.folders[0].mount.type != summary.hosts[0].mount.type)
    faults.emplace_back("feedbench/folders has another file system than the first host has");
  const auto is_measured = [&](const Location& folder) { return folder.key == job.folders.front().key; };
  const auto listed_mounts = std::ranges::count_if(job.folders, is_measured);
  if (std::ssize(summary.mounts) != (listed_mounts > 1 ? listed_mounts : 0))
    faults.emplace_back("feedbench/mounts has another number of mounts than its configuration lists");
  if (run.summary.storage.direct && !job.values.get<StorageSettings>().direct())
    faults.emplace_back("feedbench/storage/direct is true, but its configuration does not ask for O_DIRECT");
  if (run.summary.storage.direct_writes && !job.values.get<StorageSettings>().direct_saves())
    faults.emplace_back("feedbench/storage/direct_writes is true, but its storage type is not direct_fs");
  const Json document = read_json(join_path(run.folder, "summary.json"));
  if (member_text(document, "feedbench/checkpoints/fsync") == "true" &&
      !run.keys.contains("checkpoint.fsync"))
    faults.emplace_back("feedbench/checkpoints/fsync is true, but its configuration does not ask for it");
  return faults;
}

/// Runs the checks of one run, and enters what they find under the run's name.
class RunChecker {
 public:
  RunChecker(const Registry& registry, const StoredRun& run, const std::string& name, BundleCheck& check)
      : registry_(registry), run_(run), name_(name), check_(check) {}

  /// Returns the number of recorded steps from which the figures were recomputed.
  uint64_t check_all() {
    if (!run_.is_by_feedbench()) {
      check_.warnings.push_back(name_ +
                                " is another program's: only its means were recomputed, from its epochs");
      add_faults([&] { return audit_means(run_.folder).faults; });
      return 0;
    }
    add_faults([&] { return audit_figures(run_.folder).faults; });
    check_log();
    const bool can_recompute = run_.kind->audit != nullptr;
    if (!can_recompute) {
      check_.warnings.push_back(fmt::format(
          "{} is of the kind {}, whose figures this program cannot recompute", name_, run_.summary.kind));
    }
    if (!run_.settings || !run_.job) {
      if (can_recompute) add_fault(run_.configuration_fault);
      return 0;
    }
    const Settings& settings = *run_.settings;
    const Job& job = *run_.job;
    add_faults([&] { return faults_in_overrides(settings, run_); });
    add_faults([&] { return faults_in_storage(registry_, job, run_); });
    add_faults([&] { return check_rules(); });
    return can_recompute ? recompute_figures(job) : 0;
  }

 private:
  void add_fault(const std::string& fault) { check_.faults.push_back(fmt::format("{}: {}", name_, fault)); }

  /// Enters the faults that `find` returns. An exception is a fault too, so that a damaged file ends only the
  /// part of the check that needs the file.
  template <class Find>
  void add_faults(const Find& find) {
    try {
      for (const auto& fault : find()) add_fault(fault);
    } catch (const std::exception& error) {
      add_fault(error.what());
    }
  }

  /// The first release packed only logs whose names end in ".log", so any other may be missing.
  void check_log() {
    const std::string log_name = run_.log_name();
    if (log_name.ends_with(".log") || path_exists(join_path(run_.folder, log_name))) {
      add_faults([&] { return audit_log(run_.folder, log_name).faults; });
    } else {
      check_.warnings.push_back(
          fmt::format("{} lacks its log, {}, which the first release did not pack", name_, log_name));
    }
  }

  /// Returns the faults in what the summary says of the rules.
  Strings check_rules() {
    if (has_understated_division(registry_, run_)) return {};
    if (!has_outdated_division(registry_, run_)) return faults_in_rules(registry_, run_);
    check_.warnings.push_back(name_ +
                              ": its summary names a division that does not allow its number of ranks");
    return {};
  }

  /// Has the run's kind audit its records, and returns the number of steps in them.
  uint64_t recompute_figures(const Job& job) {
    uint64_t steps = 0;
    add_faults([&] {
      Audit audit = run_.kind->audit(job, registry_, run_.folder);
      steps = audit.steps;
      return std::move(audit.faults);
    });
    return steps;
  }

  const Registry& registry_;
  const StoredRun& run_;
  const std::string& name_;
  BundleCheck& check_;
};

}  // namespace

bool was_put_in_no_division(const std::string& edition, const std::string& division) {
  return edition == "v3.0" && division == name_of(DivisionName::kNone);
}

uint64_t check_run_files(const Registry& registry, const StoredRun& run, const std::string& name,
                         BundleCheck& check) {
  return RunChecker(registry, run, name, check).check_all();
}

}  // namespace feedbench
