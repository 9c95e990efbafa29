// The commands that read results.

#include <fmt/format.h>

#include "bundle/bundle.hpp"
#include "commands.hpp"
#include "flags.hpp"
#include "report/report.hpp"
#include "results/console.hpp"

namespace feedbench {
namespace {

void add_output_flag(CLI::App& command, std::string& folder) {
  add_path_flag(command, "-o,--output-dir", "FOLDER", "Where the files go. Default: the current folder",
                folder);
}

struct CompareOptions {
  Strings folders;
  std::string output_dir = ".";
  bool json = false;
};

int compare(const Registry& registry, const CompareOptions& options) {
  if (options.folders.size() < 2)
    throw usage_error("compare needs two or more folders", "for one, use `feedbench reportgen`");
  return print(write_comparison(registry, options.folders, options.output_dir), options.json);
}

struct BundleOptions {
  std::string results_dir;
  std::string system_file;
  std::string output_dir = ".";
  std::string edition;
  std::string to_check;
  bool json = false;
};

int bundle(const Registry& registry, const BundleOptions& options) {
  if (!options.to_check.empty()) return print(check_bundle(registry, options.to_check), options.json);
  if (options.results_dir.empty() || options.system_file.empty())
    throw usage_error("bundle needs --results-dir and --system, or --check", "see `feedbench bundle --help`");
  return print(
      write_bundle(registry, options.results_dir, options.system_file, options.edition, options.output_dir),
      options.json);
}

}  // namespace

int print(const Printed& printed, bool json, Verbosity verbosity) {
  const Logger log = terminal_logger(verbosity);
  for (const auto& warning : printed.warnings) log.write_verbatim(LogLevel::kWarning, "warning: " + warning);
  fmt::print("{}", json ? printed.json : printed.text);
  if (!printed.error) return 0;
  // Thrown, it would be printed as a second JSON document.
  log.write_verbatim(LogLevel::kError, printed.error->text());
  return printed.error->status;
}

int report(const Registry& registry, const ReportOptions& options) {
  return print(
      write_report(registry, options.results_dir, options.edition, options.output_dir, options.series),
      options.json, options.verbosity);
}

Subcommand add_reportgen_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command =
      add_command(program, "reportgen", "Turn a tree of results into a report: JSON, CSV and HTML",
                  "-r results/resnet50");
  add_path_flag(command, "-r,--results-dir", "FOLDER", "Results of feedbench, DLIO or MLPerf Storage",
                options->results_dir)
      ->required();
  add_output_flag(command, options->output_dir);
  add_edition_flag(command, options->edition);
  add_json_flag(command, options->json);
  return {.parser = &command, .run = [&registry, options] { return report(registry, *options); }};
}

Subcommand add_compare_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<CompareOptions>();
  CLI::App& command = add_command(program, "compare", "Set the results of several systems side by side",
                                  "results/nvme results/nfs");
  command.add_option("folders", options->folders, "Two or more trees of results, one for each system")
      ->type_name("FOLDER")
      ->required();
  add_output_flag(command, options->output_dir);
  add_json_flag(command, options->json);
  return {.parser = &command, .run = [&registry, options] { return compare(registry, *options); }};
}

Subcommand add_bundle_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<BundleOptions>();
  CLI::App& command = add_command(program, "bundle", "Pack results for a reviewer, or check such a bundle",
                                  "-r results --system system.yaml");
  add_path_flag(command, "-r,--results-dir", "FOLDER", "The results, and any logs of datagen",
                options->results_dir);
  add_path_flag(command, "--system", "FILE", "The description of the storage; see configs/system.yaml",
                options->system_file);
  add_output_flag(command, options->output_dir);
  add_edition_flag(command, options->edition);
  add_path_flag(command, "--check", "BUNDLE", "Recompute every figure of a bundle's folder or archive",
                options->to_check);
  add_json_flag(command, options->json);
  return {.parser = &command, .run = [&registry, options] { return bundle(registry, *options); }};
}

}  // namespace feedbench
