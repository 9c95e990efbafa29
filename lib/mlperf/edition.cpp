#include "mlperf/edition.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/error.hpp"
#include "config/settings.hpp"

namespace feedbench {
namespace {

/// The YAML text of each file in configs/rules/, by the edition's name. The names sort from oldest to newest.
const std::map<std::string, std::string>& edition_texts() {
  static const std::map<std::string, std::string> editions{
#include "rules.inc"
  };
  return editions;
}

EditionSigns parse_signs(const YAML::Node& node) {
  if (!node) return {};
  const auto list = [&](const char* key) { return node[key].as<Strings>(Strings()); };
  return {.workloads = list("workloads"),
          .keys = list("keys"),
          .config_subfolders = list("config_subfolders"),
          .result_files = list("result_files")};
}

std::vector<EngineDefault> parse_engine_defaults(const YAML::Node& list) {
  std::vector<EngineDefault> defaults;
  for (const YAML::Node& node : list) {
    defaults.push_back({.key = node["key"].as<std::string>(),
                        .value = node["value"].as<std::string>(),
                        .where = node["where"].as<std::map<std::string, Strings>>()});
  }
  return defaults;
}

Edition parse_edition(const std::string& name) {
  static const std::map<std::string, CacheClearing> cache_clearings{{"never", CacheClearing::kNever},
                                                                    {"run", CacheClearing::kBeforeRun},
                                                                    {"epoch", CacheClearing::kBeforeEpoch}};
  const YAML::Node node = YAML::Load(edition_texts().at(name));
  // An edition that extends another gives only the keys that it changes.
  Edition edition = node["extends"] ? parse_edition(node["extends"].as<std::string>()) : Edition();
  const auto read_if_given = [&]<class T>(const char* key, T& field) {
    if (node[key]) field = node[key].as<T>();
  };
  edition.name = name;
  read_if_given("workloads", edition.workloads);
  edition.signs = parse_signs(node["signs"]);
  if (node["engine_defaults"]) edition.engine_defaults = parse_engine_defaults(node["engine_defaults"]);
  read_if_given("closed", edition.closed);
  read_if_given("closed_for", edition.closed_for);
  read_if_given("closed_values", edition.closed_values);
  read_if_given("open", edition.open);
  read_if_given("open_for", edition.open_for);
  read_if_given("most_closed_prefetch", edition.most_closed_prefetch);
  read_if_given("warm_up_runs", edition.warm_up_runs);
  read_if_given("runs", edition.runs);
  read_if_given("seed_changes", edition.seed_changes);
  read_if_given("gaps_shorter_than_runs", edition.gaps_shorter_than_runs);
  read_if_given("most_seconds_before_loads", edition.most_seconds_before_loads);
  edition.clear_caches = cache_clearings.at(node["clear_caches"].as<std::string>());
  read_if_given("engine_clears_caches", edition.engine_clears_caches);
  RunRules& run_rules = edition.run_rules;
  read_if_given("rounds_files_up", run_rules.rounds_files_up);
  read_if_given("too_few_checkpoint_ranks_per_host", run_rules.too_few_checkpoint_ranks_per_host);
  read_if_given("checkpoints_per_run", run_rules.checkpoints_per_run);
  read_if_given("results_on_other_file_system", run_rules.results_on_other_file_system);
  return edition;
}

std::vector<Edition> parse_editions() {
  std::vector<Edition> editions;
  for (const auto& [name, text] : edition_texts()) editions.push_back(parse_edition(name));
  return editions;
}

bool has_workload(const Edition& edition, const std::string& workload) {
  const std::string name = builtin_spelling(workload);
  return std::ranges::any_of(edition.workloads, [&](const std::string& own) {
    const std::string model = own.substr(0, own.find('_'));
    return name == own || name == model + "_datagen";
  });
}

Edition oldest_edition_with(const std::string& workload) {
  for (const Edition& edition : all_editions()) {
    if (has_workload(edition, workload)) return edition;
  }
  return all_editions().front();
}

}  // namespace

const std::vector<Edition>& all_editions() {
  static const std::vector<Edition> editions = parse_editions();
  return editions;
}

Edition find_edition(const std::string& name, const std::string& workload) {
  if (name.empty()) return oldest_edition_with(workload);
  Strings known_names;
  for (const Edition& edition : all_editions()) {
    if (lower(name) == edition.name || "v" + name == edition.name) return edition;
    known_names.push_back(edition.name);
  }
  throw usage_error(name + " is no edition of the rules", "choose from: " + join(known_names, ", "));
}

}  // namespace feedbench
