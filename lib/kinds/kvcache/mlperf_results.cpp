#include "mlperf_results.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "base/advice.hpp"
#include "base/json.hpp"
#include "bench/ledger.hpp"
#include "bench/verdicts.hpp"
#include "results/json_input.hpp"
#include "shared_results.hpp"

namespace feedbench::kvcache {
namespace {

constexpr double kMillisecondsPerSecond = 1000;
constexpr const char* kHitRateOfEntries = "cache_hit_rate";

// Sums over ranks, as counters of a trial's phase.
constexpr const char* kBytesReadCounter = "entry_bytes_read";
constexpr const char* kBytesWrittenCounter = "entry_bytes_written";
constexpr const char* kOfferedCounter = "offered";
constexpr const char* kServedCounter = "served";
constexpr const char* kHitsCounter = "hits";
constexpr const char* kMissesCounter = "misses";
constexpr const char* kIoSecondsCounter = "io_seconds";
constexpr const char* kGenerationSecondsCounter = "generation_seconds";

/// Whether a member of a rank's `summary` is a whole number.
bool is_count(std::string_view member) {
  return has({"total_requests", "requests_offered", "total_tokens", "cache_stats/cache_hits",
              "cache_stats/cache_misses", "cache_stats/read_iops", "cache_stats/write_iops",
              "cache_stats/storage_entries", "cache_stats/evictions"},
             member);
}

/// A member of an option in summary.json, and the member of each rank's `summary` that it is made of.
struct Aggregate {
  const char* key;
  const char* member;
  const char* unit;
  const char* label;
  uint64_t decimals;
  /// It is the maximum over ranks and trials. Otherwise it is summed over ranks, and averaged over trials.
  bool is_latency = false;
};
constexpr Aggregate kReadRate{"aggregated_read_bandwidth_gbps",
                              "cache_stats/tier_storage_read_bandwidth_gbps", "GiB/s", "Read GiB/s", 2};
constexpr Aggregate kWriteRate{"aggregated_write_bandwidth_gbps",
                               "cache_stats/tier_storage_write_bandwidth_gbps", "GiB/s", "Write GiB/s", 2};
constexpr Aggregate kTokenRate{"aggregated_avg_throughput_tokens_per_sec", "avg_throughput_tokens_per_sec",
                               "tokens/s", "Tokens/s", 1};
constexpr Aggregate kStorageTokenRate{"aggregated_storage_throughput_tokens_per_sec",
                                      "storage_throughput_tokens_per_sec", "tokens/s", "", 1};
constexpr Aggregate kIoLatency{
    "aggregated_p95_latency_ms", "storage_io_latency_ms/p95", "ms", "p95 I/O ms a request", 0, true};
constexpr std::array kAggregates{kReadRate, kWriteRate, kTokenRate, kStorageTokenRate, kIoLatency};

/// The `summary` of each rank's file in one trial.
using RankSummaries = std::vector<Json>;

double aggregate(const Aggregate& what, const std::vector<RankSummaries>& trials) {
  double sum = 0;
  double largest = 0;
  for (const RankSummaries& ranks : trials) {
    for (const Json& summary : ranks) {
      const double value = member_number(summary, what.member, NAN);
      sum += value;
      largest = std::max(value, largest);
    }
  }
  return what.is_latency ? largest : sum / static_cast<double>(trials.size());
}

/// A counter "R/PATH" is the member at that path in rank R's summary.
RankSummaries summaries_of(const Phase& trial, uint64_t ranks) {
  RankSummaries summaries(ranks);
  for (const auto& [name, value] : trial.counters) {
    const size_t slash = name.find('/');
    const std::optional<uint64_t> rank = parse_digits(name.substr(0, slash));
    if (!rank) continue;
    summaries.at(*rank)[Json::json_pointer(name.substr(slash))] =
        is_count(name.substr(slash + 1)) ? Json(static_cast<uint64_t>(value)) : Json(value);
  }
  return summaries;
}

double ratio_or_zero(double amount, double per) { return per > 0 ? amount / per : 0; }

std::string figure_key(const Aggregate& what, const Option& option) {
  return option.users.all_options ? fmt::format("option_{}_{}", option.number, what.key) : what.key;
}

std::string trial_folder(uint64_t option, uint64_t trial, uint64_t rank) {
  return fmt::format("option_{}/trial_{}/rank_{}", option, trial, rank);
}

/// Adds an option's figures and its closing line, and returns its entry in `options`.
Json add_option(Summary& summary, const Option& option, const std::vector<RankSummaries>& trials) {
  Json entry{{"option", option.number}};
  const std::string title = fmt::format("Option {}", option.number);
  for (const Aggregate& what : kAggregates) {
    std::string label = what.label;
    if (option.users.all_options && !label.empty()) label = fmt::format("{}: {}", title, label);
    const double value = aggregate(what, trials);
    entry[what.key] = value;
    summary.figures.push_back({.key = figure_key(what, option),
                               .unit = what.unit,
                               .value = value,
                               .label = label,
                               .decimals = what.decimals});
  }
  entry["rank_count"] = trials.front().size();
  entry["trial_count"] = trials.size();
  entry["partial_failure"] = trials.size() < option.users.trials;
  const std::string requests =
      aggregate(kTokenRate, trials) == 0
          ? "no request was finished"
          : fmt::format("{:.1f} tokens/s; p95 of a request's I/O {}", aggregate(kTokenRate, trials),
                        format_duration(aggregate(kIoLatency, trials) / kMillisecondsPerSecond));
  summary.closing_lines += fmt::format("{}: {:.2f} GiB/s read, {:.2f} GiB/s written, {}\n", title,
                                       aggregate(kReadRate, trials), aggregate(kWriteRate, trials), requests);
  return entry;
}

Verdict judge_trials(const Run& run, const Phases& trials) {
  // Some requests are always under way when the window closes.
  constexpr double kLeastShareServed = 0.9;
  const double served = total_counter(trials, kServedCounter);
  const double offered = total_counter(trials, kOfferedCounter);
  const double io_seconds = total_counter(trials, kIoSecondsCounter);
  const double generation_seconds = total_counter(trials, kGenerationSecondsCounter);
  const std::string evidence =
      fmt::format("{:.0f} of {:.0f} requests were served; each spent a mean of {} in I/O, and {} generating.",
                  served, offered, format_duration(ratio_or_zero(io_seconds, served)),
                  format_duration(ratio_or_zero(generation_seconds, served)));
  if (served == 0)
    return {.finding = "unclear: no request was finished inside the window.", .advice = "Run for longer."};
  if (served >= kLeastShareServed * offered) {
    return {.bottleneck = "none",
            .finding = "none: the users' requests were served as they came, so the storage may carry more.",
            .evidence = evidence,
            .advice = "Use more users."};
  }
  if (generation_seconds > io_seconds) {
    return {.bottleneck = "generation",
            .finding = "the sleeps for generated tokens, and not the storage.",
            .evidence = evidence,
            .advice = fmt::format("Set {}, as MLPerf's closed division does.",
                                  as_setting("kvcache.generation_mode=none"))};
  }
  if (const std::optional<Verdict> busy = verdict_of_busy_host(run, trials)) return *busy;
  return {.bottleneck = "storage",
          .finding = "storage: the users offer more than it serves, as this load intends.",
          .evidence = evidence};
}

/// Explains why the options' rate of writes is clearly below the measured one, if it is.
std::string unfinished_writes_line(const Summary& summary, const Phases& trials) {
  constexpr double kNoticeableShare = 0.02;
  const auto written = static_cast<double>(summary.storage[Operation::kWrite].bytes);
  const double unfinished = written - total_counter(trials, kBytesWrittenCounter);
  if (unfinished <= kNoticeableShare * written) return {};
  return fmt::format(
      "  That leaves out {} of writes that were not synced in time, which a longer run would outweigh\n",
      format_bytes(unfinished));
}

/// Reads the one file in a rank's folder. Throws if it has none, or several.
Json read_rank_summary(const std::filesystem::path& folder) {
  std::vector<Json> summaries;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    if (entry.path().filename().string().starts_with("kvcache_results_"))
      summaries.push_back(read_json(entry.path()).at("summary"));
  }
  if (summaries.size() != 1) throw failure(folder.string() + " does not hold one kvcache_results_TIME.json");
  return summaries.front();
}

/// Whether a rank's rates are its amounts over its time.
bool rates_add_up(const Json& summary) {
  const auto is_rate_of = [&](const char* rate, const char* amount) {
    return is_nearly(member_number(summary, rate, NAN),
                     member_number(summary, amount, NAN) / member_number(summary, "elapsed_time"));
  };
  return is_rate_of(kReadRate.member, "cache_stats/tier_storage_kv_bytes_read_gb") &&
         is_rate_of(kWriteRate.member, "cache_stats/tier_storage_kv_bytes_written_gb") &&
         is_rate_of(kTokenRate.member, "total_tokens");
}

}  // namespace

