// DLIO's keys and its [METRIC] block, for a summary that is being written.

#include <fmt/format.h>

#include "base/json.hpp"
#include "config/value_types.hpp"
#include "dlio_figures.hpp"
#include "dlio_names.hpp"

namespace feedbench {
namespace {

std::optional<TransferMetrics> metrics_of(const std::vector<Transfer>& transfers) {
  if (transfers.empty()) return std::nullopt;
  TransferMetrics metrics{.checkpoint_gib = static_cast<double>(transfers.back().bytes) / kGiB,
                          .count = transfers.size()};
  std::vector<double> seconds;
  for (const Transfer& transfer : transfers) {
    seconds.push_back(transfer.period.seconds);
    metrics.rates.push_back(transfer.gib_per_second());
  }
  metrics.seconds = spread_of(seconds);
  metrics.gib_per_second = spread_of(metrics.rates);
  return metrics;
}

/// The metrics of a run, each of which it may lack. The first two refer to a `DlioSummary`.
struct RunMetrics {
  const std::optional<StepMetrics>& training;
  const std::optional<StepMetrics>& evaluation;
  std::optional<TransferMetrics> saves;
  std::optional<TransferMetrics> loads;
};

const char* outcome_of(const StepMetrics& metrics) { return metrics.meets_target ? "success" : "fail"; }

void add_step_keys(Json& json, StepPurpose purpose, const StepMetrics& metrics) {
  const std::string prefix = key_prefix(purpose);
  json[prefix + "_au_percentage"] = metrics.au;
  json[prefix + "_au_mean_percentage"] = metrics.au_spread.mean;
  json[prefix + "_au_meet_expectation"] = outcome_of(metrics);
  json[prefix + "_au_stdev_percentage"] = metrics.au_spread.stdev;
  json[prefix + "_throughput_samples_per_second"] = metrics.samples_per_second;
  json[prefix + "_throughput_mean_samples_per_second"] = metrics.rate.mean;
  json[prefix + "_throughput_stdev_samples_per_second"] = metrics.rate.stdev;
  json[prefix + "_io_mean_MB_per_second"] = metrics.derived_mib_per_second.mean;
  json[prefix + "_io_stdev_MB_per_second"] = metrics.derived_mib_per_second.stdev;
}

void add_transfer_keys(Json& json, TransferDirection direction, const TransferMetrics& metrics) {
  const std::string prefix = key_prefix(direction);
  json[prefix + "_checkpoint_io_mean_GB_per_second"] = metrics.gib_per_second.mean;
  json[prefix + "_checkpoint_io_stdev_GB_per_second"] = metrics.gib_per_second.stdev;
  json[prefix + "_checkpoint_duration_mean_seconds"] = metrics.seconds.mean;
  json[prefix + "_checkpoint_duration_stdev_seconds"] = metrics.seconds.stdev;
  json[kCheckpointSizeFigure] = metrics.checkpoint_gib;
}

/// The summary's member `metric`, which MLPerf Storage's tools take their figures from.
Json metric_object(const RunMetrics& metrics) {
  Json json = Json::object();
  if (metrics.training) add_step_keys(json, StepPurpose::kTraining, *metrics.training);
  if (metrics.evaluation) add_step_keys(json, StepPurpose::kEvaluation, *metrics.evaluation);
  if (metrics.saves) add_transfer_keys(json, TransferDirection::kSave, *metrics.saves);
  if (metrics.loads) add_transfer_keys(json, TransferDirection::kLoad, *metrics.loads);
  return json;
}

Json transfer_object(const Transfer& transfer, const Joined& world) {
  return {{"name", transfer.period.name},
          {"bytes", transfer.bytes},
          {"duration_seconds", transfer.period.seconds},
          {"GB_per_second", transfer.gib_per_second()},
          {"slowest_rank", transfer.slowest_rank},
          {"slowest_host", world.host_of(transfer.slowest_rank).facts.hostname}};
}

Json checkpoints_object(const CheckpointHistory& history, const Joined& world) {
  Json json{
      {"mode", history.mode}, {"fsync", history.fsync}, {"saves", Json::array()}, {"loads", Json::array()}};
  for (const Transfer& save : history.saves) {
    Json entry = transfer_object(save, world);
    if (save.cost)
      entry.update(
          {{"stall_seconds", save.cost->stall_seconds}, {"drain_seconds", save.cost->drain_seconds}});
    json["saves"].push_back(std::move(entry));
  }
  for (const Transfer& load : history.loads) {
    Json entry = transfer_object(load, world);
    entry["cached"] = or_unknown(load.cached);
    entry["bytes_read"] = load.bytes_read;
    if (load.saved_ranks > 0) entry["saved_by_ranks"] = load.saved_ranks;
    json["loads"].push_back(std::move(entry));
  }
  if (history.hook_seconds) json["between_phases_seconds"] = *history.hook_seconds;
  return json;
}

/// What training and checkpoints add to the summary's member `feedbench`, which DLIO does not have.
Json feedbench_object(const DlioSummary& dlio, const Run& run) {
  const StepMetrics training = dlio.training.value_or(StepMetrics());
  Json json{{"loader", dlio.workload.loader},
            {"record_length_bytes", dlio.workload.record_length},
            {"checksums", dlio.workload.checksums},
            {"dataset_id", run.dataset.id.empty() ? "unknown" : run.dataset.id},
            {"storage_shared", or_unknown(run.dataset.shared)},
            {"steps_per_epoch", dlio.steps_per_epoch},
            {"samples_left_over", dlio.samples_left_over},
            {"samples_read", dlio.samples_read},
            {"steady_state_samples_per_second", training.steady_rate},
            {"whole_epoch_au_percentage", training.whole_au},
            {"au_target_percentage", 100 * dlio.workload.au_target},
            {"too_short", dlio.too_short}};
  if (dlio.workload.unequal_samples > 0) json["dataset_samples"] = dlio.workload.unequal_samples;
  if (dlio.partial_steps > 0)
    json["partial_epoch"] = {{"epoch", training.au.size()}, {"steps", dlio.partial_steps}};
  if (const auto& goodput = dlio.goodput) {
    json[kGoodputFigure] = goodput->percent();
    json["goodput"] = {{"compute_seconds", goodput->compute_seconds},
                       {"wall_seconds", goodput->wall_seconds},
                       {"final_drain_seconds", goodput->final_drain_seconds}};
  }
  if (dlio.checkpoints) json["checkpoints"] = checkpoints_object(*dlio.checkpoints, run.world);
  return json;
}

/// All members that training and checkpoints add to summary.json.
Json details_object(const DlioSummary& dlio, const RunMetrics& metrics, const Run& run) {
  const StatedWorkload& workload = dlio.workload;
  Json json{{"metric", metric_object(metrics)},
            {"num_files_train", workload.train_files},
            {"num_files_eval", workload.eval_files},
            {"num_samples_per_file", workload.samples_per_file},
            {"data_size_per_host_GB", workload.gib_read_by(run.world.hosts.at(0), run.world.ranks())},
            {"epochs", dlio.training ? dlio.training->au.size() : 0},
            {"feedbench", feedbench_object(dlio, run)}};
  for (const HostRanks& host : run.world.hosts)
    json["potential_caching"].push_back(workload.potential_caching(host, run.world.ranks()));
  return json;
}

/// A line of the [METRIC] block: the mean, and the deviation in parentheses.
std::string metric_line(const std::string& label, Spread value) {
  return fmt::format("[METRIC] {}: {:.4f} ({:.4f})\n", label, value.mean, value.stdev);
}

std::string transfer_lines(TransferDirection direction, const TransferMetrics& metrics) {
  const std::string opening = "Checkpoint " + key_prefix(direction);
  return metric_line(opening + " duration (seconds)", metrics.seconds) +
         metric_line(opening + " I/O Throughput (GB/second)", metrics.gib_per_second);
}

/// The block with which DLIO ends its log. Scripts search for these lines, so their words must not change.
std::string metric_block(const RunMetrics& metrics, uint64_t ranks) {
  constexpr size_t kBorderWidth = 58;
  const std::string border = "[METRIC] " + std::string(kBorderWidth, '=') + "\n";
  std::string out = border + fmt::format("[METRIC] Number of Simulated Accelerators: {}\n", ranks);
  if (const auto& training = metrics.training) {
    out += metric_line("Training Accelerator Utilization [AU] (%)", training->au_spread);
    out += metric_line("Training Throughput (samples/second)", training->rate);
    out += metric_line("Training I/O Throughput (MB/second)", training->derived_mib_per_second);
    out += fmt::format("[METRIC] train_au_meet_expectation: {}\n", outcome_of(*training));
  }
  if (metrics.saves) out += transfer_lines(TransferDirection::kSave, *metrics.saves);
  if (metrics.loads) out += transfer_lines(TransferDirection::kLoad, *metrics.loads);
  if (const auto& evaluation = metrics.evaluation) {
    out += metric_line("Eval Accelerator Utilization [AU] (%)", evaluation->au_spread);
    out += metric_line("Eval Throughput (samples/second)", evaluation->rate);
    out += metric_line("Eval Throughput (MB/second)", evaluation->derived_mib_per_second);
    out += fmt::format("[METRIC] eval_au_meet_expectation: {}\n", outcome_of(*evaluation));
  }
  return out + border;
}

/// The figures of training and evaluation that are no headlines in reports.
void add_secondary_figures(Figures& figures, const DlioSummary& dlio) {
  if (const auto& training = dlio.training) {
    figures.push_back({.key = "whole_epoch_au_percentage", .unit = "%", .value = training->whole_au});
    figures.push_back(
        {.key = "steady_state_samples_per_second", .unit = "samples/s", .value = training->steady_rate});
    figures.push_back(
        {.key = "samples_read", .unit = "samples", .value = static_cast<double>(dlio.samples_read)});
    figures.push_back({.key = "steps_per_epoch",
                       .unit = "steps",
                       .value = static_cast<double>(dlio.steps_per_epoch),
                       .origin = Figure::Origin::kDerived});
  }
  if (const auto& evaluation = dlio.evaluation) {
    figures.push_back({.key = "eval_au_mean_percentage", .unit = "%", .value = evaluation->au_spread.mean});
    figures.push_back({.key = "eval_throughput_mean_samples_per_second",
                       .unit = "samples/s",
                       .value = evaluation->rate.mean});
    figures.push_back({.key = "eval_io_mean_MB_per_second",
                       .unit = "MiB/s",
                       .value = evaluation->derived_mib_per_second.mean,
                       .origin = Figure::Origin::kDerived});
  }
}

/// Goodput goes beside AU, which must be among the figures.
void add_whole_job_figures(Figures& figures, const DlioSummary& dlio) {
  if (dlio.goodput) {
    const auto au = std::ranges::find(figures, kAuFigure, &Figure::key);
    figures.insert(au + 1, {.key = kGoodputFigure,
                            .unit = "%",
                            .value = dlio.goodput->percent(),
                            .label = "Goodput, %",
                            .decimals = 2});
  }
  if (dlio.restart_seconds)
    figures.push_back({.key = kRestartFigure,
                       .unit = "s",
                       .value = *dlio.restart_seconds,
                       .label = "Restart, s",
                       .decimals = 2});
}

}  // namespace

double Transfer::gib_per_second() const { return static_cast<double>(bytes) / kGiB / period.seconds; }

Keys StatedWorkload::keys() {
  // The modules that declare these keys have checked their ranges already.
  constexpr double kAny = 1e18;
  return {{.name = "dataset.num_files_train", .value = whole(train_files, 0, kAny)},
          {.name = "dataset.num_files_eval", .value = whole(eval_files, 0, kAny)},
          {.name = "dataset.num_samples_per_file", .value = whole(samples_per_file, 0, kAny)},
          {.name = "dataset.record_length_bytes", .value = number(record_length, 0, kAny, Unit::kBytes)},
          {.name = "reader.data_loader", .value = table_entry(loader)},
          {.name = "reader.checksums", .value = flag(checksums)},
          {.name = "metric.au", .value = number(au_target, 0, 1)}};
}

double StatedWorkload::gib_read_by(const HostRanks& host, uint64_t all_ranks) const {
  const double dataset_bytes = static_cast<double>(train_samples()) * record_length;
  return dataset_bytes * static_cast<double>(host.ranks.size()) / static_cast<double>(all_ranks) / kGiB;
}

int StatedWorkload::potential_caching(const HostRanks& host, uint64_t all_ranks) const {
  const double memory_gib = static_cast<double>(host.facts.memory_bytes) / kGiB;
  return memory_gib > gib_read_by(host, all_ranks) ? 1 : 0;
}

void add_dlio_summary(Summary& summary, const DlioSummary& dlio, const Run& run) {
  RunMetrics metrics{.training = dlio.training, .evaluation = dlio.evaluation};
  if (dlio.checkpoints) {
    metrics.saves = metrics_of(dlio.checkpoints->saves);
    metrics.loads = metrics_of(dlio.checkpoints->loads);
  }
  // Before the first epoch has ended there is no AU, and 0 would claim that there is.
  if (dlio.training && !dlio.training->au.empty()) {
    set_training_figures(summary, *dlio.training, 100 * dlio.workload.au_target);
    add_secondary_figures(summary.figures, dlio);
    add_whole_job_figures(summary.figures, dlio);
  }
  set_transfer_figures(summary, metrics.saves, metrics.loads);
  summary.details = text_of(details_object(dlio, metrics, run));
  summary.closing_lines += metric_block(metrics, run.world.ranks());
}

}  // namespace feedbench
