// The JSON result files. docs/results.md describes every key.

#include <fmt/core.h>

#include "base/bytes.hpp"
#include "base/files.hpp"
#include "base/version.hpp"
#include "json.hpp"
#include "results/verdict.hpp"

namespace feedbench {
namespace {

constexpr int kSchemaVersion = 1;

double in_gib(uint64_t bytes) { return static_cast<double>(bytes) / kGiB; }

void add_metrics(Json& json, const std::string& phase, const Metrics& m) {
  json[phase + "_au_percentage"] = m.au;
  json[phase + "_au_mean_percentage"] = m.au_spread.mean;
  json[phase + "_au_meet_expectation"] = m.meets_target ? "success" : "fail";
  json[phase + "_au_stdev_percentage"] = m.au_spread.stdev;
  json[phase + "_throughput_samples_per_second"] = m.samples_per_second;
  json[phase + "_throughput_mean_samples_per_second"] = m.rate.mean;
  json[phase + "_throughput_stdev_samples_per_second"] = m.rate.stdev;
  json[phase + "_io_mean_MB_per_second"] = m.derived_mib_per_second.mean;
  json[phase + "_io_stdev_MB_per_second"] = m.derived_mib_per_second.stdev;
}

Json metric_object(const RunResult& run) {
  Json json = Json::object();
  if (run.workload.workflow.train) add_metrics(json, "train", run.training());
  if (const auto evaluation = run.evaluation()) add_metrics(json, "eval", *evaluation);
  for (const std::string phase : {"save", "load"}) {
    const auto metrics = run.checkpoints(phase == "load");
    if (!metrics) continue;
    json[phase + "_checkpoint_io_mean_GB_per_second"] = metrics->gib_per_second.mean;
    json[phase + "_checkpoint_io_stdev_GB_per_second"] = metrics->gib_per_second.stdev;
    json[phase + "_checkpoint_duration_mean_seconds"] = metrics->seconds.mean;
    json[phase + "_checkpoint_duration_stdev_seconds"] = metrics->seconds.stdev;
    json["checkpoint_size_GB"] = metrics->gib;
  }
  return json;
}

Json latency_object(const Histogram& latency) {
  return {{"p50", latency.percentile(0.5)},
          {"p99", latency.percentile(0.99)},
          {"p99.9", latency.percentile(0.999)},
          {"max", latency.max()}};
}

Json requests_object(const Requests& requests) {
  return {{"requests", requests.made},
          {"retries", requests.retries},
          {"errors", requests.errors},
          {"time_to_first_byte_seconds", latency_object(requests.first_byte)}};
}

std::string loader_name(const Workload::Reader& reader) {
  return reader.loader == "pytorch" && reader.version == "v3.0" ? "pytorch-v3.0" : reader.loader;
}

Json storage_object(const RunResult& run) {
  const IoStats traffic = run.traffic();
  Json by_second = Json::array();
  for (const EpochResult& epoch : run.epochs)
    by_second.push_back(epoch.traffic[Operation::kRead].bytes_by_second);
  Json json{{"type", is_address(run.workload.main_folder()) && !run.workload.simulated()
                         ? "s3"
                         : run.workload.storage.type},
            {"direct", run.workload.reader.direct},
            {"opens", traffic[Operation::kOpen].latency.count()},
            {"reads", traffic[Operation::kRead].latency.count()},
            {"open_latency_seconds", latency_object(traffic[Operation::kOpen].latency)},
            {"read_latency_seconds", latency_object(traffic[Operation::kRead].latency)},
            {"bytes_by_epoch_and_second", by_second}};
  if (run.requests) json.update(requests_object(*run.requests));
  return json;
}

Json host_object(const RunResult& run, size_t index) {
  const auto& [facts, ranks] = run.world.hosts[index];
  const HostTotals totals = run.totals_of(index);
  std::optional<double> busy;
  if (totals.usage.busy_ticks && totals.usage.all_ticks > 0) {
    busy = 100 * static_cast<double>(*totals.usage.busy_ticks) /
           static_cast<double>(totals.usage.all_ticks.value_or(1));
  }
  Json links = Json::array();
  for (const Link& link : facts.links) {
    links.push_back(
        {{"name", link.name}, {"network", link.network}, {"megabits_per_second", or_unknown(link.megabits)}});
  }
  const Mount& mount = facts.data_mount;
  return {{"hostname", facts.hostname},
          {"ranks", ranks.size()},
          {"bytes_read", totals.bytes_read},
          {"network_bytes_received", or_unknown(totals.usage.network_bytes)},
          {"block_device_bytes_read", or_unknown(totals.usage.block_bytes)},
          {"served_from_cache", or_unknown(totals.served_from_cache)},
          {"cache_clearing", totals.cache_clearing.empty() ? "none" : totals.cache_clearing},
          {"cpu_busy_percentage", or_unknown(busy)},
          {"benchmark_cpu_seconds", totals.cpu_seconds},
          {"cpu_wait_seconds", totals.cpu_wait_seconds},
          {"storage_seconds", totals.storage_seconds},
          {"batch_wait_seconds", totals.batch_wait_seconds},
          {"benchmark_memory_bytes", or_unknown(totals.memory_bytes)},
          {"usable_memory_GB", in_gib(facts.usable_memory_bytes)},
          {"kernel", facts.kernel},
          {"file_system",
           {{"type", mount.type},
            {"source", mount.source},
            {"mount_point", mount.point},
            {"options", mount.options},
            {"read_ahead_kib", or_unknown(mount.read_ahead_kib)}}},
          {"links", links}};
}

Json checkpoints_object(const RunResult& run) {
  Json json{{"mode", run.workload.checkpoint.mode},
            {"fsync", run.workload.checkpoint.fsync},
            {"saves", Json::array()},
            {"loads", Json::array()}};
  for (const CheckpointResult& transfer : run.transfers) {
    Json entry{{"name", transfer.name},
               {"bytes", transfer.bytes},
               {"duration_seconds", transfer.seconds},
               {"GB_per_second", transfer.gib_per_second()},
               {"slowest_rank", transfer.slowest_rank},
               {"slowest_host", run.world.host_of(transfer.slowest_rank).facts.hostname}};
    if (transfer.loaded) entry["cached"] = or_unknown(run.from_cache(transfer));
    json[transfer.loaded ? "loads" : "saves"].push_back(entry);
  }
  if (run.site_command_seconds) json["between_phases_seconds"] = *run.site_command_seconds;
  return json;
}

Json rules_object(const Assessment& rules) {
  Json checks = Json::array();
  for (const RuleCheck& check : rules.checks)
    checks.push_back({{"name", check.name}, {"passed", or_unknown(check.passed)}, {"detail", check.detail}});
  return {{"edition", rules.edition},
          {"division", rules.division},
          {"client_memory_GB", rules.memory_gib},
          {"client_memory_source", rules.memory_source},
          {"checks", checks}};
}

Json feedbench_object(const RunResult& run) {
  const Verdict verdict = verdict_of(run);
  uint64_t samples = 0;
  for (const EpochResult& epoch : run.epochs) samples += epoch.samples;
  Json hosts = Json::array();
  for (size_t host = 0; host < run.world.hosts.size(); ++host) hosts.push_back(host_object(run, host));
  Json json{{"schema_version", kSchemaVersion},
            {"version", version()},
            {"mpi", run.world.mpi},
            {"status", run.status()},
            {"bottleneck", verdict.bottleneck},
            {"verdict",
             {{"cause", verdict.cause},
              {"host", verdict.host},
              {"finding", verdict.finding},
              {"evidence", verdict.evidence},
              {"advice", verdict.advice}}},
            {"warm_up", run.warm_up},
            {"simulated", run.workload.simulated()},
            {"loader", loader_name(run.workload.reader)},
            {"record_length_bytes", run.workload.dataset.record_length},
            {"checksums", run.workload.reader.checksums},
            {"run_seed", fmt::format("{:016x}", run.plan.run_seed)},
            {"dataset_id", run.plan.dataset_id.empty() ? "unknown" : run.plan.dataset_id},
            {"storage_shared", or_unknown(run.plan.storage_shared)},
            {"steps_per_epoch", run.plan.steps_per_epoch},
            {"samples_left_over", run.plan.samples_left_over},
            {"samples_read", samples},
            {"bytes_read", run.traffic()[Operation::kRead].bytes},
            {"measured_io_MB_per_second", run.measured_mib_per_second()},
            {"steady_state_samples_per_second", run.training().steady_rate},
            {"whole_epoch_au_percentage", run.training().whole_au},
            {"au_target_percentage", 100 * run.workload.au_target},
            {"too_short", run.too_short()},
            {"warnings", run.warnings},
            {"storage", storage_object(run)},
            {"hosts", hosts}};
  if (run.rules) json["rules"] = rules_object(*run.rules);
  if (run.workload.workflow.checkpoint) json["checkpoints"] = checkpoints_object(run);
  if (run.error) json["error"] = run.error->text();
  return json;
}

Json period_object(double start, double seconds) {
  return {{"start", timestamp(start)},
          {"end", timestamp(start + seconds)},
          {"duration", fmt::format("{:.2f}", seconds)}};
}

}  // namespace

std::string summary_json(const RunResult& run) {
  const HostRanks& first = run.world.hosts.at(0);
  const auto& data = run.workload.dataset;
  Json json{{"start", timestamp(run.start)},       {"num_accelerators", run.ranks()},
            {"num_hosts", run.world.hosts.size()}, {"hostname", first.facts.hostname},
            {"metric", metric_object(run)},        {"num_files_train", data.train_files},
            {"num_files_eval", data.eval_files},   {"num_samples_per_file", data.samples_per_file}};
  for (const HostRanks& host : run.world.hosts) {
    json["host_cpu_count"].push_back(host.facts.cpus);
    json["potential_caching"].push_back(run.fits_in_memory(host) ? 1 : 0);
    json["host_memory_GB"].push_back(in_gib(host.facts.memory_bytes));
  }
  json["host_processor_name"] = first.facts.processor;
  json["host_cpuinfo"] = object_of(first.facts.cpuinfo);
  json["host_meminfo"] = object_of(first.facts.meminfo);
  json["data_size_per_host_GB"] = run.data_gib_on(first);
  json["epochs"] = run.epochs.size();
  json["end"] = timestamp(run.end);
  json["feedbench"] = feedbench_object(run);
  return text_of(json);
}

std::string findings_json(const RunResult& run) {
  Json json{{"status", run.status()}, {"results", Json::array()}, {"warnings", run.warnings}};
  for (const Note& finding : run.findings) {
    json["results"].push_back(finding.text);
    for (const auto& [name, count] : finding.counts) json[name] = count;
  }
  if (run.requests) json.update(requests_object(*run.requests));
  if (run.error) json["error"] = run.error->text();
  return text_of(json);
}

std::string per_epoch_json(const RunResult& run) {
  Json json = Json::object();
  for (const EpochResult& epoch : run.epochs) {
    Json entry = period_object(epoch.start, epoch.seconds);
    for (const Period& period : epoch.periods)
      entry[period.name] = period_object(period.start, period.seconds);
    json[std::to_string(epoch.epoch)] = entry;
  }
  if (run.workload.workflow.train) return text_of(json);
  Json& entry = json["1"] = period_object(run.start, run.end - run.start);
  uint64_t saves = 0;
  uint64_t loads = 0;
  for (const CheckpointResult& t : run.transfers) {
    entry[t.loaded ? fmt::format("load_ckpt{}", ++loads) : fmt::format("save_ckpt{}", ++saves)] = {
        {"start", timestamp(t.start)},
        {"end", timestamp(t.start + t.seconds)},
        {"duration", t.seconds},
        {"throughput", t.gib_per_second()}};
  }
  return text_of(json);
}

std::string rank_header_json(const RunResult& run, const HostRanks& host) {
  return text_of({{"hostname", host.facts.hostname},
                  {"host_memory_GB", in_gib(host.facts.memory_bytes)},
                  {"host_cpu_count", host.facts.cpus},
                  {"host_processor_name", host.facts.processor},
                  {"potential_caching", run.fits_in_memory(host) ? 1 : 0},
                  {"host_cpuinfo", object_of(host.facts.cpuinfo)},
                  {"host_meminfo", object_of(host.facts.meminfo)}});
}

}  // namespace feedbench
