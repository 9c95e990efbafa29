// dlio_benchmark: feedbench's jobs behind the command line of DLIO, the Python benchmark that MLPerf Storage
// runs. DLIO takes its arguments through the library Hydra: a few flags, and overrides of the form
// NAME=VALUE.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/input_file.hpp"
#include "builtin/tables.hpp"
#include "cluster/mpi.hpp"
#include "config/overrides.hpp"
#include "config/parse.hpp"
#include "config/yaml_input.hpp"
#include "driver.hpp"
#include "help_footer.hpp"
#include "os/streams.hpp"
#include "program.hpp"
#include "start.hpp"
#include "verbosity_flags.hpp"

namespace feedbench {
namespace {

constexpr const char* kPurpose =
    "feedbench, with the command line of DLIO. The workflow.* keys decide what happens.";
constexpr const char* kSeeHelp = "see `dlio_benchmark --help`";
constexpr const char* kNameAWorkload = "add workload=NAME";
constexpr const char* kOverridesHelp = R"(Overrides, before or after the options:
  workload=NAME               The workload. Default: default
  ++workload.KEY=VALUE        Override one of its keys
  ++hydra.run.dir=FOLDER      Where results go. Default: results/, with a copy in hydra_log/
  ++hydra.output_subdir=NAME  The folder in it for the configuration. Default: .hydra; null stores none

Example:
  mpirun -n 8 dlio_benchmark workload=resnet50_h100 ++workload.dataset.data_folder=/mnt/data)";

struct Arguments {
  std::optional<std::string> workload_name;  ///< As it was typed.
  WorkloadOptions workload;
  std::string results_dir;
  std::string config_folder;
  std::string output_subdir = ".hydra";  ///< Empty stores no configuration.
  bool print_only = false;
  Verbosity verbosity = Verbosity::kNormal;
};

/// The folder that an override names, or nothing for the value null.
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

/// Takes one of Hydra's overrides: [+[+]]NAME=VALUE, or ~NAME to delete a key.
void take_override(const std::string& typed, Arguments& arguments) {
  // In Hydra the plus signs allow a key that the file lacks. feedbench knows every key, and needs none.
  const std::string word = typed.substr(std::min(typed.find_first_not_of('+'), typed.size()));
  const size_t equals = word.find('=');
  const bool has_value = equals != std::string::npos;
  const std::string name = word.substr(0, equals);
  if ((name.starts_with("workload.") && has_value) || name.starts_with("~workload.")) {
    // Hydra drops blanks from the end, but for one behind a backslash.
    arguments.workload.params.emplace_back(word.ends_with("\\ ") ? word : trim(word));
    return;
  }
  if (name.starts_with('~'))
    throw usage_error(name + " deletes something that is no workload key", "write ~workload.KEY");
  if (!has_value && !name.starts_with('-')) throw usage_error(typed + " has no value", kSeeHelp);

  const std::string value = has_value ? word.substr(equals + 1) : "";
  if (name == "workload") {
    arguments.workload_name = evaluate_override(name, value).value_or("");
  } else if (name == "hydra.run.dir") {
    arguments.results_dir = folder_of_override(name, value).value_or("");
  } else if (name == "hydra.output_subdir") {
    const auto subdir = folder_of_override(name, value);
    arguments.output_subdir = subdir ? join_path(".", *subdir) : "";
  } else {
    const bool may_be_key = contains(name, ".") && !name.starts_with("hydra.") && !name.starts_with('-');
    throw usage_error(name + " is not an argument that feedbench knows",
                      may_be_key ? "write a workload's key as " + as_overrides({name + "=VALUE"}) : kSeeHelp);
  }
}

void add_flags(CLI::App& program, Arguments& arguments) {
  program.option_defaults()->take_last();
  program
      .add_option("--config-dir,--config-path", arguments.config_folder,
                  "Read FOLDER/workload/NAME.yaml, and not a built-in workload")
      ->type_name("FOLDER");
  const auto print_only = [&arguments](const std::string&) { arguments.print_only = true; };
  program
      .add_option_function<std::string>("--cfg", print_only,
                                        "Print the workload with its overrides, and run nothing")
      ->check(CLI::IsMember({"job"}).description(""))
      ->type_name("job");
  add_verbosity_flags(program, arguments.verbosity);
}

/// The words as CLI11 takes them, which is from the back.
Strings words_for_cli11(const Strings& words) {
  Strings reversed;
  for (const std::string& word : words) {
    reversed.push_back(word);
    // CLI11 would take the next word for the value that an unset shell variable has left empty.
    if (word == "--config-dir=" || word == "--config-path=") reversed.emplace_back();
  }
  std::ranges::reverse(reversed);
  return reversed;
}

/// The workload of a command that names none. Hydra takes it from the list `defaults` in config.yaml, which
/// feedbench does not evaluate. So it refuses a folder whose config.yaml may choose another than DLIO's own.
std::string default_workload(const std::string& config_folder) {
  if (config_folder.empty()) return "default";
  const std::string path = join_path(config_folder, "config.yaml");
  if (!path_exists(path)) return "default";
  const InputFile config{.what = "configuration", .limit = kLargestYaml, .fix = kNameAWorkload};
  const auto names_default = [](const std::string& line) { return trim(line) == "- workload: default"; };
  if (std::ranges::any_of(split(read_input(path, config), "\n"), names_default)) return "default";
  throw usage_error(fmt::format("no workload is named, and feedbench does not take one from {}", path),
                    kNameAWorkload);
}

/// Fills in which file or built-in workload the arguments mean.
void choose_workload(Arguments& arguments) {
  const std::string& folder = arguments.config_folder;
  const std::string name = arguments.workload_name ? *arguments.workload_name : default_workload(folder);
  if (name.empty()) throw usage_error("no workload is named", kNameAWorkload);
  WorkloadOptions& workload = arguments.workload;
  if (!folder.empty()) {
    workload.name = absolute_path(fmt::format("{}/workload/{}.yaml", folder, name));
    return;
  }
  workload.name = name;
  // workload=FILE reads that file even if DLIO has a workload of its name. A model's name is never a file's.
  const bool is_model = has(builtin_workloads(), lower(name) + "_h100");
  std::error_code ignored;
  const bool is_file =
      arguments.workload_name && !is_model && std::filesystem::is_regular_file(name, ignored);
  workload.is_of_dlio = is_dlio_workload(name) && !is_file;
}

/// Nothing when the words ask for help, which is then printed.
std::optional<Arguments> parse_arguments(const Strings& words) {
  Arguments arguments;
  CLI::App program(kPurpose, "dlio_benchmark");
  program.footer(kOverridesHelp);
  keep_footers_as_written(program);
  // The overrides are the words that are left over, in their order.
  program.allow_extras();
  add_flags(program, arguments);
  // CLI11 would first refuse a bad flag, or take --help for another flag's value.
  if (has(words, "--help") || has(words, "-h")) {
    fmt::print("{}", program.help());
    return std::nullopt;
  }
  try {
    program.parse(words_for_cli11(words));
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what(), kSeeHelp);
  }
  for (const std::string& word : program.remaining()) take_override(word, arguments);
  choose_workload(arguments);
  return arguments;
}

