// Makes the runs of a sweep, reads them back, and writes its files.

#include "campaign/sweep.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/ownership.hpp"
#include "bench/ceiling.hpp"
#include "bench/duration.hpp"
#include "mlperf/division.hpp"
#include "planned_runs.hpp"
#include "report/stored.hpp"
#include "results/campaign_folder.hpp"
#include "sweep_result.hpp"

namespace feedbench {
namespace {

/// How long each flat-out run is, unless the workload or the command gives a duration.
constexpr const char* kFlatOutSweepSeconds = "10";

bool runs_flat_out(const Registry& registry, const SweepRequest& sweep) {
  return !sweep.is_paced && registry.kind(sweep.points.front().request.kind).runs_flat_out;
}

/// A point's job as the sweep runs it.
JobRequest request_of_point(const Registry& registry, const SweepRequest& sweep, size_t index) {
  JobRequest request = sweep.points[index].request;
  // No point may gain from what an earlier one has cached. A flat-out run and a load of checkpoints see to
  // that by themselves.
  if (sweep.is_paced) request.options.clear_caches = CacheClearing::kBeforeEpoch;
  if (!runs_flat_out(registry, sweep)) return request;
  request.settings.set(kFlatOutKey, "true");
  if (!request.settings.sets(kDurationKey)) request.settings.set(kDurationKey, kFlatOutSweepSeconds);
  return request;
}

/// Throws a usage error that names the point, if its job cannot be right.
Plan plan_point(const Registry& registry, const SweepRequest& sweep, size_t index) {
  const SweepPoint& point = sweep.points[index];
  try {
    return plan_repeated(registry, request_of_point(registry, sweep, index),
                         {.ranks = point.request.options.ranks, .hosts = point.hosts}, "sweep");
  } catch (Error& error) {
    error.cause = fmt::format("with {}, {}", name_of_values(sweep.axes, point.values), error.cause);
    throw;
  }
}

RunPlan plan_runs_of_sweep(const Registry& registry, const SweepRequest& sweep) {
  const uint64_t count = sweep.points.size() * sweep.repetition.runs;
  const auto run = [&registry, &sweep, count](uint64_t index) {
    const size_t point = index % sweep.points.size();
    const uint64_t round = index / sweep.points.size();
    return PlannedRun{.name = sweep_run_name(point + 1, round + 1),
                      .title = fmt::format("Run {} of {}: {}", index + 1, count,
                                           name_of_values(sweep.axes, sweep.points[point].values)),
                      .request = request_of_point(registry, sweep, point)};
  };
  RunPlan plan{.type = Campaign::Type::kSweep, .count = count, .run = run};
  for (size_t point = 0; point < sweep.points.size(); ++point)
    plan.fingerprint += fingerprint_of(registry, request_of_point(registry, sweep, point)) + "\n";
  return plan;
}

/// The value of an axis as a number, in the key's own unit whatever suffix it was typed with.
std::optional<double> number_on_axis(const JobRequest& request, const std::string& axis) {
  if (axis == kRanksAxis) return static_cast<double>(request.options.ranks);
  const Key* key = request.settings.table().find(axis);
  const Values values = request.settings.values(request.options.base_folder);
  if (key == nullptr || !values.texts().contains(key->name)) return std::nullopt;
  const std::string text = key->value.spell(values.texts().at(key->name)).text;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

PointResult read_point(const Registry& registry, const SweepRequest& sweep, size_t index,
                       const std::string& folder) {
  PointResult result{.values = sweep.points[index].values};
  for (const std::string& axis : sweep.axes)
    result.numbers.push_back(number_on_axis(sweep.points[index].request, axis));
  for (uint64_t round = 1; round <= sweep.repetition.runs; ++round) {
    const std::string name = sweep_run_name(index + 1, round);
    StoredTree tree = read_tree(registry, join_path(folder, name));
    if (tree.runs.empty()) {
      throw failure(fmt::format("{} can no longer be read", join_path(folder, name)),
                    "repeat the sweep, and leave its folder alone meanwhile");
    }
    result.folders.push_back(name);
    result.summaries.push_back(std::move(tree.runs.front().summary));
  }
  return result;
}

/// Why the closed division does not allow the settings. Empty if it does.
std::string closed_objection(const Registry& registry, const Edition& edition, const Settings& settings,
                             Job job) {
  job.options.category = DivisionName::kClosed;
  try {
    check_category(edition, registry, settings, job, DivisionName::kClosed);
    check_ranks_of_category(judge_division(edition, registry, settings, job), registry, job,
                            job.options.ranks);
  } catch (const Error& error) {
    return error.cause;
  }
  return {};
}

/// The same for the built-in workload with nothing changed but the swept keys. Those may need other keys to
/// be of any use, so they are judged without being checked against the rest.
std::string objection_to_swept_keys(const Registry& registry, const Edition& edition, const Strings& axes,
                                    const SweepPoint& point) {
  JobRequest request = point.request;
  request.settings = Settings::load(registry.keys(), builtin_spelling(request.settings.name()), "", false);
  const auto overrides = registry.kind(request.kind).overrides;
  if (overrides != nullptr) {
    for (const auto& assignment : overrides(request.settings, request.options.ranks))
      request.settings.apply(assignment);
  }
  Job job = resolve_job(registry, request);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] != kRanksAxis)
      request.settings.apply(fmt::format("{}={}", axes[axis], point.values[axis]));
  }
  job.values = request.settings.values(request.options.base_folder);
  return closed_objection(registry, edition, request.settings, job);
}

