// The figures of a stored summary, from DLIO's keys.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "dlio_figures.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// The most that a number with such a key can be.
double ceiling_of(const std::string& key) {
  // DLIO does not cap AU, and its clocks can put it a little above 100.
  constexpr double kMostAu = 100.5;
  constexpr double kMostRate = 1e12;
  if (contains(key, "_au_") && key.ends_with("_percentage")) return kMostAu;
  return key.ends_with("_per_second") ? kMostRate : 1e18;
}

double checked(const Json& value, const std::string& key) {
  if (!value.is_number()) throw failure(fmt::format("its summary has no valid number for {}", key));
  if (value < 0 || value > ceiling_of(key))
    throw failure(
        fmt::format("its summary has no valid number for {}, which cannot be {}", key, value.dump()));
  return value.get<double>();
}

double number_in(const Json& object, const std::string& key) {
  return checked(object.value(key, Json()), key);
}

uint64_t count_in(const Json& object, const std::string& key) {
  const double value = number_in(object, key);
  if (value < 1 || value != std::floor(value))
    throw failure(fmt::format("its summary has no valid count for {}", key));
  return static_cast<uint64_t>(value);
}

std::vector<double> numbers_in(const Json& object, const std::string& key) {
  std::vector<double> values;
  for (const Json& value : member_list(object, key)) values.push_back(checked(value, key));
  return values;
}

/// `direction` is "save" or "load".
std::optional<TransferMetrics> read_transfers(const Json& document, const std::string& direction,
                                              uint64_t configured) {
  const Json& metric = document["metric"];
  const std::string time_key = direction + "_checkpoint_duration_mean_seconds";
  // DLIO writes NaN for a direction that it has left out.
  if (metric.value(time_key, Json()).is_null()) return std::nullopt;
  TransferMetrics metrics{
      .gib_per_second = {number_in(metric, direction + "_checkpoint_io_mean_GB_per_second")},
      .seconds = {number_in(metric, time_key)},
      .gib = member_number(metric, kCheckpointSizeFigure)};
  if (metrics.seconds.mean == 0 && metrics.gib_per_second.mean > 0)
    throw failure(fmt::format("its summary has no valid number for {}, which cannot be 0", time_key));
  for (const Json& transfer : member_list(document, "feedbench/checkpoints/" + direction + "s"))
    metrics.rates.push_back(number_in(transfer, "GB_per_second"));
  metrics.count = metrics.rates.empty() ? std::max<uint64_t>(configured, 1) : metrics.rates.size();
  return metrics;
}

/// Refuses a number that cannot be true, also among those that no report is made of.
void check_numbers(const Json& object) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_number()) checked(value, key);
    if (!value.is_array()) continue;
    for (const Json& item : value) {
      if (item.is_number()) checked(item, key);
    }
  }
}

/// What was read from storage leads, before the rate that follows from the samples' stated size.
void lead_with_measured_rate(const Json& own, Summary& summary) {
  if (!own.contains(kReadRateFigure)) return;
  std::erase_if(summary.figures, [](const Figure& figure) { return figure.key == kReadRateFigure; });
  summary.figures.insert(std::ranges::find(summary.figures, kDerivedRateFigure, &Figure::key),
                         {.key = kReadRateFigure,
                          .unit = "MiB/s",
                          .value = number_in(own, kReadRateFigure),
                          .label = "MiB/s, measured"});
  summary.rate_figure = kReadRateFigure;
}

void check_outcome(const Summary& summary) {
  if (!summary.goal || !summary.met_goal) return;
  const Goal& goal = *summary.goal;
  const auto value = value_of(summary.figures, goal.figure);
  // The threshold has been a share of 1, and a percentage again.
  constexpr double kRounding = 1e-6;
  if (value && goal.margin(*value) < -kRounding) {
    throw failure(fmt::format("its summary says success, but {} misses the target: {} against {}", goal.label,
                              goal.show(*value), goal.show_threshold()));
  }
}

StoredDataset read_training(const Json& document, std::optional<double> au_target, Summary& summary) {
  const Json& metric = document["metric"];
  StoredDataset dataset{.files = count_in(document, "num_files_train"),
                        .samples_per_file = count_in(document, "num_samples_per_file")};
  const StepMetrics training{.au = numbers_in(metric, "train_au_percentage"),
                             .au_spread = {number_in(metric, kAuFigure)},
                             .rate = {number_in(metric, kSampleRateFigure)},
                             .derived_mib_per_second = {number_in(metric, kDerivedRateFigure)}};
  const std::string outcome = lower(trim(member_text(metric, "train_au_meet_expectation")));
  if (outcome != "success" && outcome != "fail")
    throw failure("its train_au_meet_expectation is neither success nor fail");
  if (outcome == "success" && training.rate.mean == 0)
    throw failure("its summary says success, but it trained on no sample");
  // A summary that names its kind also states its goal, if it had one.
  const bool has_goal = summary.kind.empty() || summary.goal;
  if (!has_goal && outcome == "success") throw failure("its summary says success, but it had no target");
  // The target that the run recorded counts, should its configuration be damaged.
  const double recorded = member_number(document, "feedbench/au_target_percentage", NAN);
  if (!std::isnan(recorded)) au_target = recorded;
  set_training_figures(summary, training, has_goal ? au_target : std::nullopt);
  if (document.contains("feedbench")) lead_with_measured_rate(document["feedbench"], summary);
  if (has_goal) summary.goal = au_goal(au_target.value_or(0));
  summary.met_goal = outcome == "success";
  if (training.rate.mean > 0)
    dataset.mib_per_sample = fmt::format("{:.5g}", training.derived_mib_per_second.mean / training.rate.mean);
  return dataset;
}

}  // namespace

StoredDataset read_dlio_summary(const Json& document, const StoredConfiguration& configuration,
                                Summary& summary) {
  summary.ranks = count_in(document, "num_accelerators");
  summary.host_count = count_in(document, "num_hosts");
  summary.machines.memory_gib = numbers_in(document, "host_memory_GB");
  if (summary.host_count > summary.ranks) throw failure("its summary has more hosts than accelerators");
  const Json& metric = document["metric"];
  check_numbers(metric);
  if (document.contains("feedbench")) check_numbers(document["feedbench"]);
  for (const Figure& figure : summary.figures) checked(figure.value, figure.key);
  const bool trained = !member_list(metric, "train_au_percentage").empty();
  if (!trained && member_number(document, "epochs") > 0 && metric.contains(kAuFigure))
    throw failure("its summary has no list train_au_percentage");
  const auto saves = read_transfers(document, "save", configuration.saves);
  const auto loads = read_transfers(document, "load", configuration.loads);

  StoredDataset dataset =
      trained ? read_training(document, configuration.au_target, summary) : StoredDataset();
  set_transfer_figures(summary, saves, loads);
  check_outcome(summary);
  if (!summary.kind.empty()) return dataset;
  // DLIO also writes a summary after it has only generated data.
  summary.kind = kDatagenKind;
  if (saves || loads) summary.kind = kCheckpointKind;
  if (trained) summary.kind = kTrainKind;
  return dataset;
}

}  // namespace feedbench
