// DLIO's command line, which is Hydra's, in front of the same jobs.

#include <fmt/core.h>

#include "base/files.hpp"
#include "builtin/tables.hpp"
#include "cluster/mpi.hpp"
#include "config/overrides.hpp"
#include "config/parse.hpp"
#include "start.hpp"

namespace feedbench {
namespace {

constexpr const char* kHelp =
    R"(feedbench, with the command line of DLIO. The workflow.* keys decide what happens.

Usage: [mpirun -n N] dlio_benchmark workload=NAME [++workload.KEY=VALUE ...] [OPTIONS]

  --config-dir=FOLDER           Read FOLDER/workload/NAME.yaml, not a built-in workload (also --config-path)
  --cfg=job                     Print the merged workload, and run nothing
  ++hydra.run.dir=FOLDER        Where results go
  ++hydra.output_subdir=NAME    The folder in it for the configuration. Default: .hydra; null stores none

Example:
  mpirun -n 8 dlio_benchmark workload=resnet50_h100 ++workload.dataset.data_folder=/mnt/data
)";

struct Arguments {
  WorkloadOptions workload;
  std::string results_dir;
  std::string config_folder;
  std::string output_subdir = ".hydra";  ///< Empty stores no configuration.
  bool print_only = false;
};

/// Nothing for null.
std::optional<std::string> folder_of_override(const std::string& name, const std::string& value) {
  const std::optional<std::string> text = evaluate_override(name, value);
  if (!text) return std::nullopt;
  try {
    return parse_path(*text);
  } catch (Error& error) {
    error.cause = fmt::format("{} {}", name, error.cause);
    throw;
  }
}

Arguments parse(const Strings& words) {
  Arguments parsed;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i].substr(std::min(words[i].find_first_not_of('+'), words[i].size()));
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if ((name.starts_with("workload.") && equals != std::string::npos) || name.starts_with("~workload.")) {
      // Hydra drops blanks from the end, but for one behind a backslash.
      parsed.workload.params.emplace_back(word.ends_with("\\ ") ? word : trim(word));
      continue;
    }
    if (name.starts_with('~'))
      throw usage_error(name + " deletes something that is no workload key", "write ~workload.KEY");
    if (equals == std::string::npos && (!name.starts_with("--") || i + 1 == words.size())) {
      throw usage_error(words[i] + " has no value", "see `dlio_benchmark --help`");
    }
    const std::string value = equals == std::string::npos ? words[++i] : word.substr(equals + 1);
    if (name == "workload") {
      parsed.workload.name = evaluate_override(name, value).value_or("");
    } else if (name == "hydra.run.dir") {
      parsed.results_dir = folder_of_override(name, value).value_or("");
    } else if (name == "hydra.output_subdir") {
      const auto subdir = folder_of_override(name, value);
      parsed.output_subdir = subdir ? join_path(".", *subdir) : "";
    } else if (name == "--config-dir" || name == "--config-path") {
      parsed.config_folder = value;
    } else if (name == "--cfg" && value == "job") {
      parsed.print_only = true;
    } else {
      throw usage_error(name + " is not an argument that feedbench knows", "see `dlio_benchmark --help`");
    }
  }
  std::string& workload = parsed.workload.name;
  if (workload.empty()) throw usage_error("no workload is named", "add workload=NAME");
  if (!parsed.config_folder.empty())
    workload = absolute_path(fmt::format("{}/workload/{}.yaml", parsed.config_folder, workload));
  return parsed;
}

int dlio_benchmark(const Registry& registry, const Strings& words) {
  if (has(words, "--help") || has(words, "-h")) {
    fmt::print("{}", kHelp);
    return 0;
  }
  const Arguments arguments = parse(words);
  if (arguments.print_only) {
    if (launched_by().value_or(Launched()).rank == 0)
      fmt::print("{}", load_settings(registry, arguments.workload).to_yaml());
    return 0;
  }
  LaunchOptions launch =
      launched_by() ? LaunchOptions() : LaunchOptions{.hosts = {.names = {"localhost"}}, .ranks = 1};
  launch.has_flags = false;
  return start(registry, launch, false, [&](uint64_t) {
    const Settings settings = load_settings(registry, arguments.workload);
    const std::string folder = settings.values("/").get<OutputSettings>().folder;
    return Submission{.request = {.kind = kind_meant(registry, settings).name,
                                  .settings = settings,
                                  .options = {.base_folder = absolute_path(".")}},
                      .results = {.folder = folder.empty() ? arguments.results_dir : folder,
                                  .config_folder = arguments.output_subdir}};
  });
}

}  // namespace
}  // namespace feedbench

int main(int argc, char** argv) {
  return feedbench::run_program(argc, argv, feedbench::builtin_tables(), feedbench::dlio_benchmark);
}
