// The commands that read results.

#include <fmt/format.h>

#include "base/files.hpp"
#include "commands.hpp"
#include "config/parse.hpp"
#include "flags.hpp"
#include "report/report.hpp"
#include "results/console.hpp"
#include "suite/suite.hpp"

namespace feedbench {
namespace {

struct CompareOptions {
  Strings folders;
  std::string output_dir = ".";
  Questions questions;
  bool json = false;
};

double parse_threshold(const std::string& typed) {
  // At 0 the gate could never trip.
  constexpr double kLowest = 0.001;
  try {
    return parse_number(typed, Unit::kNone, kLowest, 1);
  } catch (const Error&) {
    throw usage_error("is not a ratio above 0 and up to 1", "to allow a loss of 5%, give 0.95");
  }
}

int compare(const Registry& registry, const CompareOptions& options) {
  if (options.folders.size() < 2)
    throw usage_error("compare needs two or more folders", "for one, use `feedbench reportgen`");
  const auto suite = std::ranges::find_if(options.folders, has_suite);
  if (suite == options.folders.end())
    return print(write_comparison(registry, options.folders, options.output_dir, options.questions),
                 options.json);
  const auto other = std::ranges::find_if_not(options.folders, has_suite);
  if (other != options.folders.end()) {
    throw usage_error(fmt::format("{} has a suite, and {} has {}", *suite, *other,
                                  path_exists(*other) ? "none" : "none, since it does not exist"),
                      "compare suites with suites, or name the folder of one of the suite's parts");
  }
  return print(write_suite_comparison(options.folders, options.output_dir, options.questions), options.json);
}

int reportgen(const Registry& registry, const ReportOptions& options) {
  if (!has_suite(options.results_dir)) return report(registry, options);
  if (!options.edition.empty())
    throw usage_error("MLPerf Storage's rules do not apply to a suite", "leave out --rules");
  return print(write_suite_report(options.results_dir, options.output_dir), options.json);
}

}  // namespace

int print(const Printed& printed, bool json, Verbosity verbosity) {
  const Logger log = terminal_logger(verbosity);
  for (const auto& warning : printed.warnings)
    log.write_verbatim(LogLevel::kWarning, printable("warning: " + warning));
  fmt::print("{}", json ? printed.json : printed.text);
  if (!printed.error) return 0;
  // Thrown, it would be printed as a second JSON document.
  if (!printed.is_error_shown) log.write_verbatim(LogLevel::kError, printed.error->text());
  return printed.error->status;
}

int report(const Registry& registry, const ReportOptions& options) {
  return print(write_report(registry, options.results_dir, options.edition, options.output_dir,
                            options.series, HistoryFile::kWritten),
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
  return {.parser = &command, .run = [&registry, options] { return reportgen(registry, *options); }};
}

Subcommand add_compare_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<CompareOptions>();
  CLI::App& command = add_command(program, "compare", "Set the results of several systems side by side",
                                  "results/a results/b --need 256");
  command
      .add_option("folders", options->folders, "Two or more suites or trees of results, one for each system")
      ->type_name("FOLDER")
      ->required();
  const auto set_threshold = [options](const std::string& typed) {
    options->questions.fail_below = parse_threshold(typed);
  };
  add_checked_flag(command, "--fail-below", "RATIO",
                   "Exit with 4 if a ratio to the first is below this, beyond the spread", set_threshold);
  add_checked_flag(command, "--need", "N", "Say which systems feed N accelerators in training",
                   [options](const std::string& typed) { options->questions.need = parse_count(typed); });
  add_output_flag(command, options->output_dir);
  add_json_flag(command, options->json);
  return {.parser = &command, .run = [&registry, options] { return compare(registry, *options); }};
}

}  // namespace feedbench
