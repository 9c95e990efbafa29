// Reads one run's folder: its summary.json, and its config.yaml and overrides.yaml.

#include "stored_run.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/redactor.hpp"
#include "bench/ceiling.hpp"
#include "config/yaml_input.hpp"
#include "machines.hpp"
#include "mlperf/recognition.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

/// Takes the workload's name and the overridden keys from overrides.yaml, which lists Hydra's arguments, such
/// as "workload=resnet50_h100" and "++workload.reader.read_threads=4".
void read_overrides(StoredRun& run, const std::string& folder) {
  constexpr std::string_view kKeyPrefix = "workload.";
  const std::string path = join_path(folder, "overrides.yaml");
  if (!path_exists(path)) return;
  for (const auto& item : list_file(read_stored_file(path, kLargestYaml), path)) {
    // An item without "=" has an empty value.
    const size_t equals = std::min(item.find('='), item.size() - 1);
    const std::string name = item.substr(0, equals);
    const std::string value = item.substr(equals + 1);
    if (name == "workload") run.workload = value;
    const size_t prefix = name.find(kKeyPrefix);
    if (prefix != std::string::npos && !is_secret_name(name))
      run.keys[name.substr(prefix + kKeyPrefix.size())] = redacted(value);
  }
}

/// Another program records neither its edition, nor what that edition's DLIO does without being told. Sets
/// `recognized_edition`, and adds the engine's defaults to the `settings`, if the run has any.
void recognize_other_program(StoredRun& run) {
  EditionClues clues{.names = {run.workload}};
  if (run.settings) clues = clues_of(*run.settings);
  for (const auto& [key, value] : run.keys) clues.keys.push_back(key);
  clues.config_subfolder = std::filesystem::path(config_folder_of(run.folder)).filename();
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(run.folder, ignored))
    clues.result_files.push_back(entry.path().filename());
  const std::optional<RecognizedEdition> recognized = recognize_edition(clues);
  if (!recognized) return;
  run.recognized_edition = *recognized;
  // Any other workload can count only under an earlier edition, which would take these keys for the user's.
  const Edition edition = find_edition(recognized->name, "");
  if (run.settings && has(edition.workloads, builtin_spelling(run.workload)))
    apply_engine_defaults(edition, *run.settings);
}

/// The run's config.yaml. Nothing, with a `configuration_fault`, if it cannot be read.
std::optional<Settings> read_settings(const Registry& registry, StoredRun& run, const std::string& folder) {
  const std::string path = join_path(folder, "config.yaml");
  if (folder.empty() || !path_exists(path)) {
    run.configuration_fault = "its config.yaml is missing";
    return std::nullopt;
  }
  try {
    Settings settings = Settings::from_stored_yaml(registry.keys(), read_stored_file(path, kLargestYaml),
                                                   run.workload + ".yaml");
    const Values values = settings.values("/");
    if (run.workload.empty()) run.workload = values.text("model.name");
    return settings;
  } catch (const Error& error) {
    run.configuration_fault =
        "its config.yaml is damaged, or is not one that feedbench reads: " + error.cause;
    return std::nullopt;
  }
}

/// Sets the run's `workload` and `keys`, and either its `settings` or its `configuration_fault`.
void read_configuration(const Registry& registry, StoredRun& run) {
  const std::string folder = config_folder_of(run.folder);
  if (!folder.empty()) read_overrides(run, folder);
  run.settings = read_settings(registry, run, folder);
  if (!run.is_by_feedbench()) recognize_other_program(run);
  // Another program's workload may have keys that feedbench refuses. The keys of its overrides are then kept.
  if (!run.settings) return;
  run.keys.clear();
  for (const Setting& setting : run.settings->differences_from(Settings(registry.keys())))
    run.keys[setting.key] = is_url(setting.value) ? redacted(setting.value) : setting.value;
}

/// Sets the run's `job`, or else drops its `settings` and says why.
void resolve_configuration(const Registry& registry, StoredRun& run) {
  try {
    if (run.settings) run.job = resolve_job(registry, {.kind = run.summary.kind, .settings = *run.settings});
  } catch (const Error& error) {
    // The run is still reported, but is in no division.
    run.settings.reset();
    run.configuration_fault = "its config.yaml is not one that feedbench can run: " + error.cause;
  }
}

