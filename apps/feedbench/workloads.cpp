// The commands that show workloads.

#include <fmt/format.h>

#include "base/json.hpp"
#include "commands.hpp"
#include "flags.hpp"

namespace feedbench {
namespace {

const char* name_of(Key::Effect effect) {
  if (effect == Key::Effect::kHonoured) return "honoured";
  return effect == Key::Effect::kNone ? "none" : "refused";
}

std::string keys_json(const KeyTable& table) {
  Json keys = Json::array();
  for (const Key& key : table.keys()) {
    keys.push_back({{"key", key.name},
                    {"default", key.fallback},
                    {"help", key.help},
                    {"older_spellings", key.older_spellings},
                    {"effect", name_of(key.effect)}});
  }
  return text_of(keys);
}

struct ConfigviewOptions {
  WorkloadOptions workload;
  bool keys = false;
  bool json = false;
};

int configview(const Registry& registry, const ConfigviewOptions& options) {
  if (options.keys) {
    fmt::print("{}", options.json ? keys_json(registry.keys()) : registry.keys().reference());
    return 0;
  }
  if (options.workload.name.empty())
    throw usage_error("--workload is required", "name one, or pass --keys to list every key");
  const Settings settings = load_settings(registry, options.workload);
  const Kind* kind = registry.kind_of(settings);
  const Job job = resolve_job(registry, {.kind = kind == nullptr ? "" : kind->name, .settings = settings});
  for (const auto& note : job.notes) fmt::print(stderr, "note: {}\n", note);
  fmt::print("{}", options.json ? settings.to_json() : settings.to_yaml());
  return 0;
}

int list_workloads(const Registry& registry, bool as_json) {
  Json json = Json::array();
  std::vector<Strings> rows{
      {"Workload", "Accelerator", "Format", "Sample", "Batch", "Step", "AU target", "One accelerator reads"}};
  for (const auto& name : builtin_workloads()) {
    const Settings settings = Settings::load(registry.keys(), name, "", false);
    const Kind& kind = kind_meant(registry, settings);
    const Job job = resolve_job(registry, {.kind = kind.name, .settings = settings});
    const Listing listing =
        kind.listing == nullptr ? Listing{.cells = {kind.name}} : kind.listing(job, registry);
    // A built-in workload is named MODEL or MODEL_ACCELERATOR.
    Strings row = split(name, "_");
    row.resize(2);
    json.push_back({{"workload", row[0]}, {"accelerator", row[1]}, {"kind", kind.name}});
    if (!listing.json.empty()) json.back().update(Json::parse(listing.json));
    row.insert(row.end(), listing.cells.begin(), listing.cells.end());
    rows.push_back(std::move(row));
  }
  fmt::print("{}", as_json ? text_of(json) : format_table(rows));
  return 0;
}

}  // namespace

Subcommand add_configview_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<ConfigviewOptions>();
  CLI::App& command = add_command(program, "configview", "Print a workload with its overrides, as YAML",
                                  "-w unet3d -g h100 -p reader.read_threads=16");
  add_workload_flags(command, options->workload, Presence::kOptional);
  add_json_flag(command, options->json);
  command.add_flag("--keys", options->keys, "List every key, with its default");
  return {.parser = &command, .run = [&registry, options] { return configview(registry, *options); }};
}

Subcommand add_workloads_command(CLI::App& program, const Registry& registry) {
  const auto json = std::make_shared<bool>(false);
  CLI::App& command = add_command(
      program, "workloads", "List the built-in workloads, with the bandwidth that one accelerator needs", "");
  add_json_flag(command, *json);
  return {.parser = &command, .run = [&registry, json] { return list_workloads(registry, *json); }};
}

}  // namespace feedbench