WriterOptions where_results_go(const Arguments& arguments, const Settings& settings) {
  const Values values = settings.values("/");
  const std::string folder = values.get<OutputSettings>().folder;
  // DLIO prints its figures on standard error, and scripts look for them there.
  const bool repeats_metrics = arguments.verbosity != Verbosity::kQuiet && !standard_streams_meet();
  return {.folder = folder.empty() ? arguments.results_dir : folder,
          .hydra_model = values.text("model.name"),
          .config_folder = arguments.output_subdir,
          .repeats_metrics = repeats_metrics,
          .has_all_dlio_files = true};
}

/// The job that the arguments ask for, but for its kind.
JobRequest request_from(const Registry& registry, const Arguments& arguments) {
  JobRequest request{.settings = load_settings(registry, arguments.workload),
                     .options = {.base_folder = absolute_path(".")}};
  follow_driver(registry,
                {.config_folder = arguments.config_folder, .output_subdir = arguments.output_subdir},
                request);
  return request;
}

int dlio_benchmark(const Registry& registry, const Strings& words) {
  const std::optional<Arguments> parsed = parse_arguments(words);
  if (!parsed) return 0;
  const Arguments& arguments = *parsed;
  if (arguments.print_only) {
    if (launched_by().value_or(Launched()).rank == 0)
      fmt::print("{}", request_from(registry, arguments).settings.to_yaml());
    return 0;
  }
  LaunchOptions launch{.verbosity = arguments.verbosity};
  // With no launcher in front, DLIO is one process on this host, even inside a Slurm allocation.
  if (!launched_by()) {
    launch.hosts.names = {"localhost"};
    launch.ranks = 1;
  }
  return start_job(registry, launch, /*json=*/false, [&](uint64_t) {
    JobRequest request = request_from(registry, arguments);
    request.kind = kind_meant(registry, request.settings).name;
    return Submission{.request = request, .results = where_results_go(arguments, request.settings)};
  });
}

}  // namespace
}  // namespace feedbench

int main(int argc, char** argv) {
  feedbench::set_program_syntax(feedbench::Syntax::kDlio);
  return feedbench::run_program(argc, argv, feedbench::builtin_tables(), feedbench::dlio_benchmark);
}
