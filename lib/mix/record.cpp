#include "record.hpp"

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "base/version.hpp"

namespace feedbench {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kRateKey = "MB_per_second";

Json run_object(const MixRun& run) {
  Json json{{"folder", run.folder}, {"seconds", run.seconds}, {kRateKey, run.mib_per_second}};
  if (run.summary.goal) json["met_goal"] = run.summary.met_goal;
  json["bottleneck"] = run.summary.verdict.bottleneck;
  json["figures"] = Json::object();
  for (const Figure& figure : run.summary.figures) json["figures"][figure.key] = figure.value;
  json["MB_by_second"] = run.mib_by_second;
  return json;
}

}  // namespace

double Loss::percent() const {
  const bool is_less_better = has({"s", "ms"}, alone.unit);
  const double ratio = is_less_better ? alone.value / together : together / alone.value;
  return 100 * (1 - ratio);
}

std::vector<Loss> MixJobRecord::losses() const {
  std::vector<Loss> all{{.alone = {.key = kRateKey,
                                   .unit = "MiB/s",
                                   .value = alone.mib_per_second,
                                   .label = "Read and written, MiB/s"},
                         .together = together.mib_per_second}};
  for (const Figure& figure : alone.summary.figures) {
    const std::optional<double> value = value_of(together.summary.figures, figure.key);
    // A derived rate repeats a measured one, and a figure that is the same in both is a setting.
    const bool is_derived_rate =
        figure.origin == Figure::Origin::kDerived && !has({"s", "times"}, figure.unit);
    const bool says_more = !is_derived_rate && value != figure.value;
    if (value && !figure.label.empty() && says_more) all.push_back({.alone = figure, .together = *value});
  }
  std::erase_if(all, [](const Loss& loss) { return !std::isfinite(loss.percent()); });
  return all;
}

double MixRecord::total_mib_per_second() const {
  double total = 0;
  for (const MixJobRecord& job : jobs) total += job.together.mib_per_second;
  return total;
}

std::string mix_json(const MixRecord& record) {
  const Status status = record.error ? status_of(record.error->status) : Status::kComplete;
  Json json{{"format_version", kFormatVersion},
            {"feedbench", {{"version", version()}}},
            {"status", name_of(status)}};
  if (record.error) {
    json["error"] = record.error->text();
  } else {
    json["shared_seconds"] = record.shared_seconds;
    json["total_MB_per_second"] = record.total_mib_per_second();
  }
  for (const MixJobRecord& job : record.jobs) {
    Json entry{{"workload", job.workload}, {"kind", job.kind}, {"ranks", job.ranks}};
    if (!record.error) {
      entry["lost_percentage"] = Json::object();
      for (const Loss& loss : job.losses()) entry["lost_percentage"][loss.alone.key] = loss.percent();
      entry["alone"] = run_object(job.alone);
      entry["together"] = run_object(job.together);
    }
    json["jobs"].push_back(std::move(entry));
  }
  json["warnings"] = record.warnings;
  return text_of(json);
}

}  // namespace feedbench
