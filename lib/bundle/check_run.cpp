// One run of a bundle, checked.

#include <fmt/core.h>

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

/// The first release judged a division by the settings alone, whatever the number of ranks. Its summary is
/// then no forgery, and the report has the division that holds.
bool has_outdated_division(const Registry& registry, const StoredRun& run) {
  if (!run.summary.rules || !run.settings || !run.job || run.summary.version == version()) return false;
  const Edition edition = edition_of(run, "");
  const std::string& stored = run.summary.rules->division;
  return stored != assess_run(registry, edition, run).division &&
         stored == judge_division(edition, registry, *run.settings, *run.job).name;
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
                                 stored.division, computed.division));
  }
  for (const RuleCheck& check : computed.checks) {
    const auto own = std::ranges::find(stored.checks, check.name, &RuleCheck::name);
    if (own == stored.checks.end()) {
      if (is_this_version) faults.push_back(fmt::format("its summary lacks the check of {}", check.name));
    } else if (own->passed != check.passed) {
      faults.push_back(fmt::format("its summary has the check of {} as {}, but it is {}: {}", check.name,
                                   outcome_word(own->passed), outcome_word(check.passed), check.detail));
    } else if (is_this_version && text_of(own->detail) != text_of(check.detail)) {
      // Compared as JSON, which replaces the bytes of a name that is not UTF-8.
      faults.push_back(fmt::format("its summary says of {} `{}`, but its configuration gives `{}`",
                                   check.name, own->detail, check.detail));
    }
  }
  return faults;
}

/// The merged workload must already hold what the overrides set.
Strings faults_in_overrides(const Settings& settings, const std::string& folder) {
  const std::string path = join_path(config_folder_of(folder), "overrides.yaml");
  Settings overridden = settings;
  for (const auto& item : list_file(read_stored_file(path), "overrides.yaml")) {
    const bool is_blanked = contains(item, kRedacted) || is_secret_name(item.substr(0, item.find('=')));
    if (!item.starts_with("workload=") && !is_blanked) overridden.apply(item);
  }
  Strings faults;
  for (const Setting& setting : overridden.differences_from(settings)) {
    if (!is_location(setting.key) && !is_incidental(setting.key))
      faults.push_back(
          fmt::format("overrides.yaml sets {} to {}, but config.yaml does not", setting.key, setting.value));
  }
  return faults;
}

/// Each of these would make the storage seem to have done more than it did.
Strings faults_in_storage(const Registry& registry, const Job& job, const StoredRun& run) {
  Strings faults;
  if (run.summary.simulated != registry.measured_backend(job).traits.simulated)
    faults.emplace_back("feedbench/simulated is not what its configuration gives");
  const Summary& summary = run.summary;
  if (!summary.folders.empty() && !summary.hosts.empty() &&
      summary.folders[0].mount.type != summary.hosts[0].mount.type)
    faults.emplace_back("feedbench/folders has another file system than the first host has");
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

}  // namespace

uint64_t check_run_files(const Registry& registry, const StoredRun& run, const std::string& name,
                         BundleCheck& check) {
  uint64_t steps = 0;
  // A damaged file ends only the part that needs it.
  const auto add_faults = [&](const auto& find) {
    try {
      for (const auto& fault : find()) check.faults.push_back(fmt::format("{}: {}", name, fault));
    } catch (const std::exception& error) {
      check.faults.push_back(fmt::format("{}: {}", name, error.what()));
    }
  };
  if (!run.is_ours()) {
    check.warnings.push_back(name + " is another program's: only its means were recomputed, from its epochs");
    add_faults([&] { return audit_means(run.folder).faults; });
    return steps;
  }
  add_faults([&] { return audit_figures(run.folder).faults; });
  if (run.log_name().ends_with(".log") || path_exists(join_path(run.folder, run.log_name()))) {
    add_faults([&] { return audit_log(run.folder, run.log_name()).faults; });
  } else {
    check.warnings.push_back(
        fmt::format("{} lacks its log, {}, which the first release did not pack", name, run.log_name()));
  }
  if (run.kind->audit == nullptr) {
    check.warnings.push_back(fmt::format("{} is of the kind {}, whose figures this program cannot recompute",
                                         name, run.summary.kind));
  }
  if (!run.settings || !run.job) {
    if (run.kind->audit != nullptr)
      check.faults.push_back(fmt::format("{}: {}", name, run.configuration_fault));
    return steps;
  }
  const Settings& settings = *run.settings;
  const Job& job = *run.job;
  add_faults([&] { return faults_in_overrides(settings, run.folder); });
  add_faults([&] { return faults_in_storage(registry, job, run); });
  add_faults([&] {
    if (!has_outdated_division(registry, run)) return faults_in_rules(registry, run);
    check.warnings.push_back(name + ": its summary names a division that does not allow its number of ranks");
    return Strings();
  });
  if (run.kind->audit == nullptr) return steps;
  add_faults([&] {
    Audit audit = run.kind->audit(job, registry, run.folder);
    steps = audit.steps;
    return std::move(audit.faults);
  });
  return steps;
}

}  // namespace feedbench
