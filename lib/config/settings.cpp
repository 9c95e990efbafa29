#include "config/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/input_file.hpp"
#include "base/redactor.hpp"
#include "config/keys.hpp"
#include "config/overrides.hpp"
#include "config/yaml_input.hpp"
#include "interpolation.hpp"

namespace feedbench {
namespace {

const std::map<std::string, std::string>& builtins() {
  static const std::map<std::string, std::string> workloads{
#include "workloads.inc"
  };
  return workloads;
}

bool is_section(const KeyTable& table, const std::string& spelling) {
  const std::string prefix = spelling + ".";
  return std::ranges::any_of(table.keys(), [&](const Key& key) { return key.name.starts_with(prefix); });
}

std::string fix_for_unknown_key(const KeyTable& table, const std::string& spelling) {
  constexpr const char* kAll = "`feedbench configview --keys` lists them all";
  if (is_section(table, spelling)) return fmt::format("it is a section, so set {}.KEY; {}", spelling, kAll);
  const std::string nearest = table.nearest(spelling);
  const std::string typed = spelling.substr(spelling.rfind('.') + 1, 200);
  const std::string meant = nearest.substr(nearest.rfind('.') + 1);
  const bool alike = 2 * edit_distance(typed, meant) <= std::max(typed.size(), meant.size());
  return alike ? fmt::format("did you mean {}? {}", nearest, kAll)
               : fmt::format("no key is like it; {}", kAll);
}

bool is_control(unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; }

/// "my.yaml:12: dataset.format"
std::string place_of(const Setting& setting) {
  std::string shown = setting.spelling.substr(0, kLongestKey);
  std::ranges::replace_if(shown, is_control, '?');
  return fmt::format("{}: {}", setting.origin, shown);
}

void normalize_spelling(Setting& setting) {
  setting.spelling = lower(setting.spelling);
  if (setting.spelling.starts_with("workload.")) setting.spelling.erase(0, setting.spelling.find('.') + 1);
}

/// Finds the setting's key, and enters its name.
const Key& identify(const KeyTable& table, Setting& setting) {
  const Key* key = table.find(setting.spelling);
  // A pattern such as logging.* matches anything, and the name must still be one that can be written back.
  const bool plain =
      setting.spelling.size() <= kLongestKey && !contains(setting.spelling + ".", "..") &&
      setting.spelling.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
  if (key == nullptr || !plain)
    throw usage_error(place_of(setting) + " is not a workload key",
                      fix_for_unknown_key(table, setting.spelling));
  if (key->effect == Key::Effect::kRefused && setting.form != Setting::Form::kNull)
    throw usage_error(place_of(setting) + " " + key->help, "remove the key");
  setting.key = key->value.spell ? key->name : setting.spelling;
  return *key;
}

/// What a typed value must not be, though a stored one may. A zero byte would end a file's name early, and a
/// line's end comes from a mistake in quoting.
void check_typed_value(const Key& key, const Setting& setting) {
  if (const auto control = std::ranges::find_if(setting.value, is_control); control != setting.value.end()) {
    throw usage_error(
        fmt::format("{} has the control character {:#04x}", place_of(setting), static_cast<int>(*control)),
        "remove it; in YAML it may come from a backslash in double quotes, or from a | or > block");
  }
  if (key.value.is_name && setting.form == Setting::Form::kList) {
    throw usage_error(place_of(setting) + " is a list, where one name is needed",
                      "give one name; if it has brackets, write it as '[name]'");
  }
}

void check_value(const Key& key, const Setting& setting) {
  if (setting.value.empty() && !key.fallback.empty())
    throw usage_error(place_of(setting) + " has no value", "give it one, or remove it");
  try {
    key.value.spell(setting.value);
  } catch (Error& error) {
    error.cause =
        fmt::format("{}={} {}", place_of(setting), redacted(setting.value).substr(0, 200), error.cause);
    throw;
  }
}

void interpolate_value(const Key& key, Setting& setting) {
  try {
    const std::optional<std::string> value = interpolate(setting.value, key.secret);
    setting.value = value.value_or("");
    if (!value) setting.form = Setting::Form::kNull;
  } catch (Error& error) {
    error.cause = fmt::format("{} {}", place_of(setting), error.cause);
    throw;
  }
}

bool starts_at_home(const Key& key, const Setting& setting) {
  return key.value.resolve && (setting.value == "~" || setting.value.starts_with("~/"));
}

Settings load_file(const KeyTable& table, const std::string& path) {
  const InputFile workload{
      .what = "workload",
      .limit = kLargestYaml,
      .fix = "give a YAML file, or a model and accelerator from: " + join(builtin_workloads(), ", ")};
  // A command loads its workload several times, and a pipe can be read once.
  static thread_local std::map<std::string, std::string> pipes;
  if (pipes.contains(path)) return Settings::from_yaml(table, pipes[path], path);
  const std::string yaml = read_input(path, workload);
  if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) pipes[path] = yaml;
  return Settings::from_yaml(table, yaml, path);
}

/// Those for which a built-in model has a compute time.
Strings accelerators_of(const std::string& model) {
  Strings accelerators;
  for (const auto& name : builtin_workloads()) {
    if (name.starts_with(model + "_")) accelerators.push_back(name.substr(model.size() + 1));
  }
  return accelerators;
}

/// The name becomes part of file names, and reports take what follows the last underscore for it.
bool is_accelerator_name(std::string_view name) {
  return name.size() <= 40 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

/// Whether a workload is spelled MODEL_ACCELERATOR like a built-in one, but is neither that nor a file.
bool names_other_accelerator(const std::string& workload) {
  const std::string name = builtin_spelling(workload);
  const size_t gap = name.find('_');
  if (gap == std::string::npos || gap + 1 == name.size() || builtins().contains(name)) return false;
  std::error_code ignored;
  return !accelerators_of(name.substr(0, gap)).empty() && is_accelerator_name(name.substr(gap + 1)) &&
         !std::filesystem::exists(workload, ignored);
}

Error no_compute_time(const std::string& model, const std::string& accelerator) {
  return usage_error(accelerator.empty()
                         ? model + " needs an accelerator, which sets its compute time"
                         : fmt::format("{} has no compute time for the accelerator {}", model, accelerator),
                     fmt::format("pass --accelerator-type {}, or give the seconds of a step with --param "
                                 "train.computation_time=SECONDS",
                                 join(accelerators_of(model), " or ")));
}

std::string name_with_own_time(const std::string& model, const std::string& accelerator) {
  if (accelerator.empty()) return model;
  if (!is_accelerator_name(accelerator)) {
    throw usage_error(accelerator.substr(0, 200) + " cannot be the name of an accelerator",
                      "use up to 40 letters, digits and hyphens, such as gb200");
  }
  return model + "_" + accelerator;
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

Settings Settings::from_yaml(const KeyTable& table, std::string_view yaml, const std::string& name) {
  Settings settings(table);
  settings.add_file(yaml, name);
  return settings;
}

Settings Settings::from_stored_yaml(const KeyTable& table, std::string_view yaml, const std::string& name) {
  Settings settings(table);
  settings.stored_ = true;
  settings.add_file(yaml, name);
  settings.require_evaluated();
  return settings;
}

void Settings::add_file(std::string_view yaml, const std::string& name) {
  name_ = std::filesystem::path(name).stem();
  FlatYaml file = flatten_file(yaml, name);
  input_notes_ = std::move(file.notes);
  std::map<std::string, const Setting*> first_by_key;
  for (Setting& setting : file.leaves) {
    normalize_spelling(setting);
    if (setting.value.empty() && (setting.spelling == "workload" || is_section(*table_, setting.spelling)))
      continue;
    const Key& key = identify(*table_, setting);
    if (const auto [first, is_new] = first_by_key.emplace(setting.key, &setting); !is_new) {
      throw usage_error(fmt::format("{} is given twice, first at {} as {}", place_of(setting),
                                    first->second->origin, first->second->spelling),
                        "keep one of the two");
    }
    // Hydra evaluates a value only when it is read, which is after the overrides.
    const bool may_be_replaced = contains(setting.value, "${") || setting.value == "???";
    try {
      evaluate(key, setting);
    } catch (const Error& error) {
      if (!may_be_replaced) throw;
      unevaluated_.emplace(setting.key, error);
    }
    if (setting.form != Setting::Form::kNull) values_.push_back(setting);
  }
}

void Settings::evaluate(const Key& key, Setting& setting) const {
  if (!key.value.spell || setting.form == Setting::Form::kNull) return;
  if (stored_) {
    setting.value = without_interpolation_escapes(setting.value);
    if (starts_at_home(key, setting)) setting.value.insert(0, "./");
  } else {
    interpolate_value(key, setting);
    if (setting.form == Setting::Form::kNull) return;
    check_typed_value(key, setting);
  }
  check_value(key, setting);
}

void Settings::require_evaluated() const {
  for (const Setting& setting : values_) {
    if (const auto fault = unevaluated_.find(setting.key); fault != unevaluated_.end())
      throw Error(fault->second);
  }
}

Settings Settings::load(const KeyTable& table, const std::string& workload, const std::string& accelerator,
                        bool accelerator_matters, bool has_own_time) {
  const std::string model = builtin_spelling(workload);
  if (accelerator.empty() && names_other_accelerator(workload)) {
    const size_t gap = model.find('_');
    return load(table, model.substr(0, gap), model.substr(gap + 1), accelerator_matters, has_own_time);
  }
  const Strings accelerators = accelerators_of(model);
  std::string name = model;
  if (!accelerators.empty()) {
    const std::string chosen = accelerator.empty() && (!accelerator_matters || accelerators.size() == 1)
                                   ? accelerators.back()
                                   : lower(accelerator);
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
  if (contains(name, "_") && !name.ends_with(lower(accelerator))) {
    throw usage_error(fmt::format("the workload {} is not for the accelerator {}", name, accelerator),
                      "name the model alone");
  }
  Settings settings = from_yaml(table, builtins().at(name), name);
  settings.builtin_ = true;
  return settings;
}

void Settings::apply(std::string_view assignment) {
  for (Setting& setting : parse_override(assignment)) {
    normalize_spelling(setting);
    if (setting.form == Setting::Form::kNull && is_section(*table_, setting.spelling)) {
      unset_section(setting.spelling);
      if (table_->find(setting.spelling) == nullptr) continue;
    }
    const Key& key = identify(*table_, setting);
    // The stored file has what the ~ stood for.
    if (stored_ && starts_at_home(key, setting)) continue;
    if (key.value.is_name && !stored_) keep_final_blanks(assignment, setting);
    evaluate(key, setting);
    add_override(setting);
  }
}

void Settings::keep_final_blanks(std::string_view assignment, Setting& setting) {
  const size_t end = assignment.find_last_not_of(' ') + 1;
  const bool is_bare_name = !setting.value.empty() && assignment.substr(0, end).ends_with(setting.value);
  if (end == assignment.size() || !is_bare_name || setting.form == Setting::Form::kNull) return;
  setting.value += assignment.substr(end);
  input_notes_.push_back(fmt::format("the name in {} ends in a blank", setting.spelling));
}

void Settings::set(const std::string& key, const std::string& text) {
  Setting setting{.spelling = key, .origin = kOverrideOrigin};
  const Key& found = identify(*table_, setting);
  setting.value = found.value.is_name ? text : trim(text);
  check_typed_value(found, setting);
  check_value(found, setting);
  add_override(setting);
}

void Settings::add_override(const Setting& setting) {
  // A plain time replaces a distribution, but not a deviation that stands beside it as a key of its own.
  if (setting.spelling == setting.key) {
    std::erase_if(values_, [&](const Setting& old) { return old.spelling.starts_with(setting.key + "."); });
  }
  overrides_.push_back(setting);
  unevaluated_.erase(setting.key);
  const auto old = std::ranges::find(values_, setting.key, &Setting::key);
  if (setting.form == Setting::Form::kNull) {
    if (old != values_.end()) values_.erase(old);
  } else if (old == values_.end()) {
    values_.push_back(setting);
  } else {
    const std::string spelling = old->spelling;
    *old = setting;
    old->spelling = spelling;
  }
}

void Settings::unset_section(const std::string& spelling) {
  const std::string prefix = spelling + ".";
  const auto is_inside = [&](const Setting& old) {
    return old.key.starts_with(prefix) || old.spelling.starts_with(prefix);
  };
  // The rules must see each key that has changed.
  for (const Setting& old : values_) {
    if (!is_inside(old)) continue;
    overrides_.push_back(
        {.key = old.key, .spelling = old.spelling, .origin = kOverrideOrigin, .form = Setting::Form::kNull});
  }
  std::erase_if(values_, is_inside);
}

Values Settings::values(const std::string& base_folder) const {
  require_evaluated();
  Values all;
  for (const Key& key : table_->keys()) {
    if (key.effect != Key::Effect::kHonoured) continue;
    const std::string& text = typed_value(key);
    all.set(key.name, key.value.resolve ? key.value.resolve(text, base_folder) : text);
  }
  return all;
}

bool Settings::sets(std::string_view key) const {
  return std::ranges::find(values_, key, &Setting::key) != values_.end();
}

const std::string& Settings::typed_value(const Key& key) const {
  const auto set = std::ranges::find(values_, key.name, &Setting::key);
  return set == values_.end() ? key.fallback : set->value;
}

std::vector<Setting> Settings::differences_from(const Settings& base) const {
  std::vector<Setting> differences;
  for (const Key& key : table_->keys()) {
    if (key.effect != Key::Effect::kHonoured) continue;
    const std::string own = key.value.spell(typed_value(key));
    if (own == key.value.spell(base.typed_value(key))) continue;
    differences.push_back({.key = key.name, .spelling = key.name, .value = key.secret ? "" : own});
  }
  return differences;
}

Strings Settings::overridden_keys() const {
  Strings keys;
  for (const Setting& setting : overrides_) keys.push_back(setting.key);
  return keys;
}

Strings Settings::notes(const Strings& idle_keys) const {
  Strings without_effect;
  Strings idle;
  for (const Setting& setting : values_) {
    if (table_->find(setting.key)->effect == Key::Effect::kNone) without_effect.push_back(setting.spelling);
    if (has(idle_keys, setting.key)) idle.push_back(setting.spelling);
  }
  Strings notes = input_notes_;
  if (!without_effect.empty())
    notes.push_back("these keys change nothing that storage sees, and have no effect: " +
                    join(without_effect, ", "));
  if (!idle.empty())
    notes.push_back("these keys have no effect with this command, format, loader and storage: " +
                    join(idle, ", "));
  return notes;
}

}  // namespace feedbench
