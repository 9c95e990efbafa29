#include "report/identity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/files.hpp"
#include "mlperf/division.hpp"

namespace feedbench {
namespace {

bool is_of_one_stage(const Kind& kind, const std::string& key) {
  return std::ranges::any_of(kind.rules.stage_keys,
                             [&](const std::string& start) { return key.starts_with(start); });
}

std::string key_value(const StoredRun& run, const std::string& key) {
  return run.keys.contains(key) ? run.keys.at(key) : "";
}

/// The distinct values over a run's hosts, in an order that does not depend on theirs.
template <class Describe>
std::string over_hosts(const Summary& summary, const Describe& describe) {
  std::set<std::string> values;
  for (const HostSummary& host : summary.hosts) values.insert(describe(host));
  return join(Strings(values.begin(), values.end()), "; ");
}

/// The folder that a run measured. It does not depend on the machine that reads the run.
std::string measured_folder(const StoredRun& run) {
  if (!run.summary.folders.empty()) return run.summary.folders.front().path;
  const std::string key =
      run.summary.kind == kCheckpointKind ? "checkpoint.checkpoint_folder" : "dataset.data_folder";
  const auto plain = [&](const std::string& name) {
    std::string value = key_value(run, name);
    std::erase(value, '"');
    return value;
  };
  return join_path(plain("storage.storage_root"), plain(key));
}

/// SCHEME://BUCKET of a URL.
std::string bucket_of(const std::string& url) {
  return url.substr(0, url.find('/', url_scheme(url).size() + std::string_view("://").size()));
}

std::string storage_name(const Mount& mount) {
  if (is_url(mount.point))
    return bucket_of(mount.point) + (mount.source.empty() ? "" : " at " + mount.source);
  // Back ends that are not mounted, and data that lies on no storage.
  if (mount.options.empty() && mount.source.empty()) return mount.type;
  // A device or an export is the same wherever it is mounted. Many mounts share a source such as "tmpfs".
  const bool source_is_unique =
      mount.source.find_first_of("/:") != std::string::npos && mount.source != "/dev/fuse";
  return fmt::format("{} from {}{}", mount.type, mount.source, source_is_unique ? "" : " at " + mount.point);
}

/// Without the addresses, which the same command may resolve differently at each mount.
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
  return work;
}

void add_storage(Facts& system, const StoredRun& run) {
  const Summary& summary = run.summary;
  if (summary.simulated) {
    system["storage"] = "simulated";
    return;
  }
  // The first release recorded a local file system for an object store too.
  const bool on_store = summary.folders.empty() && run.job && !run.job->folders.empty() &&
                        is_url(run.job->folders.front().path);
  if (summary.hosts.empty() || on_store) {
    // Nothing else tells one storage from another. Of a run that failed early, not even this is known.
    if (!summary.kind.empty()) system["folder"] = measured_folder(run);
    return;
  }
  system["storage"] = over_hosts(summary, [](const HostSummary& host) { return storage_name(host.mount); });
  system["mount options"] =
      over_hosts(summary, [](const HostSummary& host) { return mount_tuning(host.mount); });
  for (const MountedFolder& folder : summary.folders) {
    if (const std::string name = storage_name(folder.mount);
        name != storage_name(summary.folders.front().mount))
      system["storage of " + folder.key] = name;
  }
  if (summary.status != Status::kComplete || summary.kind == kCheckpointKind) return;
  // A run that generates its own data may get a new id each time.
  const bool has_lasting_id =
      !run.dataset_id.empty() && lower(key_value(run, "workflow.generate_data")) != "true";
  system["dataset"] = has_lasting_id ? run.dataset_id : measured_folder(run);
}

void add_clients(Facts& system, const StoredRun& run) {
  const Summary& summary = run.summary;
  const Machines& machines = summary.machines;
  // In old summaries of several hosts only the sums are right.
  if (const uint64_t cpus = std::accumulate(machines.cpus.begin(), machines.cpus.end(), uint64_t{0});
      cpus > 0) {
    const auto model = std::ranges::find(machines.cpuinfo, "model name", &Properties::value_type::first);
    system["client CPUs"] =
        fmt::format("{} of {}", cpus, model == machines.cpuinfo.end() ? machines.processor : model->second);
  }
  // A host's memory differs by some KiB from one boot to the next.
  if (const double gib = std::accumulate(machines.memory_gib.begin(), machines.memory_gib.end(), 0.0);
      gib > 0)
    system["client memory"] = fmt::format("{:.3g} GiB", gib);
  if (summary.hosts.empty()) return;
  system["clients"] = over_hosts(summary, [](const HostSummary& host) { return host.hostname; });
  system["client kernels"] = over_hosts(summary, [](const HostSummary& host) { return host.kernel; });
  // Stages differ in this by their nature, and a run that has failed may not have come so far.
  if (summary.status != Status::kComplete || !run.kind->rules.stage_keys.empty()) return;
  system["cache clearing"] = over_hosts(summary, [](const HostSummary& host) {
    return host.use.cache_clearing.empty() || host.use.cache_clearing == "none" ? "no" : "yes";
  });
}

/// A run's settings, with the value of each default that another run has changed.
Facts settings_beside(const StoredRun& run, Facts own, const Facts& other) {
  for (const auto& entry : other) {
    const Key* key = run.settings ? run.settings->table().find(entry.first) : nullptr;
    if (key != nullptr) own.emplace(entry.first, key->fallback.empty() ? "not set" : key->fallback);
  }
  return own;
}

/// "NAME (VALUE, not OTHER)" for each part that differs.
Strings differing_parts(const Facts& own, const Facts& other) {
  const std::string absent = "unknown";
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

}  // namespace

bool is_location(std::string_view key) {
  return has({"dataset.data_folder", "checkpoint.checkpoint_folder", "storage.storage_root"}, key);
}

Identity identity_of(const StoredRun& run) {
  Identity identity{.work = work_done_by(run), .met_goal = run.summary.met_goal};
  for (const auto& [key, value] : run.keys) {
    if (!is_incidental(key) && !is_location(key) && !is_of_one_stage(*run.kind, key))
      identity.settings[key] = value;
  }
  add_storage(identity.system, run);
  add_clients(identity.system, run);
  if (const auto& campaign = run.summary.campaign)
    identity.campaign = (run.is_of_search() ? "search " : "series ") + campaign->id;
  return identity;
}

std::string why_apart(const StoredRun& run, const StoredRun& other) {
  constexpr size_t kMostParts = 6;
  if (!run.settings && other.settings) return run.configuration_fault;
  if (run.settings && !other.settings)
    return fmt::format("its settings cannot be compared with those of {}: {}", other.name,
                       other.configuration_fault);
  const Identity own = identity_of(run);
  const Identity others = identity_of(other);
  Strings parts = differing_parts(own.work, others.work);
  for (auto& part : differing_parts(own.system, others.system)) parts.push_back(std::move(part));
  for (const auto& part : differing_parts(settings_beside(run, own.settings, others.settings),
                                          settings_beside(other, others.settings, own.settings)))
    parts.push_back("config.yaml's " + part);
  if (parts.size() > kMostParts) {
    const size_t more = parts.size() - kMostParts;
    parts.resize(kMostParts);
    parts.push_back(fmt::format("{} more", more));
  }
  Strings reasons;
  if (!parts.empty()) reasons.push_back("it differs in " + listed(parts, "and"));
  if (own.campaign != others.campaign) {
    std::string reason = others.campaign.empty() ? "it is part of a series" : "it is part of another series";
    if (own.campaign.empty()) reason = "it is not part of that series";
    if (run.is_of_search()) reason = "it is part of another search";
    reasons.push_back(reason);
  }
  if (own.met_goal != others.met_goal)
    reasons.emplace_back(own.met_goal ? "it met its target" : "it missed its target");
  return join(reasons, "; ");
}

}  // namespace feedbench
