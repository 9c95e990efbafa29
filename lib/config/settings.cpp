#include "config/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/keys.hpp"
#include "config/yaml_input.hpp"

namespace feedbench {
namespace {

constexpr size_t kLargestFile = kMiB;

const std::map<std::string, std::string>& builtins() {
  static const std::map<std::string, std::string> workloads{
#include "workloads.inc"
  };
  return workloads;
}

bool is_section(const std::string& spelling) {
  return std::ranges::any_of(key_table(),
                             [&](const Key& key) { return key.name.starts_with(spelling + "."); });
}

/// Finds the setting's key, and checks its value.
void identify(Setting& setting) {
  setting.spelling = lower(setting.spelling);
  if (setting.spelling.starts_with("workload.")) setting.spelling.erase(0, setting.spelling.find('.') + 1);
  const std::string where = fmt::format("{}: {}", setting.origin, setting.spelling);
  const Key* key = find_key(setting.spelling);
  // A pattern such as logging.* matches anything, and the name must still be one that can be written back.
  const bool plain =
      setting.spelling.size() <= 200 && !contains(setting.spelling + ".", "..") &&
      setting.spelling.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
  if (key == nullptr || !plain) {
    throw usage_error(where + " is not a workload key",
                      fmt::format("did you mean {}? `feedbench configview --keys` lists them all",
                                  nearest_key(setting.spelling)));
  }
  if (key->effect == Key::Effect::kRefused) throw usage_error(where + " " + key->help, "remove the key");
  setting.key = key->assign ? key->name : setting.spelling;
  if (!key->assign) return;
  if (setting.value.empty() && !key->fallback.empty())
    throw usage_error(where + " has no value", "give it one, or remove it");
  try {
    Workload scratch;
    key->assign(scratch, setting.value);
  } catch (Error& error) {
    error.cause = fmt::format("{}={} {}", where, setting.value.substr(0, 200), error.cause);
    if (has({"parquet", "aistore"}, lower(setting.value)))
      error.cause += ": Parquet and AIStore are outside what feedbench emulates";
    throw;
  }
}

Settings load_file(const std::string& path) {
  const auto text = read_file(path, kLargestFile + 1);
  if (!text) {
    throw usage_error(
        system_failure("read the workload", path).cause,
        "give a YAML file, or a model and accelerator from: " + join(builtin_workloads(), ", "));
  }
  if (text->size() > kLargestFile)
    throw usage_error(path + " is larger than 1 MiB", "check that it is a workload file");
  return Settings::from_yaml(*text, path);
}

}  // namespace

std::string builtin_spelling(std::string_view name) {
  std::string spelled = lower(name);
  if (spelled.starts_with("llama3_")) spelled[spelled.find('_')] = '-';
  return spelled;
}

Strings builtin_workloads() {
  Strings names;
  for (const auto& entry : builtins()) names.push_back(entry.first);
  return names;
}

Settings Settings::from_yaml(std::string_view yaml, const std::string& name) {
  Settings settings;
  settings.name_ = std::filesystem::path(name).stem();
  for (Setting& setting : flatten_file(yaml, name)) {
    if (setting.value.empty() && is_section(setting.spelling)) continue;
    identify(setting);
    const auto earlier = std::ranges::find(settings.values_, setting.key, &Setting::key);
    if (earlier != settings.values_.end()) {
      throw usage_error(fmt::format("{}: {} is given twice, first at {} as {}", setting.origin,
                                    setting.spelling, earlier->origin, earlier->spelling),
                        "keep one of the two");
    }
    settings.values_.push_back(std::move(setting));
  }
  return settings;
}

Settings Settings::load(const std::string& workload, const std::string& accelerator,
                        bool accelerator_matters) {
  const std::string model = builtin_spelling(workload);
  Strings accelerators;
  for (const auto& name : builtin_workloads()) {
    if (name.starts_with(model + "_")) accelerators.push_back(name.substr(model.size() + 1));
  }
  std::string name = model;
  if (!accelerators.empty()) {
    const std::string chosen = accelerator.empty() && (!accelerator_matters || accelerators.size() == 1)
                                   ? accelerators.back()
                                   : lower(accelerator);
    if (!has(accelerators, chosen)) {
      throw usage_error(
          chosen.empty() ? model + " needs an accelerator, which sets its compute time"
                         : fmt::format("{} has no compute time for the accelerator {}", model, accelerator),
          "pass --accelerator-type " + join(accelerators, " or "));
    }
    name += "_" + chosen;
  }
  if (!builtins().contains(name)) return load_file(workload);
  if (contains(name, "_") && !name.ends_with(lower(accelerator))) {
    throw usage_error(fmt::format("the workload {} is not for the accelerator {}", name, accelerator),
                      "name the model alone");
  }
  Settings settings = from_yaml(builtins().at(name), name);
  settings.builtin_ = true;
  return settings;
}

void Settings::apply(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw usage_error(
        fmt::format("--param {} has no value", assignment.substr(0, assignment.find_first_of(": "))),
        "write --param KEY=VALUE");
  }
  std::string spelling(trim(assignment.substr(0, equals)));
  spelling.erase(0, spelling.find_first_not_of('+'));
  for (Setting& setting : flatten_value(spelling, trim(assignment.substr(equals + 1)))) {
    identify(setting);
    // A plain time replaces a distribution, but not a deviation that stands beside it as a key of its own.
    if (setting.spelling == setting.key) {
      std::erase_if(values_, [&](const Setting& old) { return old.spelling.starts_with(setting.key + "."); });
    }
    overrides_.push_back(setting);
    const auto old = std::ranges::find(values_, setting.key, &Setting::key);
    if (old == values_.end()) {
      values_.push_back(setting);
    } else {
      *old = {old->key, old->spelling, setting.value, setting.origin};
    }
  }
}

std::vector<Setting> Settings::differences_from(const Settings& base) const {
  const auto value_in = [](const Settings& settings, const Key& key) {
    const auto set = std::ranges::find(settings.values_, key.name, &Setting::key);
    Workload scratch;
    return key.assign(scratch, set == settings.values_.end() ? key.fallback : set->value);
  };
  std::vector<Setting> differences;
  for (const Key& key : key_table()) {
    if (!key.assign || value_in(*this, key) == value_in(base, key)) continue;
    differences.push_back({key.name, key.name, key.secret ? "" : value_in(*this, key)});
  }
  return differences;
}

}  // namespace feedbench
