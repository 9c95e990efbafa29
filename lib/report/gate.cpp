#include "report/gate.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/json.hpp"
#include "report/html.hpp"
#include "report/report.hpp"

namespace feedbench {

std::string_view Gate::outcome() const {
  if (!losses.empty()) return "tripped";
  return refusals.empty() ? "passed" : "refused";
}

std::optional<Error> Gate::error() const {
  if (!losses.empty()) {
    Error error = failure(fmt::format("below --fail-below {:g}: {}", threshold, join(losses, "; ")));
    error.status = kExitRegression;
    return error;
  }
  if (refusals.empty()) return std::nullopt;
  Strings causes;
  Strings fixes;
  for (const auto& [cause, fix] : refusals) {
    causes.push_back(cause);
    if (!has(fixes, fix)) fixes.push_back(fix);
  }
  return usage_error("--fail-below cannot judge: " + join(causes, "; "), join(fixes, "; "));
}

std::string Gate::to_html() const {
  if (const auto failed = error()) return html::element("p", "Not accepted: " + failed->cause, "bad");
  return html::element("p", fmt::format("Accepted. Passed --fail-below {:g}.", threshold), "good");
}

Json Gate::to_json() const {
  Strings causes;
  for (const Refusal& refusal : refusals) causes.push_back(refusal.cause);
  return {{"fail_below", threshold}, {"outcome", outcome()}, {"losses", losses}, {"refusals", causes}};
}

Strings warnings_of_toothless_gate(const Strings& folders, double threshold) {
  constexpr double kLowestUsualThreshold = 0.5;
  Strings warnings;
  if (threshold < kLowestUsualThreshold) {
    warnings.push_back(fmt::format("--fail-below {:g} lets a loss of {:g}% pass; to allow {:g}%, give {:g}",
                                   threshold, 100 * (1 - threshold), 100 * threshold, 1 - threshold));
  }
  for (const std::string& folder : std::span(folders).subspan(1)) {
    if (std::filesystem::equivalent(folder, folders.front()))
      warnings.push_back(
          fmt::format("{} is the same folder as {}, so no loss can show", folder, folders.front()));
  }
  return warnings;
}

}  // namespace feedbench
