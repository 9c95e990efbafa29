#include <fmt/core.h>

#include "commands.hpp"
#include "config/keys.hpp"

namespace feedbench {
namespace {

void print_keys() {
  for (const Key& key : key_table()) {
    if (key.effect != Key::Effect::kHonoured || key.help.empty()) continue;
    fmt::print("{}{}\n    {}{}\n", key.name, key.fallback.empty() ? "" : " = " + key.fallback, key.help,
               key.older_spellings.empty() ? "" : ". Also spelled " + join(key.older_spellings, ", "));
  }
}

}  // namespace

int configview(const Options& options) {
  if (options.keys) {
    print_keys();
    return 0;
  }
  if (options.workload.empty())
    throw usage_error("--workload is required", "name one, or pass --keys to list every key");
  const Settings settings = load_settings(options, true);
  static_cast<void>(settings.resolve(absolute_path(".")));
  for (const auto& note : settings.notes()) fmt::print(stderr, "note: {}\n", note);
  fmt::print("{}", settings.to_yaml());
  return 0;
}

}  // namespace feedbench
