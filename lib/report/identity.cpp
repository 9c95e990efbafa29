#include "report/identity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/files.hpp"
#include "bench/cache_settings.hpp"
#include "bench/listed_mounts.hpp"
#include "machines.hpp"
#include "mlperf/division.hpp"
#include "stored_run.hpp"

namespace feedbench {
namespace {

/// Whether a key belongs to one stage of a kind, such as the number of checkpoints to save or to load.
bool is_stage_key(const Kind& kind, const std::string& key) {
  return std::ranges::any_of(kind.rules.stage_keys,
                             [&](const std::string& prefix) { return key.starts_with(prefix); });
}

/// Empty for a key at its default.
std::string key_value(const StoredRun& run, const std::string& key) {
  return run.keys.contains(key) ? run.keys.at(key) : "";
}

/// The distinct descriptions of a run's hosts, sorted so that the order of the hosts does not matter.
template <class Describe>
std::string describe_hosts(const Summary& summary, const Describe& describe) {
  std::set<std::string> values;
  for (const HostSummary& host : summary.hosts) values.insert(describe(host));
  return join(Strings(values.begin(), values.end()), "; ");
}

/// The same for the mounts under the measured folder. Where it has several, their order does not matter.
std::string describe_measured_mounts(const Summary& summary, std::string (*describe)(const Mount&)) {
  std::set<std::string> values;
  for (const HostSummary& host : summary.hosts) values.insert(describe(host.mount));
  for (const MountedFolder& folder : listed_folders(summary.folders)) {
    if (!summary.mounts.empty()) values.insert(describe(folder.mount));
  }
  return join(Strings(values.begin(), values.end()), "; ");
}

/// The folder that a run measured, as the run recorded it. Nothing is resolved on the machine that reads it.
std::string measured_folder(const StoredRun& run) {
  if (!run.summary.folders.empty()) return run.summary.folders.front().path;
  const std::string key =
      run.summary.kind == kCheckpointKind ? "checkpoint.checkpoint_folder" : "dataset.data_folder";
  const auto unquoted = [&](const std::string& name) {
    std::string value = key_value(run, name);
    std::erase(value, '"');
    return value;
  };
  return join_path(unquoted("storage.storage_root"), unquoted(key));
}

/// SCHEME://BUCKET of a URL.
std::string bucket_of(const std::string& url) {
  return url.substr(0, url.find('/', url_scheme(url).size() + std::string_view("://").size()));
}

/// Names the storage behind a mount, in a way that does not depend on the folder that was used on it.
std::string storage_name(const Mount& mount) {
  if (is_url(mount.point))
    return bucket_of(mount.point) + (mount.source.empty() ? "" : " at " + mount.source);
  // A back end that is not mounted, or data that lies on no storage, has only a type.
  if (mount.options.empty() && mount.source.empty()) return mount.type;
  // A device or an export is the same wherever it is mounted. Many mounts share a source such as "tmpfs".
  const bool source_is_unique =
      mount.source.find_first_of("/:") != std::string::npos && mount.source != "/dev/fuse";
  return fmt::format("{} from {}{}", mount.type, mount.source, source_is_unique ? "" : " at " + mount.point);
}

/// A mount's options and read-ahead. Addresses, ports and descriptors are left out, since the same mount
/// command may give other ones each time.
std::string mount_tuning(const Mount& mount) {
  Strings options = split(mount.options, ",");
  std::erase_if(options, [](const std::string& option) {
    return contains(option, "addr=") || contains(option, "port=") || option.starts_with("fd=");
  });
  if (mount.read_ahead_kib) options.push_back(fmt::format("read-ahead {} KiB", *mount.read_ahead_kib));
  return join(options, ",");
}

Facts work_done_by(const StoredRun& run) {
  const Summary& summary = run.summary;
  Facts work;
  const auto add_count = [&](const char* name, uint64_t count) {
    if (count > 0) work[name] = std::to_string(count);
  };
  if (!run.workload.empty()) work["workload"] = run.workload;
  if (!summary.kind.empty()) work["kind"] = summary.kind;
  add_count("accelerators", summary.ranks);
  add_count("hosts", summary.host_count);
  add_count("files", run.dataset.files);
  add_count("samples per file", run.dataset.samples_per_file);
  if (!run.settings && !run.dataset.mib_per_sample.empty()) work["sample size"] = run.dataset.mib_per_sample;
  if (const auto gib = value_of(summary.figures, kCheckpointSizeFigure))
    work["checkpoint size"] = fmt::format("{:.5g}", *gib);
  if (const auto bytes = value_of(summary.figures, kModelBytesFigure))
    work["model bytes"] = fmt::format("{:.0f}", *bytes);
  return work;
}

void add_storage_facts(Facts& system, const StoredRun& run) {
  const Summary& summary = run.summary;
  if (summary.simulated) {
    system["storage"] = "simulated";
    return;
  }
  // The first release recorded a local file system for an object store too.
  const bool on_object_store = summary.folders.empty() && run.job && !run.job->folders.empty() &&
                               is_url(run.job->folders.front().path);
  if (summary.hosts.empty() || on_object_store) {
    // Only the folder then tells one storage from another. A run that failed early has not even a folder.
    if (!summary.kind.empty()) system["folder"] = measured_folder(run);
    return;
  }
  const std::string several = summary.mounts.empty() ? "" : counted(summary.mounts.size(), "mount") + ": ";
  system["storage"] = several + describe_measured_mounts(summary, storage_name);
  system["mount options"] = describe_measured_mounts(summary, mount_tuning);
  for (const MountedFolder& folder : summary.folders) {
    if (folder.key == summary.folders.front().key) continue;
    const std::string name = storage_name(folder.mount);
    if (name != storage_name(summary.folders.front().mount)) system["storage of " + folder.key] = name;
  }
  if (summary.status != Status::kComplete || summary.kind == kCheckpointKind) return;
  // A run that generates its own data may get a new id each time.
  const bool has_lasting_id =
      !run.dataset_id.empty() && lower(key_value(run, "workflow.generate_data")) != "true";
  system["dataset"] = has_lasting_id ? run.dataset_id : measured_folder(run);
}

void add_client_facts(Facts& system, const StoredRun& run) {
  const Summary& summary = run.summary;
  const Machines& machines = summary.machines;
  const auto [cpus, memory_gib] = total_of_machines(summary);
  if (cpus > 0) {
    const std::string model = processor_model(machines);
    system["client CPUs"] = fmt::format("{} of {}", cpus, model.empty() ? machines.processor : model);
  }
  // The memory is rounded, since it differs by some KiB from one boot to the next.
  if (memory_gib > 0) system["client memory"] = fmt::format("{:.3g} GiB", memory_gib);
  if (summary.hosts.empty()) return;
  system["clients"] = describe_hosts(summary, [](const HostSummary& host) { return host.hostname; });
  system["client kernels"] = describe_hosts(summary, [](const HostSummary& host) { return host.kernel; });
  system["client limits"] = describe_hosts(summary, describe_limits);
  if (run.keys.contains(kKeepCachesKey) && !run.kind->rules.stage_keys.empty())
    system["client caches"] = "kept";
  // The stages of one measurement differ in cache clearing, and a failed run may not have got that far.
  if (summary.status != Status::kComplete || !run.kind->rules.stage_keys.empty()) return;
  system["cache clearing"] = describe_hosts(summary, [](const HostSummary& host) {
    const bool is_recorded = !host.cache_clearing.spelling.empty();
    return is_recorded && host.cache_clearing != ClearingMethod::kNone ? "yes" : "no";
  });
}

/// A run's `own` settings, plus the default of each key that only the `other` run has changed.
Facts with_defaults(const StoredRun& run, Facts own, const Facts& other) {
  for (const auto& entry : other) {
    const Key* key = run.settings ? run.settings->table().find(entry.first) : nullptr;
    if (key != nullptr) own.emplace(entry.first, key->fallback.empty() ? "not set" : key->fallback);
  }
  return own;
}

/// "NAME (VALUE, not OTHER)" for each part that differs.
Strings differing_parts(const Facts& own, const Facts& other, const std::string& absent = "unknown") {
  Facts both = own;
  both.insert(other.begin(), other.end());
  Strings parts;
  for (const auto& entry : both) {
    const std::string& name = entry.first;
    const std::string& value = own.contains(name) ? own.at(name) : absent;
    const std::string& others = other.contains(name) ? other.at(name) : absent;
    if (value != others) parts.push_back(fmt::format("{} ({}, not {})", name, value, others));
  }
  return parts;
}

/// The first few facts in which two runs differ, followed by the number of the rest.
Strings list_differences(const StoredRun& run, const Identity& identity, const StoredRun& other,
                         const Identity& other_identity) {
  constexpr size_t kMostParts = 6;
  Strings parts = differing_parts(identity.work, other_identity.work);
  for (auto& part : describe_changes(identity, other_identity)) parts.push_back(std::move(part));
  const Facts settings = with_defaults(run, identity.settings, other_identity.settings);
  const Facts other_settings = with_defaults(other, other_identity.settings, identity.settings);
  for (const auto& part : differing_parts(settings, other_settings)) parts.push_back("config.yaml's " + part);
  if (parts.size() > kMostParts) {
    const size_t more = parts.size() - kMostParts;
    parts.resize(kMostParts);
    parts.push_back(fmt::format("{} more", more));
  }
  return parts;
}

/// The reason for a run whose series or search is not that of the other run.
std::string explain_other_campaign(const StoredRun& run, const StoredRun& other) {
  if (run.is_from_search()) return "it is part of another search";
  if (run.is_from_mix() || other.is_from_mix()) return "each run of a mix stands by itself";
  if (!run.summary.campaign) return "it is not part of that series";
  return other.summary.campaign ? "it is part of another series" : "it is part of a series";
}

}  // namespace

std::string processor_model(const Machines& machines) {
  Facts cpuinfo(machines.cpuinfo.begin(), machines.cpuinfo.end());
  if (cpuinfo.contains("model name")) return cpuinfo["model name"];
  if (!cpuinfo.contains("CPU part")) return "";
  return fmt::format("{} (implementer {}, part {})", machines.processor, cpuinfo["CPU implementer"],
                     cpuinfo["CPU part"]);
}

bool is_location_key(std::string_view key) {
  return has(
      {"dataset.data_folder", "checkpoint.checkpoint_folder", "kvcache.cache_dir", "storage.storage_root"},
      key);
}

Identity identity_of(const StoredRun& run) {
  Identity identity{
      .work = work_done_by(run), .labels = run.summary.labels, .met_goal = run.summary.met_goal};
  for (const auto& [key, value] : run.keys) {
    if (!is_incidental(key) && !is_location_key(key) && !is_stage_key(*run.kind, key))
      identity.settings[key] = value;
  }
  add_storage_facts(identity.system, run);
  add_client_facts(identity.system, run);
  const auto& campaign = run.summary.campaign;
  if (campaign) identity.campaign = (run.is_from_search() ? "search " : "series ") + campaign->id;
  return identity;
}

Strings describe_changes(const Identity& now, const Identity& before) {
  Strings parts;
  for (const auto& part : differing_parts(now.labels, before.labels, "none"))
    parts.push_back("the label " + part);
  for (auto& part : differing_parts(now.system, before.system)) parts.push_back(std::move(part));
  return parts;
}

Strings describe_other_job(const StoredRun& run, const StoredRun& other) {
  const auto job_of = [](const StoredRun& each) {
    Identity identity = identity_of(each);
    return Identity{.work = std::move(identity.work), .settings = std::move(identity.settings)};
  };
  return list_differences(run, job_of(run), other, job_of(other));
}

std::string explain_difference(const StoredRun& run, const StoredRun& other) {
  if (!run.settings && other.settings) return run.configuration_fault;
  if (run.settings && !other.settings)
    return fmt::format("its settings cannot be compared with those of {}: {}", other.name,
                       other.configuration_fault);
  const Identity identity = identity_of(run);
  const Identity other_identity = identity_of(other);
  const Strings differences = list_differences(run, identity, other, other_identity);
  Strings reasons;
  if (!differences.empty()) reasons.push_back("it differs in " + listed(differences, "and"));
  if (identity.campaign != other_identity.campaign) reasons.push_back(explain_other_campaign(run, other));
  if (run.summary.goal && other.summary.goal && identity.met_goal != other_identity.met_goal)
    reasons.emplace_back(identity.met_goal ? "it met its target" : "it missed its target");
  return join(reasons, "; ");
}

}  // namespace feedbench
