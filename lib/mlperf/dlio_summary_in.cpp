// Reads the figures of a stored summary from DLIO's keys, and refuses values that cannot be true. A report
// shows such a refusal after the name of the run, which is what "its" refers to in the messages.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "bench/ceiling.hpp"
#include "dlio_figures.hpp"
#include "dlio_names.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// The highest value that a number with such a key can have.
double max_plausible_value(const std::string& key) {
  // DLIO does not cap AU, and its clocks can put it a little above 100.
  constexpr double kMaxAuPercent = 100.5;
  constexpr double kMaxRate = 1e12;
  // This keeps a conversion to a 64-bit integer in range.
  constexpr double kMaxOther = 1e18;
  if ((contains(key, "_au_") && key.ends_with("_percentage")) || key == kGoodputFigure) return kMaxAuPercent;
  if (key.ends_with("_per_second")) return kMaxRate;
  return kMaxOther;
}

/// Throws unless the value is a number that is plausible for its key.
void check_number(const Json& value, const std::string& key) {
  if (!value.is_number()) throw failure(fmt::format("its summary has no valid number for {}", key));
  if (value < 0 || value > max_plausible_value(key)) {
    throw failure(
        fmt::format("its summary has no valid number for {}, which cannot be {}", key, value.dump()));
  }
}

/// Throws if the member is missing, or is no plausible number.
double read_number(const Json& object, const std::string& key) {
  const Json value = object.value(key, Json());
  check_number(value, key);
  return value.get<double>();
}

/// Throws unless the member is a whole number of at least 1.
uint64_t read_count(const Json& object, const std::string& key) {
  const double value = read_number(object, key);
  if (value < 1 || value != std::floor(value))
    throw failure(fmt::format("its summary has no valid count for {}", key));
  return static_cast<uint64_t>(value);
}

/// Empty if the member is missing or no list. Throws for an item that is no plausible number.
std::vector<double> read_numbers(const Json& object, const std::string& key) {
  std::vector<double> values;
  for (const Json& value : member_list(object, key)) {
    check_number(value, key);
    values.push_back(value.get<double>());
  }
  return values;
}

/// Nothing for a run without such transfers. DLIO does not list its transfers, so their number is then
/// `configured_count`, which is 0 where it is not known.
std::optional<TransferMetrics> read_transfers(const Json& document, TransferDirection direction,
                                              uint64_t configured_count) {
  const Json& metric = document["metric"];
  const std::string time_key = key_prefix(direction) + "_checkpoint_duration_mean_seconds";
  // DLIO writes NaN for a direction that it has left out, and NaN is read as null.
  if (metric.value(time_key, Json()).is_null()) return std::nullopt;
  TransferMetrics metrics{
      .gib_per_second = {.mean = read_number(metric,
                                             key_prefix(direction) + "_checkpoint_io_mean_GB_per_second")},
      .seconds = {.mean = read_number(metric, time_key)},
      .checkpoint_gib = member_number(metric, kCheckpointSizeFigure)};
  if (metrics.seconds.mean == 0 && metrics.gib_per_second.mean > 0)
    throw failure(fmt::format("its summary has no valid number for {}, which cannot be 0", time_key));
  for (const Json& transfer : member_list(document, transfer_list_path(direction)))
    metrics.rates.push_back(read_number(transfer, "GB_per_second"));
  metrics.count = metrics.rates.empty() ? std::max<uint64_t>(configured_count, 1) : metrics.rates.size();
  return metrics;
}

/// Refuses a number that cannot be true, also among those that no report is made of.
void check_numbers(const Json& object) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_number()) check_number(value, key);
    if (!value.is_array()) continue;
    for (const Json& item : value) {
      if (item.is_number()) check_number(item, key);
    }
  }
}

/// If the summary's member `feedbench` has the measured rate of reads, makes that the headline rate, ahead
/// of the rate that is derived from the samples' stated size.
void prefer_measured_rate(const Json& feedbench_member, Summary& summary) {
  if (!feedbench_member.contains(kReadRateFigure)) return;
  std::erase_if(summary.figures, [](const Figure& figure) { return figure.key == kReadRateFigure; });
  const auto derived_rate = std::ranges::find(summary.figures, kDerivedRateFigure, &Figure::key);
  summary.figures.insert(derived_rate, {.key = kReadRateFigure,
                                        .unit = "MiB/s",
                                        .value = read_number(feedbench_member, kReadRateFigure),
                                        .label = "MiB/s, measured"});
  const bool has_ceiling = find_figure(summary.figures, kCeilingRateFigure) != nullptr;
  summary.rate_figure = has_ceiling ? kCeilingRateFigure : kReadRateFigure;
}

