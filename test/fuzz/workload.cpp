// Workload files and overrides.

#include "builtin/tables.hpp"
#include "fuzz.hpp"

using namespace feedbench;

void fuzz(unsigned choice, Bytes bytes) {
  static const Registry registry(builtin_tables());
  Settings settings =
      choice % 2 == 0 ? Settings::from_yaml(registry.keys(), bytes, "f.yaml") : Settings(registry.keys());
  for (const auto& assignment : choice % 2 == 0 ? Strings() : split(bytes, "\n")) settings.apply(assignment);
  static_cast<void>(settings.overrides_to_yaml());
  static_cast<void>(settings.to_json());
  const Kind* kind = registry.kind_of(settings);
  if (kind == nullptr) return;
  const Job job = resolve_job(registry, {.kind = kind->name, .settings = settings});
  static_cast<void>(kind->make(job, registry)->plan({.ranks = 4}));
}
