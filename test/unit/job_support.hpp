#pragma once

// Jobs as a command would make them, and whole jobs inside this process, with threads for ranks.

#include <fcntl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "builtin/tables.hpp"
#include "rank/checked_job.hpp"
#include "rank/execute.hpp"
#include "results/writer.hpp"
#include "storage/local_backends.hpp"
#include "support.hpp"

namespace feedbench {

/// The registry of the real program, made once.
inline const Registry& builtin_registry() {
  static const Registry registry(builtin_tables());
  return registry;
}

/// A built-in workload for the h100, with overrides as KEY=VALUE that are separated by blanks.
inline Settings settings_of(const std::string& name, const std::string& overrides = "",
                            const Registry& registry = builtin_registry()) {
  Settings settings = Settings::load(registry.keys(), name, "h100", true);
  for (const auto& assignment : split(overrides)) settings.apply(assignment);
  return settings;
}

/// The job of the kind that the settings mean, as if the command had been typed in the folder /base.
inline Job job_of(const Settings& settings) {
  const Registry& registry = builtin_registry();
  return resolve_job(
      registry,
      {.kind = registry.kind_of(settings)->name, .settings = settings, .options = {.base_folder = "/base"}});
}
/// The job for `settings_of(name, overrides)`.
inline Job job_of(const std::string& name, const std::string& overrides = "") {
  return job_of(settings_of(name, overrides));
}

/// The dataset of that job.
inline Dataset dataset_of(const std::string& name, const std::string& overrides = "") {
  return Dataset::of(job_of(name, overrides).values, builtin_registry().formats);
}

/// Wraps the storage that a rank has opened, for example to inject faults.
using Wrapper = std::function<std::unique_ptr<Storage>(std::unique_ptr<Storage>, uint64_t rank)>;

/// The built-in tables with one back end: simulated storage that all ranks and jobs share.
inline Tables shared_simulation(const Wrapper& wrap = nullptr) {
  Backend backend = simulated_backend(std::make_shared<SimulatedFiles>());
  // The built-in workloads ask for this type of storage.
  backend.types.emplace_back("local_fs");
  if (wrap) {
    backend.open = [wrap, open = backend.open](const Values& values, const StorageClient& client) {
      std::unique_ptr<Storage> simulated = open(values, client);
      return wrap(std::move(simulated), client.rank);
    };
  }
  Tables tables = builtin_tables();
  tables.backends = {backend};
  return tables;
}

/// Posts `ended`, and hides the job's error. The writer prints that, which among the output of tests that
/// pass would look like a failure.
inline void end_silently(ResultWriter& writer, const Ended& ended) {
  const Descriptor terminal(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  if (ended.error) {
    const Descriptor nowhere = open_file("/dev/null", O_WRONLY);
    dup2(nowhere.get(), STDERR_FILENO);
  }
  writer.post(ended);
  dup2(terminal.get(), STDERR_FILENO);
}

/// Runs a job from its checks to its summary, which is also written to `folder` if there is one. Every rank
/// gets the `orders`.
inline Outcome run_in_process(const Registry& registry, const JobRequest& request, int ranks,
                              const std::optional<std::string>& folder = std::nullopt,
                              const Orders& orders = {}) {
  const Job job = make_checked_job(registry, request, {.ranks = static_cast<uint64_t>(ranks)});
  // As a trial, the job prints nothing but errors.
  ResultWriter writer(registry, job, request.settings, {.folder = folder, .is_trial = true});
  Ended ended;
  try {
    run_on_threads(ranks, [&](Cluster& cluster) {
      Activities activities;
      const Topology topology = discover_topology(cluster);
      execute(registry, job,
              {.cluster = cluster,
               .topology = topology,
               .activities = activities,
               .events = writer,
               .orders = orders});
    });
  } catch (const AgreedError& error) {
    ended.error = error;
  }
  end_silently(writer, ended);
  return writer.outcome();
}

}  // namespace feedbench
