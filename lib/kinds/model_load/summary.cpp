#include "summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/registry.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

namespace feedbench::model_load {
namespace {

constexpr const char* kReplicaRateFigure = "replicas_per_minute";

/// What was measured of a load. All of its own figures follow from this.
struct LoadRecord {
  std::vector<uint64_t> replica_of;  ///< By rank.
  std::vector<double> rank_seconds;  ///< By rank.
  uint64_t model_bytes = 0;
  uint64_t bytes_read = 0;
  uint64_t shared_bytes = 0;  ///< As in `HostUse`, over all hosts.

  /// When each replica was ready, which is when its slowest rank was, from the first to the last.
  [[nodiscard]] std::vector<double> ready_seconds() const {
    std::map<uint64_t, double> by_replica;
    for (size_t rank = 0; rank < rank_seconds.size(); ++rank) {
      double& seconds = by_replica[replica_of.at(rank)];
      seconds = std::max(seconds, rank_seconds[rank]);
    }
    std::vector<double> ready;
    ready.reserve(by_replica.size());
    for (const auto& [replica, seconds] : by_replica) ready.push_back(seconds);
    std::ranges::sort(ready);
    return ready;
  }
  /// The least that storage must have delivered.
  [[nodiscard]] double unshared_bytes() const { return static_cast<double>(bytes_read - shared_bytes); }
};

LoadRecord record_of(const Phase& phase) {
  LoadRecord record{.model_bytes = static_cast<uint64_t>(phase.counter(kTensorBytesCounter)),
                    .bytes_read = phase.io[Operation::kRead].bytes};
  for (const Period& rank : phase.parts) {
    record.replica_of.push_back(parse_digits(rank.name).value_or(0));
    record.rank_seconds.push_back(rank.seconds);
  }
  for (const HostUse& host : phase.hosts) record.shared_bytes += host.shared_bytes;
  return record;
}

/// `record` must have a rank.
Figures figures_of(const LoadRecord& record) {
  constexpr double kMinute = 60;
  const std::vector<double> ready = record.ready_seconds();
  const auto replicas = static_cast<double>(ready.size());
  const double median = (ready[(ready.size() - 1) / 2] + ready[ready.size() / 2]) / 2;
  return {{.key = "first_replica_ready_seconds",
           .unit = "s",
           .value = ready.front(),
           .label = "First replica ready, s",
           .decimals = 2},
          {.key = "median_replica_ready_seconds", .unit = "s", .value = median},
          {.key = "last_replica_ready_seconds",
           .unit = "s",
           .value = ready.back(),
           .label = "Last replica ready, s",
           .decimals = 2},
          {.key = kReplicaRateFigure,
           .unit = "replicas/min",
           .value = kMinute * replicas / ready.back(),
           .label = "Replicas/min",
           .decimals = 2},
          {.key = kUnsharedRateFigure,
           .unit = "MiB/s",
           .value = record.unshared_bytes() / kMiB / ready.back(),
           .label = "Unshared MiB/s"},
          {.key = "unshared_bytes", .unit = "bytes", .value = record.unshared_bytes()},
          {.key = "replicas", .value = replicas},
          {.key = "model_bytes", .unit = "bytes", .value = static_cast<double>(record.model_bytes)}};
}

std::string closing_lines_of(const LoadRecord& record) {
  const std::vector<double> ready = record.ready_seconds();
  std::string lines;
  if (record.shared_bytes > 0) {
    lines += fmt::format(
        "The ranks of a host share its page cache, so storage had to deliver only {}: {:.1f} MiB/s\n",
        format_bytes(record.unshared_bytes()), record.unshared_bytes() / kMiB / ready.back());
  }
  if (ready.size() == 1)
    return lines + fmt::format("The replica was ready after {}\n", format_duration(ready.back()));
  return lines + fmt::format("The first of {} replicas was ready after {}, and the last after {}\n",
                             ready.size(), format_duration(ready.front()), format_duration(ready.back()));
}

std::string details_of(const Phase& phase, const LoadRecord& record, const LoadSettings& settings) {
  const Json load{{"reader", name_of(settings.reader)},
                  {"ranks_per_replica", settings.replica_ranks},
                  {"files", static_cast<uint64_t>(phase.counter(kWeightFilesCounter))},
                  {"tensors", static_cast<uint64_t>(phase.counter(kTensorsCounter))},
                  {"model_bytes", record.model_bytes},
                  {"verified", phase.counter(kComparedCounter) > 0},
                  {"shared_bytes", record.shared_bytes},
                  {"replica_of_rank", record.replica_of},
                  {"rank_seconds", record.rank_seconds}};
  return Json{{"feedbench", {{"model_load", load}}}}.dump();
}

/// A thread does not read while it compares, so on fast storage the client can set the time.
void warn_of_comparing(Summary& summary, const Phase& phase, const LoadRecord& record) {
  constexpr double kHarmlessShare = 0.1;
  // A shorter load is no measurement anyway.
  constexpr double kShortestSeconds = 1;
  double all_seconds = 0;
  for (const double seconds : record.rank_seconds) all_seconds += seconds;
  const double share = phase.counter(kComparingSecondsCounter) / all_seconds;
  if (share <= kHarmlessShare || phase.seconds < kShortestSeconds) return;
  summary.warnings.push_back(fmt::format(
      "the readers spent {:.0f}% of their time verifying bytes, so the clients may have held the load "
      "back. To time the storage alone, set {}",
      100 * share, as_setting("reader.checksums=false")));
}

/// Faults in a stored record that would make its figures meaningless.
Strings faults_in_record(const LoadRecord& record, const Summary& summary, uint64_t replica_ranks) {
  if (record.rank_seconds.empty() || record.rank_seconds.size() != summary.ranks ||
      record.replica_of.size() != summary.ranks)
    return {"feedbench/model_load does not have a time and a replica for each rank"};
  Strings faults;
  std::map<uint64_t, uint64_t> ranks_by_replica;
  for (const uint64_t replica : record.replica_of) ++ranks_by_replica[replica];
  if (std::ranges::any_of(ranks_by_replica,
                          [&](const auto& replica) { return replica.second != replica_ranks; }))
    faults.emplace_back("feedbench/model_load has replicas of another size than its configuration gives");
  const double weights =
      static_cast<double>(record.model_bytes) * static_cast<double>(ranks_by_replica.size());
  if (weights > static_cast<double>(record.bytes_read) || record.shared_bytes > record.bytes_read)
    faults.emplace_back("feedbench/model_load has more bytes than were read");
  return faults;
}

}  // namespace

Summary summarize_load(const Run& run, const LoadSettings& settings) {
  const Phases loads = run.named(kModelLoadPhase);
  Summary summary = summarize_phases(run, loads);
  summary.kept = counted(loads.size(), "finished load");
  summary.verdict.finding = "unclear: only training gives the measurements for a verdict.";
  if (loads.empty()) return summary;

  const Phase& phase = *loads.front();
  const LoadRecord record = record_of(phase);
  for (const Figure& figure : figures_of(record)) summary.figures.push_back(figure);
  summary.rate_figure = kReplicaRateFigure;
  summary.series.push_back({.chart = "Time until each replica was ready",
                            .x_label = "replica, from first to last",
                            .y_label = "s",
                            .values = record.ready_seconds()});
  summary.details = details_of(phase, record, settings);
  summary.closing_lines = closing_lines_of(record);
  const bool has_kept_caches = phase.hosts.front().cache_clearing == ClearingMethod::kNone;
  warn_of_caches(summary,
                 has_kept_caches
                     ? by_program("a run without --no-drop-caches", as_setting("run.keep_caches=false"))
                     : by_program("--drop-caches", "a host on which nothing has the files mapped"));
  warn_of_comparing(summary, phase, record);
  return summary;
}

Audit audit_load(const Job& job, const Registry& registry, const std::string& folder) {
  const Json document = read_json(join_path(folder, "summary.json"));
  const Summary summary = summary_from_json(document);
  const Json& own = document.at("feedbench");
  if (!own.contains("model_load")) {
    const bool claims_nothing =
        summary.status != Status::kComplete && !value_of(summary.figures, kReplicaRateFigure);
    return claims_nothing ? Audit() : Audit{.faults = {"its summary has no `feedbench.model_load`"}};
  }
  const Json& load = own.at("model_load");
  const OperationSummary& reads = summary.storage[Operation::kRead];
  const LoadRecord record{.replica_of = load.at("replica_of_rank").get<std::vector<uint64_t>>(),
                          .rank_seconds = load.at("rank_seconds").get<std::vector<double>>(),
                          .model_bytes = load.at("model_bytes").get<uint64_t>(),
                          .bytes_read = reads.bytes,
                          .shared_bytes = load.at("shared_bytes").get<uint64_t>()};
  const LoadSettings settings = LoadSettings::of(job.values, registry.measured_backend(job).traits);
  Audit audit{.faults = faults_in_record(record, summary, settings.replica_ranks)};
  if (!audit.faults.empty()) return audit;

  if (member_text(load, "reader") != name_of(settings.reader))
    audit.faults.emplace_back("feedbench/model_load/reader is not what its configuration gives");
  const double read_rate = static_cast<double>(reads.bytes) / kMiB / record.ready_seconds().back();
  if (!is_nearly(reads.mib_per_second, read_rate))
    audit.faults.emplace_back("the times of its ranks do not give the rate at which it read");
  for (const Figure& figure : figures_of(record)) {
    const std::optional<double> stored = value_of(summary.figures, figure.key);
    if (stored && is_nearly(*stored, figure.value)) continue;
    audit.faults.push_back(fmt::format("the figure {} is {}, but the times of its ranks give {:g}",
                                       figure.key, stored ? fmt::format("{:g}", *stored) : "missing",
                                       figure.value));
  }
  return audit;
}

}  // namespace feedbench::model_load
