#include "app.hpp"
#include "rules/category.hpp"

namespace feedbench {

Settings load_settings(const Options& options, bool accelerator_matters, const Strings& set_by_command) {
  Settings settings = Settings::load(options.workload, options.accelerator, accelerator_matters);
  for (const auto& assignment : set_by_command) settings.apply(assignment);
  for (const auto& assignment : options.params) settings.apply(assignment);
  for (const auto& assignment : options.flag_params) settings.apply(assignment);
  if (!options.category.empty()) check_category(settings, lower(options.category));
  return settings;
}

Launcher launcher_for(const Options& options) {
  return find_launcher(options.mpi_bin, shell_split(join(options.mpi_params, " ")));
}

}  // namespace feedbench
