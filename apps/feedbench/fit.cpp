// The command that fits a workload to a trace.

#include "fit/fit.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/ownership.hpp"
#include "commands.hpp"
#include "flags.hpp"
#include "report/html.hpp"

namespace feedbench {
namespace {

struct FitOptions {
  std::string trace;
  std::string report;  ///< Empty where --report names no file.
};

void refuse_foreign_report(const std::string& path) {
  if (!name_is_taken(path)) return;
  const std::string text = std::filesystem::is_regular_file(path) ? read_file(path).value_or("?") : "?";
  if (text.empty() || contains(text, html::kSignature)) return;
  throw usage_error(path + " exists, and is no report of feedbench's",
                    "give --report the name of a page to write, as in --report job.html");
}

int run_fit(const FitOptions& options, bool wants_report) {
  const std::string report = options.report.empty()
                                 ? std::filesystem::path(options.trace).replace_extension(".html").string()
                                 : parse_path(options.report);
  if (wants_report) refuse_foreign_report(report);
  const fit::Fit fitted = fit::fit_trace(options.trace);
  if (wants_report) publish_file(report, fitted.page);
  fmt::print("{}", fitted.workload);
  // A trace's paths may have control characters.
  for (const std::string& line : fitted.findings) fmt::print(stderr, "{}\n", printable(line));
  if (wants_report) fmt::print(stderr, "Report: {}\n", report);
  return 0;
}

}  // namespace

Subcommand add_fit_command(CLI::App& program, const Registry& /*registry*/) {
  const auto options = std::make_shared<FitOptions>();
  CLI::App& command =
      add_command(program, "fit", "Fit a workload to the trace of a recorded job", "job.trace > job.yaml");
  add_path_flag(command, "trace", "FILE", "What `record` has written", options->trace)->required();
  const CLI::Option* report =
      command
          .add_option("--report", options->report,
                      "Also draw what the job did, in HTML; by default job.trace gives job.html")
          ->type_name("[FILE]")
          ->expected(0, 1);
  return {.parser = &command, .run = [options, report] { return run_fit(*options, report->count() > 0); }};
}

}  // namespace feedbench