/// Throws if the summary says that it met its goal, but its figure does not.
void check_outcome(const Summary& summary) {
  if (!summary.goal || !summary.met_goal) return;
  const Goal& goal = *summary.goal;
  const auto value = value_of(summary.figures, goal.figure);
  // The threshold was converted from a fraction to a percentage, which may have rounded it.
  constexpr double kRounding = 1e-6;
  if (value && goal.margin(*value) < -kRounding) {
    throw failure(fmt::format("its summary says success, but {} misses the target: {} against {}", goal.label,
                              goal.show(*value), goal.show_threshold()));
  }
}

/// Whether the summary says that AU met its target. Throws if it says neither.
bool read_success(const Json& metric) {
  const std::string outcome = lower(trim(member_text(metric, "train_au_meet_expectation")));
  if (outcome != "success" && outcome != "fail")
    throw failure("its train_au_meet_expectation is neither success nor fail");
  return outcome == "success";
}

/// Gives the summary the figures and the goal of training. `au_target` is the configuration's, in percent.
StoredDataset read_training(const Json& document, std::optional<double> au_target, Summary& summary) {
  const Json& metric = document["metric"];
  StoredDataset dataset{.files = read_count(document, "num_files_train"),
                        .samples_per_file = read_count(document, "num_samples_per_file")};
  const StepMetrics training{.au = read_numbers(metric, "train_au_percentage"),
                             .au_spread = {.mean = read_number(metric, kAuFigure)},
                             .rate = {.mean = read_number(metric, kSampleRateFigure)},
                             .derived_mib_per_second = {.mean = read_number(metric, kDerivedRateFigure)}};
  const bool success = read_success(metric);
  if (success && training.rate.mean == 0)
    throw failure("its summary says success, but it trained on no sample");
  // A summary that names its kind also states its goal, if it had one. In any other, AU was the goal.
  const bool has_goal = summary.kind.empty() || summary.goal;
  if (!has_goal && success) throw failure("its summary says success, but it had no target");
  // The target in the summary comes before the one in the configuration, which may be damaged.
  const double recorded = member_number(document, "feedbench/au_target_percentage", NAN);
  if (!std::isnan(recorded)) au_target = recorded;
  set_training_figures(summary, training, has_goal ? au_target : std::nullopt);
  if (document.contains("feedbench")) prefer_measured_rate(document["feedbench"], summary);
  const bool is_goodput_the_goal = summary.goal && summary.goal->figure == kGoodputFigure;
  if (!is_goodput_the_goal) {
    if (has_goal) summary.goal = au_goal(au_target.value_or(0));
    summary.met_goal = success;
  }
  if (training.rate.mean > 0)
    dataset.mib_per_sample = fmt::format("{:.5g}", training.derived_mib_per_second.mean / training.rate.mean);
  return dataset;
}

/// The kind of a run whose summary names none.
const char* infer_kind(bool trained, bool has_checkpoints) {
  if (trained) return kTrainKind;
  if (has_checkpoints) return kCheckpointKind;
  // DLIO also writes a summary after it has only generated data.
  return kDatagenKind;
}

}  // namespace

StoredDataset read_dlio_summary(const Json& document, const StoredConfiguration& configuration,
                                Summary& summary) {
  summary.ranks = read_count(document, "num_accelerators");
  summary.host_count = read_count(document, "num_hosts");
  summary.machines.memory_gib = read_numbers(document, "host_memory_GB");
  if (summary.host_count > summary.ranks) throw failure("its summary has more hosts than accelerators");
  const Json& metric = document["metric"];
  check_numbers(metric);
  if (document.contains("feedbench")) check_numbers(document["feedbench"]);
  for (const Figure& figure : summary.figures) check_number(figure.value, figure.key);
  const bool trained = !member_list(metric, "train_au_percentage").empty();
  if (!trained && member_number(document, "epochs") > 0 && metric.contains(kAuFigure))
    throw failure("its summary has no list train_au_percentage");
  const auto saves = read_transfers(document, TransferDirection::kSave, configuration.saves);
  const auto loads = read_transfers(document, TransferDirection::kLoad, configuration.loads);

  StoredDataset dataset;
  if (trained) dataset = read_training(document, configuration.au_target, summary);
  set_transfer_figures(summary, saves, loads);
  check_outcome(summary);
  if (summary.kind.empty()) summary.kind = infer_kind(trained, saves || loads);
  return dataset;
}

}  // namespace feedbench
