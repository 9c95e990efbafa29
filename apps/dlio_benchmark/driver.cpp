#include "driver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "checkpoint/settings.hpp"
#include "mlperf/dlio_keys.hpp"
#include "mlperf/recognition.hpp"

namespace feedbench {
namespace {

/// The names of the workloads in a configuration folder, in alphabetical order. Empty if it cannot be listed.
Strings workloads_in(const std::string& config_folder) {
  Strings names;
  if (config_folder.empty()) return names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(config_folder + "/workload", ignored)) {
    if (entry.path().extension() == ".yaml") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

/// mlpstorage takes the scheme off the URL of a checkpoint folder, and its DLIO puts `uri_scheme` in front
/// again. So that folder begins with a bucket, which need not be the one of the root.
void restore_checkpoint_scheme(const Registry& registry, Settings& settings) {
  if (!has(settings.overridden_keys(), kCheckpointFolderKey)) return;
  const Values values = settings.values("/");
  const auto storage = values.get<StorageSettings>();
  const std::string& scheme = backend_of_type(registry.backends, storage.type).scheme;
  if (scheme.empty() || lower(storage.uri_scheme) != scheme) return;
  const std::string& folder = values.text(kCheckpointFolderKey);
  // No bucket's name begins with these.
  if (is_url(folder) || folder.starts_with('/') || folder.starts_with('.')) return;
  settings.imply(kCheckpointFolderKey, fmt::format("{}://{}", scheme, folder));
}

}  // namespace

void follow_driver(const Registry& registry, const DriverFolders& folders, JobRequest& request) {
  restore_checkpoint_scheme(registry, request.settings);
  EditionClues clues = clues_of(request.settings);
  clues.other_workloads = workloads_in(folders.config_folder);
  clues.config_subfolder = folders.output_subdir;
  const std::optional<RecognizedEdition> recognized = recognize_edition(clues);
  if (!recognized) return;

  const Edition edition = find_edition(recognized->name, "");
  apply_engine_defaults(edition, request.settings);
  request.options.edition = edition.name;
  request.options.edition_sign = recognized->reason;
  const bool trains = request.settings.values("/").get<Workflow>().train;
  if (edition.engine_clears_caches && trains) {
    request.options.clear_caches = edition.clear_caches;
    request.options.clears_through_sudo = true;
  }
}

}  // namespace feedbench
