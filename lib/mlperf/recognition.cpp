#include "mlperf/recognition.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <ranges>

namespace feedbench {
namespace {

/// The first of the names that matches any of the shell patterns, in any letter case.
std::optional<std::string> first_match(const Strings& names, const Strings& patterns) {
  for (const auto& name : names) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
    };
    if (std::ranges::any_of(patterns, matches)) return name;
  }
  return std::nullopt;
}

/// The most direct sign among the clues, as a clause. Empty if there is none.
std::string find_sign(const EditionSigns& signs, const EditionClues& clues) {
  if (const auto name = first_match(clues.names, signs.workloads)) return "the workload is " + *name;
  if (const auto key = first_match(clues.keys, signs.keys)) return *key + " is set";
  if (const auto name = first_match(clues.other_workloads, signs.workloads))
    return fmt::format("the configuration folder has {}.yaml", *name);
  if (has(signs.config_subfolders, clues.config_subfolder))
    return "the configuration is stored in " + clues.config_subfolder;
  if (const auto file = first_match(clues.result_files, signs.result_files))
    return "the results folder has " + *file;
  return {};
}

std::string canonical_text(const Settings& settings, const std::string& key) {
  return settings.table().find(key)->value.spell(settings.values("/").text(key)).text;
}

bool applies_to(const EngineDefault& fallback, const Settings& settings) {
  return std::ranges::all_of(fallback.where, [&](const auto& condition) {
    return has(condition.second, canonical_text(settings, condition.first));
  });
}

}  // namespace

EditionClues clues_of(const Settings& settings) {
  // Neither the model's name nor a key of `engine_defaults` is a path, so any base folder will do.
  return {.names = {settings.name(), settings.values("/").text("model.name")}, .keys = settings.set_keys()};
}

std::optional<RecognizedEdition> recognize_edition(const EditionClues& clues) {
  for (const Edition& edition : std::views::reverse(all_editions())) {
    const std::string sign = find_sign(edition.signs, clues);
    if (!sign.empty()) return RecognizedEdition{.name = edition.name, .reason = sign};
  }
  return std::nullopt;
}

void apply_engine_defaults(const Edition& edition, Settings& settings) {
  for (const EngineDefault& fallback : edition.engine_defaults) {
    const bool is_chosen = settings.sets(fallback.key) || has(settings.overridden_keys(), fallback.key);
    if (!is_chosen && applies_to(fallback, settings)) settings.imply(fallback.key, fallback.value);
  }
}

bool follows_engine(const Edition& edition, const std::string& key, const Settings& settings) {
  const auto fallback = std::ranges::find(edition.engine_defaults, key, &EngineDefault::key);
  if (fallback == edition.engine_defaults.end()) return false;
  return !applies_to(*fallback, settings) || canonical_text(settings, key) == fallback->value;
}

}  // namespace feedbench