/// A load's reader `auto` depends on the storage, so loads are compared by the reader that ran.
void settle_model_reader(StoredRun& run) {
  constexpr const char* kReaderKey = "model_load.reader";
  if (run.job && run.job->kind == "model_load") run.keys[kReaderKey] = run.job->values.text(kReaderKey);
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
  Clients clients{
      .accelerators = summary.ranks, .hosts = summary.host_count, .memory_source = MemorySource::kMeasured};
  clients.memory_gib = total_of_machines(summary).memory_gib;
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

/// Whether the run's kind only prepares data for other jobs.
bool only_prepares(const StoredRun& run) { return run.kind->role == Kind::Role::kPrepares; }

bool generates_data(const StoredRun& run) {
  const auto setting = run.keys.find("workflow.generate_data");
  return setting != run.keys.end() && lower(setting->second) == "true";
}

/// A job that was killed has no summary, but each line of its log begins with the time.
void read_start_from_log(StoredRun& run) {
  try {
    const std::string log = read_stored_file(join_path(run.folder, run.log_name()));
    run.summary.start = log.substr(0, log.find_first_of(" \n"));
  } catch (const Error&) {
    run.summary.start.clear();
  }
}

/// Takes a final "/HOSTNAME" off the name of a run whose folder is named after its first host.
void drop_host_from_name(StoredRun& run, const std::string& hostname) {
  const std::string suffix = "/" + hostname;
  if (run.name.ends_with(suffix)) run.name.resize(run.name.size() - suffix.size());
}

}  // namespace

FolderContents read_run(const Registry& registry, StoredRun& run) {
  Summary& summary = run.summary;
  run.kind = &kind_or_default(registry, "");
  const std::string path = join_path(run.folder, "summary.json");
  if (!path_exists(path)) {
    read_configuration(registry, run);
    if (generates_data(run)) return FolderContents::kGenerationLog;
    read_start_from_log(run);
    summary.status = Status::kFailed;
    throw failure("it has no summary: it failed, or is still running");
  }

  const Json document = read_json(path);
  if (!document.is_object() || !document.contains("metric") || !document["metric"].is_object())
    throw failure("its summary has no `metric` object");
  drop_host_from_name(run, member_text(document, "hostname"));
  summary = summary_from_json(document);
  run.kind = &kind_or_default(registry, summary.kind);
  if (only_prepares(run)) return FolderContents::kGenerationLog;

  const std::string dataset_id = member_text(document, "feedbench/dataset_id");
  if (dataset_id != "unknown") run.dataset_id = dataset_id;
  read_configuration(registry, run);
  if (summary.status != Status::kComplete) throw failure(fmt::format("it is {}", name_of(summary.status)));

  // A summary that names no kind gets one here, from the members that it has.
  run.dataset = read_dlio_summary(document, stated_by_configuration(run), summary);
  run.kind = &kind_or_default(registry, summary.kind);
  if (only_prepares(run)) return FolderContents::kGenerationLog;

  run.clients = clients_of(summary);
  resolve_configuration(registry, run);
  settle_model_reader(run);
  const double pause = member_number(document, "feedbench/checkpoints/between_phases_seconds", NAN);
  if (!std::isnan(pause)) run.seconds_before_loads = pause;
  return FolderContents::kRun;
}

std::string config_folder_of(const std::string& run_folder) {
  for (const char* name : {"configs", "dlio_config", ".hydra"}) {
    std::string folder = join_path(run_folder, name);
    if (path_exists(join_path(folder, "overrides.yaml")) || path_exists(join_path(folder, "config.yaml")))
      return folder;
  }
  return {};
}

StoredEnum<EditionSource> StoredRun::edition_source() const {
  return summary.rules ? summary.rules->edition_choice.source : StoredEnum<EditionSource>();
}

bool StoredRun::is_from_search() const {
  return summary.campaign && summary.campaign->type == Campaign::Type::kSearch;
}

bool StoredRun::is_from_mix() const {
  return summary.campaign && summary.campaign->type == Campaign::Type::kMix;
}

std::string StoredRun::part_of_mix() const {
  return is_from_mix() ? std::filesystem::path(folder).filename().string() : "";
}

bool StoredRun::is_flat_out() const {
  // A run that failed has no figures, and one whose configuration is lost has no keys.
  const auto key = keys.find(kFlatOutKey);
  const bool has_key = key != keys.end() && lower(key->second) == "true";
  return (has_key && kind->runs_flat_out) || find_figure(summary.figures, kCeilingRateFigure) != nullptr;
}

bool StoredRun::has_goodput_goal() const { return summary.goal && summary.goal->figure == kGoodputFigure; }

bool StoredRun::has_latency_goal() const { return summary.goal && summary.goal->unit == "s"; }

std::string StoredRun::accelerator() const {
  const size_t underscore = workload.rfind('_');
  if (kind->rank_noun != "accelerator" || underscore == std::string::npos) return {};
  // An accelerator's name starts with a letter and has a digit, as "h100" does and "7b" and "large" do not.
  std::string suffix = workload.substr(underscore + 1);
  const bool has_digit = suffix.find_first_of("0123456789") != std::string::npos;
  if (!has_digit || std::isalpha(static_cast<unsigned char>(suffix.front())) == 0) return {};
  return suffix;
}

std::string StoredRun::model() const {
  if (workload.empty()) return "unknown";
  return accelerator().empty() ? workload : workload.substr(0, workload.rfind('_'));
}

std::string StoredRun::log_name() const {
  return settings ? settings->values("/").get<OutputSettings>().log_file : "dlio.log";
}

}  // namespace feedbench
