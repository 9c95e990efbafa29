#include "results/summary_json.hpp"

#include <fmt/format.h>

#include <cmath>

#include "json_members.hpp"

namespace feedbench {

// Each overload of `members` both writes and reads its type, as json_members.hpp explains. The overloads are
// found by their arguments' namespace, so they cannot be in an unnamed one.

void members(auto& io, Latency& latency) {
  io("p50", latency.p50);
  io("p99", latency.p99);
  io("p99.9", latency.p999);
  io("max", latency.max);
}

void members(auto& io, RequestSummary& requests) {
  io("requests", requests.made);
  io("retries", requests.retries);
  io("errors", requests.errors);
  io("throttled", requests.throttled);
  io("timeouts", requests.timeouts);
  io("checkpoint_parts_in_flight", requests.checkpoint_parts);
  io("time_to_first_byte_seconds", requests.first_byte);
}

void members(auto& io, StorageSummary& storage) {
  io("type", storage.type);
  io("direct", storage.direct);
  io("direct_writes", storage.direct_writes);
  for (const Operation operation : kOperations)
    io(fmt::format("{}s", name_of(operation)), storage[operation].calls);
  for (const Operation operation : kOperations)
    io(fmt::format("{}_latency_seconds", name_of(operation)), storage[operation].latency);
  io("bytes_by_epoch_and_second", storage[Operation::kRead].bytes_by_second);
  io("bytes_written_by_phase_and_second", storage[Operation::kWrite].bytes_by_second);
  io.inline_if_set("requests", storage.requests);
}

void members(auto& io, Mount& mount) {
  io("type", mount.type);
  io("source", mount.source);
  io("mount_point", mount.point);
  io("options", mount.options);
  io("read_ahead_kib", mount.read_ahead_kib);
}

void members(auto& io, MountedFolder& folder) {
  io("key", folder.key);
  io("path", folder.path);
  io("file_system", folder.mount);
}

void members(auto& io, Campaign& campaign) {
  io.choice("type", campaign.type, {"series", "search", "mix", "sweep"});
  io("id", campaign.id);
  io("plan", campaign.plan);
}

void members(auto& io, LedgerLine& line) {
  io("phase", line.phase);
  io("what", line.total.what);
  io("asked", line.total.asked);
  io("delivered", line.total.delivered);
}

void members(auto& io, Link& link) {
  io("name", link.name);
  io("network", link.network);
  io("megabits_per_second", link.megabits);
}

void members(auto& io, NumaBinding& binding) {
  io("rank", binding.rank);
  io("node", binding.node);
  io("cpus", binding.cpus);
  io("memory_preferred", binding.memory_preferred);
}

void members(auto& io, NumaPlacement& placement) {
  io("nodes", placement.nodes);
  io("ranks", placement.ranks);
}

void members(auto& io, HostSummary& host) {
  io("hostname", host.hostname);
  io("ranks", host.ranks);
  io("bytes_read", host.use.bytes_read);
  io("network_bytes_received", host.use.usage.network_bytes);
  io("block_device_bytes_read", host.use.usage.block_bytes);
  io("served_from_cache", host.served_from_cache);
  io("cache_clearing", host.cache_clearing.spelling);
  io("cpu_busy_percentage", host.cpu_busy_percentage);
  io("benchmark_cpu_seconds", host.use.cpu_seconds);
  io("cpu_wait_seconds", host.use.cpu_wait_seconds);
  io("storage_seconds", host.use.storage_seconds);
  io("batch_wait_seconds", host.use.batch_wait_seconds);
  io("benchmark_memory_bytes", host.use.memory_bytes);
  io("usable_memory_GB", host.usable_memory_gib);
  io("memory_GB", host.memory_gib);
  io("boot_id", host.boot_id);
  io.if_set("memory_limit_bytes", host.limits.memory_bytes);
  io.if_set("cpu_quota", host.limits.cpu_quota);
  io("cpu_throttled_seconds", host.throttled_seconds);
  io("kernel", host.kernel);
  io("file_system", host.mount);
  io("links", host.links);
  io.if_set("numa", host.numa);
}

void members(auto& io, MountSummary& mount) {
  io("path", mount.path);
  io("ranks", mount.ranks);
  io("bytes_read", mount.bytes_read);
  io(kReadRateFigure, mount.read_mib_per_second);
  io("mean_read_latency_seconds", mount.mean_read_seconds);
  io("bytes_written", mount.bytes_written);
  io(kWriteRateFigure, mount.write_mib_per_second);
}

void members(auto& io, RuleCheck& check) {
  io("name", check.name);
  io("passed", check.passed);
  io("detail", check.detail);
}

void members(auto& io, Assessment& rules) {
  io("edition", rules.edition);
  io("edition_source", rules.edition_choice.source.spelling);
  io("edition_reason", rules.edition_choice.reason);
  io("division", rules.division.spelling);
  io("client_memory_GB", rules.memory_gib);
  io("client_memory_source", rules.memory_source.spelling);
  io("claimed", rules.claimed);
  io("checks", rules.checks);
}

void members(auto& io, Series& series) {
  io("chart", series.chart);
  io("name", series.name);
  io("x_label", series.x_label);
  io("y_label", series.y_label);
  io("percent", series.percent);
  io.if_set("target", series.target);
  io("values", series.values);
}

namespace {

constexpr int kSchemaVersion = 1;
/// The key of the object that has all that feedbench adds to DLIO's summary.
constexpr const char* kOwnObject = "feedbench";

/// An entry of `feedbench.figures`.
void figure_members(auto io, Figure& figure) {
  io("value", figure.value);
  io("unit", figure.unit);
  io.choice("origin", figure.origin, {"measured", "derived"});
}

/// An entry of `feedbench.headline`, which only a figure with a label has.
void headline_members(auto io, Figure& figure) {
  io("label", figure.label);
  io("decimals", figure.decimals);
  io("measurements", figure.measurements);
}

/// The members that DLIO's summary has too.
void dlio_members(auto io, Summary& summary) {
  io("start", summary.start);
  io("num_accelerators", summary.ranks);
  io("num_hosts", summary.host_count);
  io("hostname", summary.machines.hostname);
  io("host_cpu_count", summary.machines.cpus);
  io("host_memory_GB", summary.machines.memory_gib);
  io("host_processor_name", summary.machines.processor);
  io("host_cpuinfo", summary.machines.cpuinfo);
  io("host_meminfo", summary.machines.meminfo);
  io("end", summary.end);
}

/// The `feedbench` object, except for the figures.
void own_members(auto io, Summary& summary) {
  io("version", summary.version);
  io("mpi", summary.mpi);
  io("kind", summary.kind);
  io.choice("status", summary.status, status_names());
  io("bottleneck", summary.verdict.bottleneck);
  io("verdict", summary.verdict);
  io("start", summary.zoned_start);
  io("end", summary.zoned_end);
  io.if_set("campaign", summary.campaign);
  io("labels", summary.labels);
  io.if_set("command", summary.command);
  io("folders", summary.folders);
  io("warm_up", summary.warm_up);
  io("simulated", summary.simulated);
  io("run_seed", summary.run_seed);
  io("warnings", summary.warnings);
  io("ledger", summary.ledger);
  io("bytes_read", summary.storage[Operation::kRead].bytes);
  io("bytes_written", summary.storage[Operation::kWrite].bytes);
  io(kReadRateFigure, summary.storage[Operation::kRead].mib_per_second);
  io(kWriteRateFigure, summary.storage[Operation::kWrite].mib_per_second);
  io.if_set("goal", summary.goal);
  if (summary.goal) io.within("goal")("met", summary.met_goal);
  io("rate_figure", summary.rate_figure);
  io("series", summary.series);
  io("latency_seconds", summary.latencies);
  io("storage", summary.storage);
  io("hosts", summary.hosts);
  io("mounts", summary.mounts);
  io.if_set("rules", summary.rules);
}

Figures read_figures(const Json& own) {
  constexpr uint64_t kMostDecimals = 9;
  Figures figures;
  if (!own.contains("figures") || !own["figures"].is_object()) return figures;
  for (const auto& entry : own["figures"].items()) {
    // The value stays NaN unless the file has a number for it.
    Figure figure{.key = entry.key(), .value = NAN};
    figure_members(MemberReader(entry.value()), figure);
    headline_members(MemberReader(own).within("headline").within(figure.key), figure);
    if (std::isnan(figure.value)) throw failure("its summary has no valid number for " + figure.key);
    figure.decimals = std::min(figure.decimals, kMostDecimals);
    figures.push_back(std::move(figure));
  }
  return figures;
}

}  // namespace

Json figure_to_json(Figure figure) {
  Json json;
  figure_members(MemberWriter(json), figure);
  return json;
}

Json requests_to_json(RequestSummary requests) {
  Json json;
  MemberWriter writer(json);
  members(writer, requests);
  return json;
}

Json checks_to_json(RuleChecks checks) {
  Json json;
  MemberWriter writer(json);
  writer("checks", checks);
  return json["checks"];
}

Json summary_to_json(Summary summary) {
  Json own{{"schema_version", kSchemaVersion}, {"figures", Json::object()}, {"headline", Json::object()}};
  for (Figure& figure : summary.figures) {
    // JSON cannot hold NaN or infinity, and a figure that could not be computed is better absent than wrong.
    if (!std::isfinite(figure.value)) continue;
    own["figures"][figure.key] = figure_to_json(figure);
    if (!figure.label.empty()) headline_members(MemberWriter(own["headline"][figure.key]), figure);
  }
  own_members(MemberWriter(own), summary);
  if (summary.mounts.empty()) own.erase("mounts");
  if (!summary.error.empty()) own["error"] = summary.error;

  Json document{{"metric", Json::object()}};
  dlio_members(MemberWriter(document), summary);

  // The kind's details may add members both to the top level and to the `feedbench` object.
  Json details = summary.details.empty() ? Json::object() : Json::parse(summary.details);
  own.update(details.value(kOwnObject, Json::object()));
  details.erase(kOwnObject);
  document.update(details);
  document[kOwnObject] = std::move(own);
  return document;
}

Summary summary_from_json(const Json& document) {
  Summary summary;
  // A summary that records no bottleneck has none, which is not the same as the default "unclear".
  summary.verdict.bottleneck.clear();
  dlio_members(MemberReader(document), summary);
  const bool is_by_feedbench = document.contains(kOwnObject);
  if (!is_by_feedbench) return summary;

  const Json& own = document[kOwnObject];
  if (!own.contains("schema_version") || own["schema_version"] != kSchemaVersion)
    throw failure("a newer feedbench wrote it");
  // These stay where the file lacks them: a run is complete, or has met its goal, only if the file says so.
  summary.status = Status::kFailed;
  summary.met_goal = !own.contains("goal");
  summary.version = "unknown";
  own_members(MemberReader(own), summary);
  summary.figures = read_figures(own);
  return summary;
}

}  // namespace feedbench