void record_trial(const TrialResult& result, int rank, Measurement& measurement) {
  const ServedRequests& served = result.served;
  const TierCounts& tiers = result.tiers;
  const auto set = [&](const std::string& path, auto value) {
    measurement.counters[fmt::format("{}/{}", rank, path)] = static_cast<double>(value);
  };
  const auto set_rate = [&](const std::string& path, auto amount) {
    set(path, ratio_or_zero(static_cast<double>(amount), result.seconds));
  };
  const auto set_percentile = [&](const std::string& path, const Histogram& times, double share) {
    set(path, kMillisecondsPerSecond * times.percentile(share));
  };
  const auto set_latency = [&](const std::string& path, const Histogram& times, double total_seconds) {
    set(path + "/mean",
        kMillisecondsPerSecond * ratio_or_zero(total_seconds, static_cast<double>(served.count)));
    set_percentile(path + "/p50", times, 0.5);
    set_percentile(path + "/p95", times, 0.95);
    set_percentile(path + "/p99", times, 0.99);
    set_percentile(path + "/p999", times, 0.999);
  };
  const double gib_read = static_cast<double>(tiers.bytes_read) / kGiB;
  const double gib_written = static_cast<double>(tiers.bytes_written) / kGiB;

  set("elapsed_time", result.seconds);
  set("total_requests", served.count);
  set("requests_offered", result.offered_requests);
  set("total_tokens", served.generated_tokens);
  set_rate("requests_per_second", served.count);
  set_rate(kTokenRate.member, served.generated_tokens);
  set(kStorageTokenRate.member,
      ratio_or_zero(static_cast<double>(served.generated_tokens), served.io_seconds));
  set_latency("end_to_end_latency_ms", served.end_to_end, served.end_to_end_seconds);
  set_latency("storage_io_latency_ms", served.io, served.io_seconds);
  set("cache_stats/cache_hits", tiers.hits);
  set("cache_stats/cache_misses", tiers.misses);
  set("cache_stats/cache_hit_rate",
      ratio_or_zero(static_cast<double>(tiers.hits), static_cast<double>(tiers.hits + tiers.misses)));
  set("cache_stats/evictions", tiers.evictions);
  set("cache_stats/storage_entries", result.storage_entries);
  // Despite their names, MLPerf has counts here, of the entries that either tier has given and taken.
  set("cache_stats/read_iops", tiers.hits);
  set("cache_stats/write_iops", tiers.entries_added);
  set("cache_stats/tier_storage_kv_bytes_read_gb", gib_read);
  set("cache_stats/tier_storage_kv_bytes_written_gb", gib_written);
  set_rate(kReadRate.member, gib_read);
  set_rate(kWriteRate.member, gib_written);
  set_percentile("cache_stats/storage_read_p95_ms", tiers.reads, 0.95);
  set_percentile("cache_stats/storage_write_p95_ms", tiers.writes, 0.95);
  set_percentile("cache_stats/storage_read_device_p95_ms", tiers.device_reads, 0.95);
  set_percentile("cache_stats/storage_write_device_p95_ms", tiers.device_writes, 0.95);

  measurement.counters.insert({{kBytesReadCounter, tiers.bytes_read},
                               {kBytesWrittenCounter, tiers.bytes_written},
                               {kOfferedCounter, result.offered_requests},
                               {kServedCounter, served.count},
                               {kHitsCounter, tiers.hits},
                               {kMissesCounter, tiers.misses},
                               {kIoSecondsCounter, served.io_seconds},
                               {kGenerationSecondsCounter, served.generation_seconds}});
  measurement.latencies["end_to_end"] = served.end_to_end;
  measurement.latencies["storage_io"] = served.io;
}

