// mlperf_storage_report.json: the keys of MLPerf Storage v1.0's report, and feedbench's own part.

#include <array>
#include <set>

#include "base/json.hpp"
#include "base/version.hpp"
#include "report/result.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

constexpr int kSchemaVersion = 1;

/// The keys under which MLPerf's report has the saves or the loads of checkpoints.
struct CheckpointKeys {
  const char* rate;
  const char* seconds;
  const char* count;
};

constexpr std::array kCheckpointKeys{
    CheckpointKeys{.rate = kSaveRateFigure, .seconds = kSaveTimeFigure, .count = "save_checkpoint_count"},
    CheckpointKeys{.rate = kLoadRateFigure, .seconds = kLoadTimeFigure, .count = "load_checkpoint_count"}};

/// MLPerf reports saves and loads only for a run that does not train.
void add_checkpoint_figures(Json& json, const Figures& figures) {
  const bool trains = find_figure(figures, kSampleRateFigure) != nullptr;
  if (trains) return;
  for (const CheckpointKeys& keys : kCheckpointKeys) {
    const Figure* rate = find_figure(figures, keys.rate);
    if (rate == nullptr) continue;
    json[keys.rate] = rate->value;
    json[keys.seconds] = value_of(figures, keys.seconds).value_or(0);
    json[keys.count] = rate->measurements;
  }
}

double deviation_of(const Result& result, const std::string& key) {
  return result.deviations.contains(key) ? result.deviations.at(key) : 0;
}

Json job_keys_of(const StoredRun& run) {
  return {{"model", run.model()},
          {"accelerator", run.accelerator()},
          {"train_num_accelerators", std::to_string(run.summary.ranks)},
          {"num_files_train", run.dataset.files},
          {"num_samples_per_file", run.dataset.samples_per_file}};
}

Json overall_object(const Result& result) {
  Json json = job_keys_of(result.first());
  json["num_benchmark_runs"] = result.runs.size();
  if (const auto samples = value_of(result.figures, kSampleRateFigure)) {
    json.update(
        {{"train_throughput_mean_samples_per_second", *samples},
         {"train_throughput_stdev_samples_per_second", deviation_of(result, kSampleRateFigure)},
         {"train_throughput_mean_MB_per_second", value_of(result.figures, kDerivedRateFigure).value_or(0)},
         {"train_throughput_stdev_MB_per_second", deviation_of(result, kDerivedRateFigure)}});
  }
  add_checkpoint_figures(json, result.figures);
  return json;
}

Json run_object(const StoredRun& run) {
  const Figures& figures = run.summary.figures;
  Json json = job_keys_of(run);
  if (const auto samples = value_of(figures, kSampleRateFigure)) {
    json.update({{"train_throughput_samples_per_second", *samples},
                 {"train_throughput_MB_per_second", value_of(figures, kDerivedRateFigure).value_or(0)}});
  }
  add_checkpoint_figures(json, figures);
  return json;
}

/// The members `overall` and `runs` of MLPerf's report. A run whose name is taken is listed by its folder.
Json mlperf_object(const Result& result) {
  // Members are appended directly. Inserting by name searches the whole object, which is slow for many runs.
  Json::object_t runs;
  std::set<std::string> names;
  for (const StoredRun& run : result.runs) {
    const bool name_is_new = names.insert(run.name).second;
    runs.emplace_back(name_is_new ? run.name : run.folder, run_object(run));
  }
  return {{"overall", overall_object(result)}, {"runs", std::move(runs)}};
}

Json figures_object(const Result& result) {
  Json json = Json::object();
  for (const Figure& figure : result.figures) {
    json[figure.key] = figure_to_json(figure);
    if (result.deviations.contains(figure.key)) json[figure.key]["stdev"] = result.deviations.at(figure.key);
  }
  return json;
}

Json identity_object(const Identity& identity) {
  return {{"work", identity.work},
          {"settings", identity.settings},
          {"system", identity.system},
          {"campaign", identity.campaign}};
}

/// Each run's times, with their zone where that is known.
Json times_list(const Result& result) {
  Json json = Json::array();
  for (const StoredRun& run : result.runs) {
    const Summary& summary = run.summary;
    json.push_back({{"run", run.name},
                    {"start", summary.zoned_start.empty() ? summary.start : summary.zoned_start},
                    {"end", summary.zoned_end.empty() ? summary.end : summary.zoned_end}});
  }
  return json;
}

Json remarks_list(const std::vector<Remark>& remarks) {
  Json json = Json::array();
  for (const auto& [name, reason] : remarks) json.push_back({{"run", name}, {"reason", reason}});
  return json;
}

}  // namespace

Json result_json(const Result& result) {
  Json json{{"title", result.title()},
            {"kind", result.first().summary.kind},
            {"met_au_target", result.first().is_flat_out() ? Json() : Json(result.met_goal())},
            {"runs_needed", result.runs_needed.value_or(1)},
            {"edition", result.rules.edition},
            {"edition_reason", result.rules.edition_choice.reason},
            {"division", result.rules.division.spelling},
            {"counts", result.meets_rules()},
            {"rules_claimed", result.rules.claimed},
            {"runs_in_a_row", result.longest_streak},
            {"labels", result.identity.labels},
            {"identity", identity_object(result.identity)},
            {"times", times_list(result)},
            {"checks", checks_to_json(result.rules.checks)},
            {"warnings", result.warnings()},
            {"figures", figures_object(result)}};
  const auto au = value_of(result.figures, kAuFigure);
  if (au && !result.first().is_flat_out()) json[kAuFigure] = *au;
  json.update(mlperf_object(result));
  return json;
}

Json report_json(const std::vector<Result>& results, const StoredTree& tree) {
  // Scripts take MLPerf's keys for a result that passed, so a result that missed its goal is left out of
  // them.
  Json json{{"overall", {{"num_benchmark_runs", 0}}}, {"runs", Json::object()}};
  if (results.front().met_goal() && !results.front().first().is_flat_out())
    json = mlperf_object(results.front());
  Json feedbench_part{{"schema_version", kSchemaVersion},
                      {"version", version()},
                      {"results", Json::array()},
                      {"left_out", remarks_list(tree.left_out)},
                      {"set_apart", remarks_list(tree.set_apart)}};
  for (const Result& result : results) feedbench_part["results"].push_back(result_json(result));
  json["feedbench"] = feedbench_part;
  return json;
}

}  // namespace feedbench
