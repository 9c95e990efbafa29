// Workload files and overrides.

#include "config/settings.hpp"
#include "fuzz.hpp"
#include "job/job.hpp"

using namespace feedbench;

void fuzz(unsigned choice, Bytes bytes) {
  Settings settings = choice % 2 == 0 ? Settings::from_yaml(bytes, "f.yaml") : Settings();
  for (const auto& assignment : choice % 2 == 0 ? Strings() : split(bytes, "\n")) settings.apply(assignment);
  static_cast<void>(settings.notes());
  static_cast<void>(settings.overrides_to_yaml());
  static_cast<void>(settings.to_json());
  check_job({.settings = settings, .base_folder = "/"}, 4);
}
