#include "dlio_figures.hpp"

namespace feedbench {
namespace {

void set_series(Summary& summary, Series series) {
  std::erase_if(summary.series,
                [&](const Series& old) { return old.chart == series.chart && old.name == series.name; });
  summary.series.push_back(std::move(series));
}

/// The keys and words of saves, or of loads.
struct Direction {
  const char* rate_key;
  const char* time_key;
  const char* label;
  const char* series;
};

void set_direction(Summary& summary, const TransferMetrics& metrics, const Direction& direction) {
  set_figure(summary.figures, {.key = direction.rate_key,
                               .unit = "GiB/s",
                               .value = metrics.gib_per_second.mean,
                               .label = direction.label,
                               .decimals = 2,
                               .measurements = metrics.count});
  set_figure(
      summary.figures,
      {.key = direction.time_key, .unit = "s", .value = metrics.seconds.mean, .measurements = metrics.count});
  set_series(summary, {.chart = "Checkpoints",
                       .x_label = "checkpoint",
                       .y_label = "GiB/s",
                       .name = direction.series,
                       .values = metrics.rates});
  if (summary.rate_figure.empty()) summary.rate_figure = direction.rate_key;
}

}  // namespace

Goal au_goal(double percent) {
  return {
      .figure = kAuFigure, .label = "AU", .unit = "%", .threshold = percent, .load = {.noun = "accelerator"}};
}

void set_training_figures(Summary& summary, const StepMetrics& training, std::optional<double> target) {
  set_figure(
      summary.figures,
      {.key = kAuFigure, .unit = "%", .value = training.au_spread.mean, .label = "AU, %", .decimals = 2});
  set_figure(
      summary.figures,
      {.key = kSampleRateFigure, .unit = "samples/s", .value = training.rate.mean, .label = "Samples/s"});
  set_figure(summary.figures, {.key = kDerivedRateFigure,
                               .unit = "MiB/s",
                               .value = training.derived_mib_per_second.mean,
                               .origin = Figure::Origin::kDerived,
                               .label = "MiB/s"});
  summary.rate_figure = kDerivedRateFigure;
  set_series(summary, {.chart = "AU by epoch",
                       .x_label = "epoch",
                       .y_label = "AU, %",
                       .values = training.au,
                       .target = target,
                       .percent = true});
}

void set_transfer_figures(Summary& summary, const std::optional<TransferMetrics>& saves,
                          const std::optional<TransferMetrics>& loads) {
  if (saves) set_direction(summary, *saves, {kSaveRateFigure, kSaveTimeFigure, "Save, GiB/s", "saves"});
  if (loads) set_direction(summary, *loads, {kLoadRateFigure, kLoadTimeFigure, "Load, GiB/s", "loads"});
  const auto& either = loads ? loads : saves;
  if (!either) return;
  set_figure(summary.figures, {.key = kCheckpointSizeFigure,
                               .unit = "GiB",
                               .value = either->gib,
                               .label = "Checkpoint, GiB",
                               .decimals = 2,
                               .measurements = 1});
}

}  // namespace feedbench
