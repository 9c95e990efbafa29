// The command that removes the datasets and checkpoints that feedbench has written.

#include "kinds/clean.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "checkpoint/settings.hpp"
#include "cluster/mpi.hpp"
#include "commands.hpp"
#include "flags.hpp"
#include "mlperf/dlio_keys.hpp"
#include "mlperf/dlio_summary.hpp"
#include "os/command_watch.hpp"
#include "start.hpp"

namespace feedbench {
namespace {

struct CleanOptions {
  std::string folder;
  WorkloadOptions workload{.accelerator_matters = false};
  LaunchOptions launch;
  bool dry_run = false;  ///< Unlike `LaunchOptions::dry_run`, it starts the ranks, since only they can count.
  bool yes = false;
  bool json = false;
};

/// The folders that the workload writes in. A key that is merely at its default names none, unless a named
/// workload uses it.
uint64_t scope_of_workload(const Registry& registry, const WorkloadOptions& workload) {
  const Settings settings = load_settings(registry, workload);
  const Values values = settings.values("/");
  const Kind* kind = registry.kind_of(settings);
  const Strings overridden = settings.overridden_keys();
  const bool is_named = !workload.name.empty();
  const bool has_dataset = is_named && (kind == nullptr || !kind->verified_by.empty()) &&
                           Dataset::of(values, registry.formats).has_files();
  const bool saves =
      is_named && (values.get<Workflow>().checkpoint || (kind != nullptr && kind->name == kCheckpointKind));

  uint64_t scope = 0;
  if (has_dataset || has(overridden, kDataFolderKey)) scope |= kCleanDataset;
  if (saves || has(overridden, kCheckpointFolderKey)) scope |= kCleanCheckpoints;
  if (scope == 0)
    throw usage_error("clean needs a folder", "give it, or a workload that has a dataset or checkpoints");
  return scope;
}

/// The kind with files of its own whose workload is named, or whose folder's key is overridden. Null if there
/// is none.
const Kind* kind_with_own_files(const Registry& registry, const Settings& settings) {
  const Kind* named = registry.named_kind(settings);
  const auto found = std::ranges::find_if(registry.kinds, [&](const Kind& kind) {
    if (kind.own_files.find == nullptr) return false;
    if (named != nullptr) return &kind == named;
    // By itself, the data folder's key means a dataset.
    const std::string& key = kind.own_files.folder_key;
    return key != kDataFolderKey && has(settings.overridden_keys(), key);
  });
  return found == registry.kinds.end() ? nullptr : &*found;
}

/// The job that only says what it would remove.
JobRequest request_to_count(const Registry& registry, const CleanOptions& options, uint64_t ranks) {
  WorkloadOptions workload = options.workload;
  uint64_t scope = kCleanWholeFolder;
  const Settings settings = load_settings(registry, workload);
  const Kind* owner = kind_with_own_files(registry, settings);
  if (options.folder.empty() && owner != nullptr) {
    scope = kCleanOwnFiles;
    workload.flag_params.emplace_back(kCleanKindKey, owner->name);
    workload.flag_params.emplace_back(kDataFolderKey, settings.values("/").text(owner->own_files.folder_key));
  } else if (options.folder.empty()) {
    scope = scope_of_workload(registry, workload);
  } else {
    const Strings overridden = settings.overridden_keys();
    const bool names_own_folder = owner != nullptr && has(overridden, owner->own_files.folder_key);
    if (has(overridden, kDataFolderKey) || has(overridden, kCheckpointFolderKey) || names_own_folder)
      throw usage_error("clean has both a folder and a key that names one",
                        "give one of them, and clean the other next");
    workload.flag_params.emplace_back(kDataFolderKey, options.folder);
  }
  workload.flag_params.emplace_back(kCleanScopeKey, std::to_string(scope));
  JobRequest request = request_of_exactly(registry, registry.kind(kCleanKind), workload, ranks);
  request.options.ranks = ranks;
  request.options.verbosity = options.launch.verbosity;
  return request;
}

/// Throws unless the user answers yes.
void ask_to_remove() {
  // A person may take any time. The next job sets the timeout again.
  CommandWatch::set_timeout(0, "");
  static_cast<void>(std::fflush(stdout));
  fmt::print(stderr, "Remove them? [y/N] ");
  std::string answer;
  std::getline(std::cin, answer);
  if (!has({"y", "yes"}, lower(trim(answer))))
    throw failure("nothing was removed", "answer y, or pass --yes");
}

/// One job counts, and once the user has agreed, a second removes just that amount. No lease is held while
/// the question waits.
int clean_after_asking(const Registry& registry, const CleanOptions& options) {
  const Hosts hosts = options.launch.hosts.hosts();
  const Launch launch = launch_on(registry, options.launch, hosts);
  JobRequest request = request_to_count(registry, options, count_ranks(options.launch, hosts));
  // The question is on standard error, so what it is about must be there too.
  const Outcome count = launch(request, {.result_is_message = true});
  const auto figure = [&](const char* key) {
    return static_cast<uint64_t>(value_of(count.summary.figures, key).value_or(0));
  };
  const uint64_t files = figure(kCleanFilesFigure);
  // A record that cannot be read fails the count, and does not keep the rest from being removed.
  const bool has_counted = count.status == 0 || (count.status == kExitFailed && files > 0);
  if (!has_counted) {
    if (options.json && count.error) fmt::print("{}", error_document(*count.error));
    return count.status;
  }
  if (files > 0) {
    ask_to_remove();
  } else if (!options.json && figure(kCleanLeasesFigure) == 0) {
    return 0;
  }
  request.options.replace = true;
  request.settings.set(kCleanConfirmedKey, describe_amount(files, figure(kCleanBytesFigure)));
  return launch(request, {.json = options.json}).status;
}

int clean(const Registry& registry, CleanOptions options) {
  const bool launches = !launched_by();
  // Each named host gets a rank, since checkpoints may lie on its own disk.
  if (launches && !options.launch.hosts.any_named())
    options.launch.ranks = std::max<uint64_t>(options.launch.ranks, 1);
  const bool is_on_terminal = isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
  if (launches && is_on_terminal && !options.yes && !options.dry_run)
    return clean_after_asking(registry, options);
  return start_job(registry, options.launch, options.json, [&](uint64_t ranks) {
    Submission job{.request = request_to_count(registry, options, ranks)};
    job.request.options.replace = !options.dry_run;
    return job;
  });
}

}  // namespace

Subcommand add_clean_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<CleanOptions>();
  CLI::App& command = add_command(
      program, "clean", "Remove the data, checkpoints and caches that feedbench wrote, and nothing else",
      "/mnt/data -n 8");
  add_folder_argument(command, "The folder or URL. Default: the workload's data and checkpoint folders",
                      options->folder);
  add_workload_flags(command, options->workload, Presence::kOptional);
  add_json_flag(command, options->json);
  add_count_flag(command, "-n,--num-parallel", "Processes over all hosts. Default: 1 on each named host",
                 options->launch.ranks);
  command.add_flag("-y,--yes", options->yes, "Do not ask first, even on a terminal");
  command.add_flag("--dry-run", options->dry_run, "Say what would be removed and left, and change nothing");
  add_launch_flags(command, options->launch);
  return {.parser = &command, .run = [&registry, options] { return clean(registry, *options); }};
}

}  // namespace feedbench
