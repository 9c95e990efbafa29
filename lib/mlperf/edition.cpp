#include "mlperf/edition.hpp"

#include <yaml-cpp/yaml.h>

#include "base/error.hpp"
#include "config/settings.hpp"

namespace feedbench {
namespace {

const std::map<std::string, std::string>& texts() {
  static const std::map<std::string, std::string> editions{
#include "rules.inc"
  };
  return editions;
}

Edition load(const std::string& name) {
  const YAML::Node node = YAML::Load(texts().at(name));
  Edition edition = node["extends"] ? load(node["extends"].as<std::string>()) : Edition();
  const auto take = [&]<class T>(const char* key, T& field) {
    if (node[key]) field = node[key].as<T>();
  };
  edition.name = name;
  take("workloads", edition.workloads);
  take("closed", edition.closed);
  take("closed_for", edition.closed_for);
  take("open", edition.open);
  take("most_closed_prefetch", edition.most_closed_prefetch);
  take("warm_up_runs", edition.warm_up_runs);
  take("runs", edition.runs);
  take("seed_changes", edition.seed_changes);
  take("gaps_shorter_than_runs", edition.gaps_shorter_than_runs);
  take("most_seconds_before_loads", edition.most_seconds_before_loads);
  const auto clearing = node["clear_caches"].as<std::string>();
  edition.clear_caches = clearing == "run"     ? CacheClearing::kBeforeRun
                         : clearing == "epoch" ? CacheClearing::kBeforeEpoch
                                               : CacheClearing::kNever;
  return edition;
}

}  // namespace

Edition find_edition(const std::string& name, const std::string& workload) {
  Strings names;
  for (const auto& entry : texts()) names.push_back(entry.first);
  for (const auto& candidate : names) {
    const bool named = lower(name) == candidate || "v" + name == candidate;
    if (named || (name.empty() && has(load(candidate).workloads, builtin_spelling(workload))))
      return load(candidate);
  }
  if (name.empty()) return load(names.front());
  throw usage_error(name + " is no edition of the rules", "choose from: " + join(names, ", "));
}

}  // namespace feedbench