std::vector<LedgerEntry> ledger_of_trial(const Phase& trial) {
  return ledger_of_cache(trial, trial.counter(kBytesReadCounter), trial.counter(kBytesWrittenCounter));
}

std::string describe_trial(const Phase& trial, uint64_t ranks) {
  const std::vector<RankSummaries> alone{summaries_of(trial, ranks)};
  return fmt::format("{:.2f} GiB/s read, {:.2f} GiB/s written, {:.1f} tokens/s", aggregate(kReadRate, alone),
                     aggregate(kWriteRate, alone), aggregate(kTokenRate, alone));
}

ResultFiles trial_files(const Run& run) {
  ResultFiles files;
  for (const Phase* trial : run.named(kTrialPhase)) {
    // YYYYMMDD_hhmmss
    const Strings time = split(timestamp(trial->start), "-T:.");
    const std::string name = fmt::format("kvcache_results_{}{}{}_{}{}{}.json", time[0], time[1], time[2],
                                         time[3], time[4], time[5]);
    const auto option = static_cast<uint64_t>(trial->counter(kOptionCounter));
    const auto number = static_cast<uint64_t>(trial->counter(kTrialCounter));
    const RankSummaries summaries = summaries_of(*trial, run.world.ranks());
    for (uint64_t rank = 0; rank < summaries.size(); ++rank)
      files[trial_folder(option, number, rank) + "/" + name] =
          text_of({{"format_version", 1}, {"summary", summaries[rank]}});
  }
  return files;
}

