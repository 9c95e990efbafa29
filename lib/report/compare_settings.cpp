// Finds the settings and the work in which compared systems differ.

#include <fmt/format.h>

#include <algorithm>

#include "bench/listed_mounts.hpp"
#include "bench/numa.hpp"
#include "comparison.hpp"
#include "machines.hpp"
#include "mlperf/division.hpp"
#include "stored_run.hpp"

namespace feedbench {
namespace {

/// Stands for a key that a system did not set.
constexpr const char* kDefaultValue = "default";

template <class T>
std::string text_or_unknown(const std::optional<T>& value) {
  return value ? fmt::format("{}", *value) : "unknown";
}

/// The clients' tuning, with the distinct values over all hosts and runs.
Facts tuning_of(const Result& result) {
  std::map<std::string, std::set<std::string>> seen{
      {"kernel", {}},          {"file system", {}},    {"mount source", {}},      {"mount options", {}},
      {"read-ahead, KiB", {}}, {"cache clearing", {}}, {"served from cache", {}}, {"links, Mbit/s", {}},
      {"client limits", {}}};
  const auto add_mount = [&](const Mount& mount) {
    seen.at("file system").insert(mount.type);
    seen.at("mount source").insert(mount.source);
    seen.at("mount options").insert(mount.options);
    seen.at("read-ahead, KiB").insert(text_or_unknown(mount.read_ahead_kib));
  };
  for (const StoredRun& run : result.runs) {
    for (const MountedFolder& folder : listed_folders(run.summary.folders)) {
      if (!run.summary.mounts.empty()) add_mount(folder.mount);
    }
    for (const HostSummary& host : run.summary.hosts) {
      seen.at("kernel").insert(host.kernel);
      add_mount(host.mount);
      seen.at("cache clearing").insert(host.cache_clearing.spelling);
      seen.at("served from cache").insert(text_or_unknown(host.served_from_cache));
      seen.at("client limits").insert(describe_limits(host));
      for (const Link& link : host.links) seen.at("links, Mbit/s").insert(text_or_unknown(link.megabits));
    }
    seen["client memory, GiB"].insert(fmt::format("{:.0f}", run.clients.memory_gib));
  }
  Facts tuning;
  for (const auto& [label, values] : seen) tuning[label] = join_distinct(values);
  return tuning;
}

/// Each fact whose value is not the same for all systems, unless it cannot affect the measurement.
/// `effective` is left empty.
std::vector<SettingDifference> find_differing_facts(const std::vector<Facts>& systems) {
  std::set<std::string> names;
  for (const Facts& facts : systems) {
    for (const auto& entry : facts) names.insert(entry.first);
  }
  std::vector<SettingDifference> differences;
  for (const auto& name : names) {
    if (is_incidental(name)) continue;
    Strings values;
    for (const Facts& facts : systems)
      values.push_back(facts.contains(name) ? facts.at(name) : kDefaultValue);
    const std::set<std::string> distinct(values.begin(), values.end());
    if (distinct.size() > 1) differences.push_back({.name = name, .stated = std::move(values)});
  }
  return differences;
}

/// The value that a run had for `name`. The word "default" would mislead a reader, since a key's default is
/// not always what the built-in workload sets.
std::string effective_value(const Registry& registry, const StoredRun& run, const std::string& name,
                            const std::string& stated) {
  if (run.keys.contains(name) || name.starts_with("label ") || stated != kDefaultValue) return stated;
  const Key* key = registry.keys().find(name);
  if (key == nullptr || !run.settings) return "unknown";
  return key->fallback.empty() ? "not set" : key->fallback;
}

/// The workload and its scale, which are known even of a run without a configuration.
Facts scale_of(const StoredRun& run) {
  Facts scale{{"workload", run.workload},
              {"accelerators", std::to_string(run.clients.accelerators)},
              {"files", std::to_string(run.dataset.files)},
              {"simulated storage", run.summary.simulated ? "yes" : "no"}};
  if (const auto bytes = value_of(run.summary.figures, kModelBytesFigure))
    scale["model bytes"] = fmt::format("{:.0f}", *bytes);
  return scale;
}

/// The keys that say what a system was asked to do, as opposed to how it was tuned for that.
Facts work_keys_of(const StoredRun& run) {
  Facts work;
  for (const auto& [key, value] : run.keys) {
    if (is_work_key(key)) work[key] = value;
  }
  return work;
}

}  // namespace

bool is_work_key(const std::string& key) {
  // The keys that MLPerf's closed division lets a submitter change are tuning by definition.
  static const Strings tunable = find_edition("v1.0", "").closed;
  const bool is_tuning = has(tunable, key) || key.starts_with("storage.") ||
                         has({"reader.odirect", "reader.io_depth", kNumaKey, "kvcache.concurrency",
                              "vector.concurrency", "vector.threads"},
                             key);
  return !is_tuning && !is_location_key(key) && !is_incidental(key);
}

std::string join_distinct(std::set<std::string> values) {
  values.erase("");
  return values.empty() ? "unknown" : join(Strings(values.begin(), values.end()), "; ");
}

std::vector<SettingDifference> setting_differences(const Registry& registry,
                                                   const std::vector<Result>& systems) {
  Facts no_labels;
  for (const Result& result : systems) {
    for (const auto& label : result.identity.labels) no_labels["label " + label.first] = "none";
  }
  std::vector<Facts> settings;
  for (const Result& result : systems) {
    Facts facts = tuning_of(result);
    for (const auto& [name, value] : result.identity.labels) facts["label " + name] = value;
    facts.insert(no_labels.begin(), no_labels.end());
    facts.insert(result.first().keys.begin(), result.first().keys.end());
    settings.push_back(std::move(facts));
  }
  std::vector<SettingDifference> differences = find_differing_facts(settings);
  for (SettingDifference& difference : differences) {
    for (size_t i = 0; i < systems.size(); ++i) {
      difference.effective.push_back(
          effective_value(registry, systems[i].first(), difference.name, difference.stated[i]));
    }
  }
  return differences;
}

Facts work_facts_of(const StoredRun& run) {
  Facts facts = work_keys_of(run);
  facts.merge(scale_of(run));
  return facts;
}

Strings work_differences(const RunPointers& runs) {
  // Without its configuration only a run's overrides are known, and those cannot be compared with all keys.
  const bool all_keys_are_known =
      std::ranges::all_of(runs, [](const StoredRun* run) { return run->settings.has_value(); });
  const bool all_are_of_searches = std::ranges::all_of(runs, &StoredRun::is_from_search);
  std::vector<Facts> work;
  for (const StoredRun* run : runs) {
    Facts facts = all_keys_are_known ? work_facts_of(*run) : scale_of(*run);
    if (all_are_of_searches) {
      facts.erase("accelerators");
      facts.erase("files");
      if (const auto& goal = run->summary.goal) facts.erase(goal->load.key);
    }
    work.push_back(std::move(facts));
  }
  Strings names;
  for (const SettingDifference& difference : find_differing_facts(work)) names.push_back(difference.name);
  return names;
}

}  // namespace feedbench
