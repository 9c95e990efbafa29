// The figures of a stored summary, from DLIO's keys.

#include <fmt/core.h>

#include <cmath>

#include "base/json.hpp"
#include "dlio_figures.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

double checked(const Json& value, const std::string& key) {
  if (!value.is_number() || value < 0 || value > 1e18)
    throw failure(fmt::format("its summary has no valid number for {}", key));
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
  for (const Json& transfer : member_list(document, "feedbench/checkpoints/" + direction + "s"))
    metrics.rates.push_back(member_number(transfer, "GB_per_second"));
  metrics.count = metrics.rates.empty() ? std::max<uint64_t>(configured, 1) : metrics.rates.size();
  return metrics;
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
  set_training_figures(summary, training, au_target);
  summary.goal = au_goal(au_target.value_or(0));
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
  const Json& metric = document["metric"];
  const bool trained = !member_list(metric, "train_au_percentage").empty();
  if (!trained && member_number(document, "epochs") > 0 && metric.contains(kAuFigure))
    throw failure("its summary has no list train_au_percentage");
  const auto saves = read_transfers(document, "save", configuration.saves);
  const auto loads = read_transfers(document, "load", configuration.loads);

  StoredDataset dataset =
      trained ? read_training(document, configuration.au_target, summary) : StoredDataset();
  set_transfer_figures(summary, saves, loads);
  if (!summary.kind.empty()) return dataset;
  // DLIO also writes a summary after it has only generated data.
  summary.kind = kDatagenKind;
  if (saves || loads) summary.kind = kCheckpointKind;
  if (trained) summary.kind = kTrainKind;
  return dataset;
}

}  // namespace feedbench