Summary summarize_trials(const Run& run, const std::vector<Option>& options) {
  const Phases trials = run.named(kTrialPhase);
  Summary summary = summarize_phases(run, trials);
  summary.kept = counted(trials.size(), "trial");
  Json entries = Json::object();
  for (const Option& option : options) {
    std::vector<RankSummaries> of_option;
    for (const Phase* trial : trials) {
      if (trial->counter(kOptionCounter) == static_cast<double>(option.number))
        of_option.push_back(summaries_of(*trial, run.world.ranks()));
    }
    if (!of_option.empty()) entries[std::to_string(option.number)] = add_option(summary, option, of_option);
  }
  summary.details = Json{
      {"host_count", run.world.hosts.size()},
      {"total_ranks", run.world.ranks()},
      {"trials_per_option", options.front().users.trials},
      {"partial_failure", run.error.has_value()},
      {"options",
       entries}}.dump();
  if (trials.empty()) return summary;

  summary.rate_figure = figure_key(kTokenRate, options.front());
  const double hits = total_counter(trials, kHitsCounter);
  summary.figures.push_back(
      {.key = kHitRateOfEntries, .value = ratio_or_zero(hits, hits + total_counter(trials, kMissesCounter))});
  summary.verdict = judge_trials(run, trials);
  summary.closing_lines += unfinished_writes_line(summary, trials) + verdict_lines(summary.verdict);
  warn_of_caches(summary, "a file system that follows fadvise");
  const bool has_moved_bytes =
      summary.storage[Operation::kWrite].bytes + summary.storage[Operation::kRead].bytes > 0;
  if (!has_moved_bytes && options.front().users.cpu_tier_gib > 0 && total_counter(trials, kServedCounter) > 0)
    summary.warnings.push_back("the CPU tier held every entry, so storage was not measured. Set " +
                               as_setting("kvcache.cpu_mem_gb=0"));
  return summary;
}

Audit audit_trials(const std::string& folder, const std::vector<Option>& options) {
  const std::filesystem::path root = folder;
  const Json document = read_json(root / "summary.json");
  const auto ranks = static_cast<uint64_t>(member_number(document, "num_accelerators"));
  Audit audit;
  const auto expect = [&](const std::string& path, double computed) {
    if (!is_nearly(member_number(document, path, NAN), computed))
      audit.faults.push_back(
          fmt::format("{} is {}, but the ranks' files give {}", path, member_text(document, path), computed));
  };
  for (const Option& option : options) {
    std::vector<RankSummaries> trials(option.users.trials);
    for (uint64_t trial = 0; trial < trials.size(); ++trial) {
      for (uint64_t rank = 0; rank < ranks; ++rank) {
        const std::string name = trial_folder(option.number, trial, rank);
        trials[trial].push_back(read_rank_summary(root / name));
        if (!rates_add_up(trials[trial].back()))
          audit.faults.push_back(fmt::format("the rates in {} are not its amounts over its time", name));
      }
    }
    for (const Aggregate& what : kAggregates) {
      expect(fmt::format("options/{}/{}", option.number, what.key), aggregate(what, trials));
      expect(fmt::format("feedbench/figures/{}/value", figure_key(what, option)), aggregate(what, trials));
    }
  }
  return audit;
}

RuleChecks check_options(const Figures& figures) {
  const bool is_of_mlperfs_load = find_figure(figures, kHitRateOfEntries) != nullptr;
  if (!is_of_mlperfs_load) return {};
  const Option last{.number = 3, .users = {.all_options = true}};
  const bool has_all = find_figure(figures, figure_key(kTokenRate, last)) != nullptr;
  return {{.name = "options",
           .passed = has_all,
           .detail = has_all ? "it has all three options" : "it lacks MLPerf's three options"}};
}

}  // namespace feedbench::kvcache
