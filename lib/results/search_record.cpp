#include "results/search_record.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "json_members.hpp"
#include "results/json_input.hpp"

namespace feedbench {

void members(auto& io, SearchRun& run) {
  io("accelerators", run.ranks);
  io("load", run.load);
  io.if_set("tuned_value", run.tuned_value);
  io("goal_value", run.goal_value);
  io("rate", run.rate);
  io("passed", run.passed);
  io("steady", run.steady);
  io("reread", run.reread);
  io("cached", run.cached);
  io("bottleneck", run.bottleneck);
  io.if_set("folder", run.folder);
}

void members(auto& io, Maximum& maximum) {
  io("max_accelerators", maximum.ranks);
  io("max_load", maximum.load);
  io.if_set("tuned_value", maximum.tuned_value);
  io("limited_by", maximum.limited_by);
}

void members(auto& io, Ceiling& ceiling) {
  io(kCeilingRateFigure, ceiling.mib_per_second);
  io(kCeilingAcceleratorsFigure, ceiling.accelerators);
  io(kIdleLatencyFigure, ceiling.idle_read_seconds);
  io("ceiling_ranks", ceiling.ranks);
  io("ceiling_reached", ceiling.is_reached);
  io("ceiling_cached", ceiling.is_cached);
}

namespace {

constexpr int kFormatVersion = 1;

void record_members(auto io, SearchRecord& record) {
  io.choice("status", record.status, status_names());
  io("kind", record.kind);
  io("workload", record.workload);
  io("hosts", record.hosts);
  io("simulated", record.simulated);
  io("labels", record.labels);
  io("start", record.start);
  io("goal", record.goal);
  io("tuned", record.tuned_noun);
  io("rate_unit", record.rate_unit);
  io.inline_if_set("max_accelerators", record.maximum);
  io.inline_if_set(kCeilingRateFigure, record.ceiling);
  io.if_set("verdict", record.verdict);
  io.if_set("error", record.error);
  io("flat_out_probes", record.flat_out_trials);
  io("probes", record.trials);
  io("confirmations", record.confirmations);
}

void merge_details(Json& object, const std::string& details) {
  if (!details.empty()) object.update(Json::parse(details));
}

/// Merges each run's details into its entry of the stored list.
void merge_run_details(Json& entries, const std::vector<SearchRun>& runs) {
  for (size_t index = 0; index < runs.size(); ++index) merge_details(entries[index], runs[index].details);
}

void copy_member(Json& object, const char* from, const char* to) {
  if (!object.contains(from)) return;
  // Adding a member may move the others, so the value is copied out first.
  Json value = object[from];
  object[to] = std::move(value);
}

/// An earlier release could search only for the most accelerators that meet an AU target. Its files have no
/// `goal`, and only the keys of such a search. This adds the keys that every search has now.
void upgrade_au_search(Json& json) {
  const double au_target = member_number(json, "au_target_percentage");
  json["goal"] = {{"label", "AU"}, {"unit", "%"}, {"load", "accelerator"}, {"threshold", au_target}};
  json["tuned"] = "read thread";
  json["rate_unit"] = "MiB/s";
  copy_member(json, "max_accelerators", "max_load");
  for (const char* list : {"probes", "confirmations"}) {
    for (Json& run : json[list]) {
      copy_member(run, "accelerators", "load");
      copy_member(run, "read_threads", "tuned_value");
      copy_member(run, "au_percentage", "goal_value");
      copy_member(run, "MB_per_second", "rate");
    }
  }
}

/// Whether the figures of all these runs are in range, so that a report can draw them.
bool are_plausible(const std::vector<SearchRun>& runs, const Goal& goal) {
  constexpr double kMostAu = 100;
  constexpr double kMostOfAnyFigure = 1e18;
  const double most = goal.label == "AU" ? kMostAu : kMostOfAnyFigure;
  return std::ranges::all_of(runs, [&](const SearchRun& run) {
    return run.load > 0 && run.goal_value >= 0 && run.goal_value <= most && run.rate >= 0;
  });
}

}  // namespace

std::string SearchRecord::load_spacing_note() const {
  // From the third full run on, a rate falls in steps that are larger than the search's resolution.
  if (!goal.load.key.empty() && confirmations.size() > 2) {
    const uint64_t step = confirmations[confirmations.size() - 2].load - confirmations.back().load;
    return step > 1 ? ", to within " + std::to_string(step) : "";
  }
  uint64_t spacing = 0;
  for (const SearchRun& trial : trials) {
    // A load that is not the ranks, such as a rate, may have any value.
    if (trial.load != trial.ranks) return "";
    spacing = std::gcd(spacing, trial.load);
  }
  return spacing > 1 ? ", in steps of " + std::to_string(spacing) : "";
}

std::string search_json(SearchRecord record) {
  Json json{{"format_version", kFormatVersion}};
  record_members(MemberWriter(json), record);
  merge_details(json, record.details);
  merge_run_details(json["probes"], record.trials);
  merge_run_details(json["confirmations"], record.confirmations);
  return text_of(json);
}

SearchRecord read_search(const std::string& path) {
  Json json = read_json(path);
  if (!json.is_object() || !json.value("probes", Json()).is_array())
    throw failure(path + " is no record of a search", "restore it as it was written");
  if (member_number(json, "format_version") != kFormatVersion)
    throw failure(path + " has an unknown format version", "use the newer feedbench that wrote it");
  if (!json.contains("goal")) upgrade_au_search(json);

  SearchRecord record;
  record_members(MemberReader(json), record);
  if (!are_plausible(record.trials, record.goal) || !are_plausible(record.confirmations, record.goal))
    throw failure(path + " has a probe whose figures cannot be true", "restore it as it was written");
  return record;
}

}  // namespace feedbench
