// Finds the workload that a command names: a built-in one by its model and accelerator, or else a file.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "base/input_file.hpp"
#include "config/settings.hpp"
#include "config/yaml_input.hpp"

namespace feedbench {
namespace {

/// The text of each file in workloads/, by its name without the extension. The build generates the rows.
const std::map<std::string, std::string>& builtins() {
  static const std::map<std::string, std::string> workloads{
#include "workloads.inc"
  };
  return workloads;
}

std::string fix_for_unreadable_workload() {
  Strings names = builtin_workloads();
  const std::string for_feedbench = "give a YAML file, or a model and accelerator from: " + join(names, ", ");
  std::ranges::copy(dlio_workloads(), std::back_inserter(names));
  std::ranges::sort(names);
  return by_program(for_feedbench,
                    "give workload=NAME for the file FOLDER/workload/NAME.yaml with --config-dir=FOLDER, or "
                    "without it one of: " +
                        join(names, ", "));
}

Settings load_file(const KeyTable& table, const std::string& path) {
  const InputFile workload{.what = "workload", .limit = kLargestYaml, .fix = fix_for_unreadable_workload()};
  // A command loads its workload several times, but a pipe can be read only once, so its text is kept.
  static thread_local std::map<std::string, std::string> pipes;
  if (pipes.contains(path)) return Settings::from_yaml(table, pipes[path], path);
  const std::string yaml = read_input(path, workload);
  std::error_code ignored;
  if (std::filesystem::is_fifo(path, ignored)) pipes[path] = yaml;
  return Settings::from_yaml(table, yaml, path);
}

/// The accelerators for which a built-in model has a compute time, in alphabetical order.
Strings accelerators_of(const std::string& model) {
  Strings accelerators;
  for (const auto& name : builtin_workloads()) {
    if (name.starts_with(model + "_")) accelerators.push_back(name.substr(model.size() + 1));
  }
  return accelerators;
}

/// Whether `name` is fit for an accelerator. It becomes part of file names, and must have no underscore,
/// since reports take what follows the last underscore of a workload's name for the accelerator.
bool is_accelerator_name(std::string_view name) {
  constexpr size_t kLongestName = 40;
  return name.size() <= kLongestName &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

/// Whether a workload is spelled MODEL_ACCELERATOR like a built-in one, but is neither built in nor a file.
bool names_other_accelerator(const std::string& workload) {
  const std::string name = builtin_spelling(workload);
  const size_t underscore = name.find('_');
  if (underscore == std::string::npos || builtins().contains(name)) return false;
  const std::string model = name.substr(0, underscore);
  const std::string accelerator = name.substr(underscore + 1);
  if (accelerators_of(model).empty() || accelerator.empty() || !is_accelerator_name(accelerator))
    return false;
  std::error_code ignored;
  return !std::filesystem::exists(workload, ignored);
}

/// Whether the first release lacked this built-in model, so that a script may mean a file by its name.
bool is_later_model(const std::string& model) {
  return has(
      {"dlrm", "flux", "llama3-8b-job", "llama3-70b-job", "llama3-405b-job", "llm-tokens", "resnet50-tar"},
      model);
}

Error no_compute_time(const std::string& model, const std::string& accelerator) {
  const Strings accelerators = accelerators_of(model);
  const std::string choices =
      by_program("--accelerator-type " + join(accelerators, " or "),
                 fmt::format("workload={}_{}", model, join(accelerators, " or " + model + "_")));
  const std::string fix = fmt::format("pass {}, or give the seconds of a step with {}", choices,
                                      as_overrides({"train.computation_time=SECONDS"}));
  if (accelerator.empty())
    return usage_error(model + " needs an accelerator, which sets its compute time", fix);
  return usage_error(fmt::format("{} has no compute time for the accelerator {}", model, accelerator), fix);
}

/// The name of a workload whose compute time the user gives.
std::string name_with_own_time(const std::string& model, const std::string& accelerator) {
  if (accelerator.empty()) return model;
  if (!is_accelerator_name(accelerator)) {
    throw usage_error(fmt::format("{:.200} cannot be the name of an accelerator", accelerator),
                      "use up to 40 letters, digits and hyphens, such as gb200");
  }
  return model + "_" + accelerator;
}

}  // namespace

std::string builtin_spelling(std::string_view name) {
  std::string spelled = lower(name);
  // In a built-in name, an underscore only ever separates the model from the accelerator.
  if (spelled.starts_with("llama3_")) spelled[spelled.find('_')] = '-';
  return spelled;
}

Strings builtin_workloads() {
  Strings names;
  for (const auto& entry : builtins()) names.push_back(entry.first);
  return names;
}

Settings Settings::load(const KeyTable& table, const std::string& workload, const std::string& accelerator,
                        bool accelerator_matters, bool has_own_time) {
  const std::string model = builtin_spelling(workload);
  if (accelerator.empty() && names_other_accelerator(workload)) {
    const size_t underscore = model.find('_');
    return load(table, model.substr(0, underscore), model.substr(underscore + 1), accelerator_matters,
                has_own_time);
  }

  // Only a built-in training model has accelerators. Any other name is taken whole.
  const Strings accelerators = accelerators_of(model);
  std::string name = model;
  std::error_code ignored;
  const bool is_bare_model = !accelerators.empty() && accelerator.empty();
  if (is_bare_model && is_later_model(model) && std::filesystem::is_regular_file(workload, ignored))
    return load_file(table, workload);
  if (!accelerators.empty()) {
    const bool any_will_do = accelerator.empty() && (!accelerator_matters || accelerators.size() == 1);
    const std::string chosen = any_will_do ? accelerators.back() : lower(accelerator);
    if (!has(accelerators, chosen)) {
      if (!has_own_time) throw no_compute_time(model, chosen);
      const std::string& yaml = builtins().at(model + "_" + accelerators.back());
      Settings settings = from_yaml(table, yaml, model);
      settings.name_ = name_with_own_time(model, chosen);
      return settings;
    }
    name += "_" + chosen;
  }

  if (!builtins().contains(name)) return load_file(table, workload);
  const bool names_an_accelerator = contains(name, "_");
  if (names_an_accelerator && !name.ends_with(lower(accelerator))) {
    throw usage_error(fmt::format("the workload {} is not for the accelerator {}", name, accelerator),
                      "name the model alone");
  }
  Settings settings = from_yaml(table, builtins().at(name), name);
  settings.builtin_ = true;
  return settings;
}

}  // namespace feedbench
