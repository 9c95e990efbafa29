// One run's folder, read.

#include "stored_run.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/redactor.hpp"
#include "config/yaml_input.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

void read_overrides(StoredRun& run, const std::string& folder) {
  const std::string path = join_path(folder, "overrides.yaml");
  if (!path_exists(path)) return;
  for (const auto& item : list_file(read_stored_file(path, kLargestYaml), path)) {
    const size_t equals = std::min(item.find('='), item.size() - 1);
    const std::string key = item.substr(0, equals);
    if (key == "workload") run.workload = item.substr(equals + 1);
    if (const size_t dot = key.find("workload."); dot != std::string::npos && !is_secret_name(key))
      run.keys[key.substr(key.find('.', dot) + 1)] = redacted(item.substr(equals + 1));
  }
}

void read_configuration(const Registry& registry, StoredRun& run) {
  const std::string folder = config_folder_of(run.folder);
  if (!folder.empty()) read_overrides(run, folder);
  const std::string path = join_path(folder, "config.yaml");
  if (folder.empty() || !path_exists(path)) {
    run.configuration_fault = "its config.yaml is missing";
    return;
  }
  try {
    const Settings settings = Settings::from_stored_yaml(
        registry.keys(), read_stored_file(path, kLargestYaml), run.workload + ".yaml");
    const Values values = settings.values("/");
    if (run.workload.empty()) run.workload = values.text("model.name");
    run.keys.clear();
    for (const Setting& setting : settings.differences_from(Settings(registry.keys())))
      run.keys[setting.key] = is_url(setting.value) ? redacted(setting.value) : setting.value;
    run.settings = settings;
  } catch (const Error& error) {
    // Another program's workload may have keys that feedbench refuses. Its overrides stand in.
    run.configuration_fault =
        "its config.yaml is damaged, or is not one that feedbench reads: " + error.cause;
  }
}

void resolve_configuration(const Registry& registry, StoredRun& run) {
  try {
    if (run.settings) run.job = resolve_job(registry, {.kind = run.summary.kind, .settings = *run.settings});
  } catch (const Error& error) {
    // It is reported all the same, without a division.
    run.settings.reset();
    run.configuration_fault = "its config.yaml is not one that feedbench can run: " + error.cause;
  }
}

StoredConfiguration stated_by_configuration(const StoredRun& run) {
  const auto count = [&](const char* key) {
    return run.keys.contains(key) ? parse_digits(run.keys.at(key)).value_or(0) : 0;
  };
  StoredConfiguration stated{.saves = count("checkpoint.num_checkpoints_write"),
                             .loads = count("checkpoint.num_checkpoints_read")};
  if (run.settings) stated.au_target = 100 * run.settings->values("/").get<StatedWorkload>().au_target;
  return stated;
}

Clients clients_of(const Summary& summary) {
  Clients clients{.accelerators = summary.ranks, .memory_source = "measured"};
  // In old summaries of several hosts only the sum is right.
  for (const double gib : summary.machines.memory_gib) clients.memory_gib += gib;
  if (summary.rules && summary.rules->memory_gib > 0) {
    clients.memory_gib = summary.rules->memory_gib;
    clients.memory_source = summary.rules->memory_source;
  }
  for (const HostSummary& host : summary.hosts) {
    if (host.ranks == 0) throw failure("its summary has no valid count for ranks");
    clients.accelerators_by_host.push_back(host.ranks);
  }
  if (summary.host_count == 1) clients.accelerators_by_host = {summary.ranks};
  return clients;
}

const Kind& kind_or_default(const Registry& registry, const std::string& name) {
  static const Kind unknown;
  const Kind* kind = registry.find_kind(name);
  return kind == nullptr ? unknown : *kind;
}

/// A job that was killed has no summary, but each line of its log begins with the time.
void read_run_without_summary(const Registry& registry, StoredRun& run) {
  read_configuration(registry, run);
  if (run.keys.contains("workflow.generate_data") && lower(run.keys["workflow.generate_data"]) == "true")
    return;
  try {
    const std::string log = read_stored_file(join_path(run.folder, run.log_name()));
    run.summary.start = log.substr(0, log.find_first_of(" \n"));
  } catch (const Error&) {
    run.summary.start.clear();
  }
  run.summary.status = Status::kFailed;
  throw failure("it has no summary: it failed, or is still running");
}

}  // namespace

bool read_run(const Registry& registry, StoredRun& run) {
  Summary& summary = run.summary;
  const auto prepares = [&] {
    run.kind = &kind_or_default(registry, summary.kind);
    return run.kind->role == Kind::Role::kPrepares;
  };
  run.kind = &kind_or_default(registry, "");
  const std::string path = join_path(run.folder, "summary.json");
  if (!path_exists(path)) {
    read_run_without_summary(registry, run);
    return false;
  }
  const Json document = read_json(path);
  if (!document.is_object() || !document.contains("metric") || !document["metric"].is_object())
    throw failure("its summary has no `metric` object");
  if (const std::string host = "/" + member_text(document, "hostname"); run.name.ends_with(host))
    run.name.resize(run.name.size() - host.size());
  summary = summary_from_json(document);
  if (prepares()) return false;
  if (const std::string id = member_text(document, "feedbench/dataset_id"); id != "unknown")
    run.dataset_id = id;
  read_configuration(registry, run);
  if (summary.status != Status::kComplete) throw failure(fmt::format("it is {}", name_of(summary.status)));
  run.dataset = read_dlio_summary(document, stated_by_configuration(run), summary);
  if (prepares()) return false;
  run.clients = clients_of(summary);
  resolve_configuration(registry, run);
  if (const double pause = member_number(document, "feedbench/checkpoints/between_phases_seconds", NAN);
      !std::isnan(pause))
    run.seconds_before_loads = pause;
  return true;
}

std::string config_folder_of(const std::string& run_folder) {
  for (const char* name : {"configs", "dlio_config", ".hydra"}) {
    if (std::string folder = join_path(run_folder, name);
        path_exists(join_path(folder, "overrides.yaml")) || path_exists(join_path(folder, "config.yaml")))
      return folder;
  }
  return {};
}

bool StoredRun::is_of_search() const {
  return summary.campaign && summary.campaign->type == Campaign::Type::kSearch;
}

std::string StoredRun::accelerator() const {
  const std::string last = workload.substr(workload.rfind('_') + 1);
  return kind->rank_noun == "accelerator" && last != workload &&
                 last.find_first_of("0123456789") != std::string::npos &&
                 std::isalpha(static_cast<unsigned char>(last[0])) != 0
             ? last
             : "";
}

std::string StoredRun::model() const {
  if (workload.empty()) return "unknown";
  return accelerator().empty() ? workload : workload.substr(0, workload.rfind('_'));
}

std::string StoredRun::log_name() const {
  return settings ? settings->values("/").get<OutputSettings>().log_file : "dlio.log";
}

}  // namespace feedbench
