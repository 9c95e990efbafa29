// The commands that read results.

#include <fmt/core.h>

#include "commands.hpp"
#include "report/report.hpp"

namespace feedbench {
namespace {

int print(const Printed& printed, const Options& options) {
  for (const auto& warning : printed.warnings) fmt::print(stderr, "warning: {}\n", warning);
  fmt::print("{}", options.json ? printed.json : printed.text);
  if (printed.error) throw Error(*printed.error);
  return 0;
}

}  // namespace

int reportgen(const Options& options) {
  return print(write_report(options.results_dir, options.edition, options.output_dir), options);
}

int compare(const Options& options) {
  if (options.folders.size() < 2)
    throw usage_error("compare needs two or more folders", "for one, use `feedbench reportgen`");
  return print(write_comparison(options.folders, options.output_dir), options);
}

int bundle(const Options& options) {
  if (!options.bundle_to_check.empty()) return print(check_bundle(options.bundle_to_check), options);
  if (options.results_dir.empty() || options.system_file.empty()) {
    throw usage_error("bundle needs --results-dir and --system, or --check", "see `feedbench bundle --help`");
  }
  return print(write_bundle(options.results_dir, options.system_file, options.edition, options.output_dir),
               options);
}

}  // namespace feedbench
