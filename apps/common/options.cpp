#include "app.hpp"
#include "rules/assess.hpp"

namespace feedbench {

Settings load_settings(const Options& options, bool accelerator_matters, const Strings& set_by_command) {
  Settings settings = options.workload.empty()
                          ? Settings()
                          : Settings::load(options.workload, options.accelerator, accelerator_matters);
  for (const auto& assignment : set_by_command) settings.apply(assignment);
  for (const auto& assignment : options.params) settings.apply(assignment);
  for (const auto& assignment : options.flag_params) settings.apply(assignment);
  const Edition edition = find_edition(options.edition, settings.name());
  if (!options.category.empty()) check_category(edition, settings, options.category);
  return settings;
}

Launcher launcher_for(const Options& options) {
  return find_launcher(options.mpi_bin, shell_split(join(options.mpi_params, " ")));
}

}  // namespace feedbench
