#include "rules/category.hpp"

#include <fmt/core.h>

#include "base/error.hpp"

namespace feedbench {

void check_category(const Settings& settings, std::string_view category) {
  if (!settings.is_builtin()) {
    throw usage_error("a category applies to the built-in workloads only", "leave out --category");
  }
  Strings allowed = split(
      "dataset.num_files_train dataset.num_subfolders_train dataset.data_folder reader.read_threads "
      "reader.computation_threads reader.transfer_size reader.prefetch_size checkpoint.checkpoint_folder "
      "storage.storage_type storage.storage_root");
  if (category == "open") {
    allowed.insert(allowed.end(),
                   {"framework", "dataset.format", "dataset.num_samples_per_file", "reader.data_loader"});
  }
  const Strings set_by_commands{"workflow.generate_data", "workflow.train", "workflow.profiling",
                                "profiling.profiler"};
  for (const Setting& setting : settings.overrides()) {
    if (has(allowed, setting.key) || has(set_by_commands, setting.key)) continue;
    throw usage_error(fmt::format("the {} category does not allow overriding {}", category, setting.spelling),
                      "leave out --category, or keep to: " + join(allowed, ", "));
  }
  const Workload workload = settings.resolve("/");
  if (category == "closed" && workload.reader.prefetch_size > 2) {
    throw usage_error("the closed category allows a reader.prefetch_size of at most 2",
                      "lower it, or leave out --category");
  }
  if (workload.simulated()) throw usage_error("simulated storage has no category", "leave out --category");
}

}  // namespace feedbench