/// The ruling is on the swept values. A sweep is often made with a shorter run or a smaller dataset than the
/// result that follows it.
ClosedRuling rule_on_point(const Registry& registry, const Strings& axes, const SweepPoint& point) {
  const std::string& workload = point.request.settings.name();
  const Edition edition = find_edition(point.request.options.edition, workload);
  if (!has(edition.workloads, builtin_spelling(workload))) {
    return {.edition = edition.name,
            .sentence = fmt::format("{} is no workload of the {} rules, so it has no closed division.",
                                    workload, edition.name)};
  }
  const std::string division = fmt::format("The closed division of the {} rules", edition.name);
  const std::string objection = objection_to_swept_keys(registry, edition, axes, point);
  if (!objection.empty()) {
    return {.edition = edition.name,
            .allows = false,
            .sentence = fmt::format("{} does not allow that setting: {}.", division, objection)};
  }
  JobRequest whole = point.request;
  whole.settings.set(kDurationKey, "0");
  const std::string to_the_rest =
      closed_objection(registry, edition, whole.settings, resolve_job(registry, whole));
  const std::string but = to_the_rest.empty() ? "" : ", though not all else in this command: " + to_the_rest;
  return {.edition = edition.name,
          .allows = true,
          .sentence = fmt::format("{} allows that setting{}.", division, but)};
}

/// Those of an earlier sweep have been moved aside, so whatever has these names is somebody else's.
void publish_sweep_file(const std::string& path, const std::string& text) {
  keep_earlier(path);
  publish_file(path, text);
}

}  // namespace

Printed plan_sweep(const Registry& registry, const SweepRequest& sweep) {
  Printed printed;
  std::optional<double> seconds = 0;
  for (size_t index = 0; index < sweep.points.size(); ++index) {
    const Plan plan = plan_point(registry, sweep, index);
    printed.text +=
        fmt::format("Setting {}: {}\n", index + 1, name_of_values(sweep.axes, sweep.points[index].values));
    if (seconds && plan.seconds) {
      *seconds += *plan.seconds * static_cast<double>(sweep.repetition.runs);
    } else {
      seconds.reset();
    }
    for (const std::string& warning : plan.warnings) {
      if (!has(printed.warnings, warning)) printed.warnings.push_back(warning);
    }
  }
  printed.text += fmt::format("Sweep:     {} of all {} settings{}; the clients' page caches are {}\n",
                              counted(sweep.repetition.runs, "round"), sweep.points.size(),
                              runs_flat_out(registry, sweep) ? ", flat out" : "",
                              describe_clearing(request_of_point(registry, sweep, 0)));
  printed.text +=
      total_time_line(sweep.points.size() * sweep.repetition.runs, seconds, runs_flat_out(registry, sweep));
  printed.text = printable(printed.text);
  printed.json = text_of({{"plan", split(printed.text, "\n")}, {"warnings", printed.warnings}});
  return printed;
}

std::variant<Printed, SeriesEnd> run_sweep(const Registry& registry, const SweepRequest& sweep,
                                           const std::string& folder, const Launch& launch) {
  const WriterOptions results{.folder = folder, .is_trial = true, .result_is_message = true};
  SeriesEnd end = make_runs(registry, plan_runs_of_sweep(registry, sweep), sweep.repetition, results, launch);
  if (end.error) return end;

  SweepResult result{.workload = sweep.points.front().request.settings.name(),
                     .labels = sweep.labels,
                     .axes = sweep.axes,
                     .is_flat_out = runs_flat_out(registry, sweep)};
  for (size_t index = 0; index < sweep.points.size(); ++index)
    result.points.push_back(read_point(registry, sweep, index, folder));
  judge_sweep(result);
  result.closed = rule_on_point(registry, sweep.axes, sweep.points[result.recommended]);

  const std::string stem = join_path(folder, "sweep");
  const std::string json = sweep_json(result);
  publish_sweep_file(stem + ".json", json);
  publish_sweep_file(stem + ".csv", sweep_csv(result));
  publish_sweep_file(stem + ".html", sweep_page(result));
  return Printed{.text = fmt::format("Wrote {}.json, .csv and .html\n{}", stem, sweep_text(result)),
                 .json = json,
                 .warnings = result.warnings};
}

}  // namespace feedbench
