// The lines of a run's log that repeat its summary.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "mlperf/audit.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kMetricMark = "[METRIC] ";
constexpr std::string_view kWarningMark = "warning: ";

/// The lines of the [METRIC] block between its rules, without their mark and in any order.
Strings metric_lines_for(const Json& document) {
  struct Line {
    const char* label;
    const char* stem;  ///< The key is STEM_mean_UNIT, and its deviation's STEM_stdev_UNIT.
    const char* unit;
  };
  constexpr std::array<Line, 10> kLines{{
      {"Training Accelerator Utilization [AU] (%)", "train_au", "percentage"},
      {"Training Throughput (samples/second)", "train_throughput", "samples_per_second"},
      {"Training I/O Throughput (MB/second)", "train_io", "MB_per_second"},
      {"Checkpoint save duration (seconds)", "save_checkpoint_duration", "seconds"},
      {"Checkpoint save I/O Throughput (GB/second)", "save_checkpoint_io", "GB_per_second"},
      {"Checkpoint load duration (seconds)", "load_checkpoint_duration", "seconds"},
      {"Checkpoint load I/O Throughput (GB/second)", "load_checkpoint_io", "GB_per_second"},
      {"Eval Accelerator Utilization [AU] (%)", "eval_au", "percentage"},
      {"Eval Throughput (samples/second)", "eval_throughput", "samples_per_second"},
      {"Eval Throughput (MB/second)", "eval_io", "MB_per_second"},
  }};
  const Json& metric = document.at("metric");
  if (metric.empty()) return {};
  Strings lines{
      fmt::format("Number of Simulated Accelerators: {}", member_number(document, "num_accelerators"))};
  for (const auto& [label, stem, unit] : kLines) {
    const double mean = member_number(metric, fmt::format("{}_mean_{}", stem, unit), NAN);
    const double stdev = member_number(metric, fmt::format("{}_stdev_{}", stem, unit), NAN);
    if (!std::isnan(mean)) lines.push_back(fmt::format("{}: {:.4f} ({:.4f})", label, mean, stdev));
  }
  for (const char* key : {"train_au_meet_expectation", "eval_au_meet_expectation"}) {
    if (metric.contains(key)) lines.push_back(fmt::format("{}: {}", key, member_text(metric, key)));
  }
  return lines;
}

/// A line that begins with `opening` must go on with `rest`. Wording may change between versions, so no such
/// line has to be there.
struct Repetition {
  std::string opening;
  std::string rest;
};

void add_storage_repetitions(std::vector<Repetition>& all, const StorageSummary& storage) {
  for (const auto& [verb, operation] : {std::pair("Read", Operation::kRead), {"Wrote", Operation::kWrite}}) {
    const OperationSummary& stats = storage[operation];
    all.push_back(
        {.opening = fmt::format("{} {} at a measured ", verb, format_bytes(static_cast<double>(stats.bytes))),
         .rest = fmt::format("{:.1f} MiB/s", stats.mib_per_second)});
  }
  for (const Operation operation : kOperations) {
    const Latency& latency = storage[operation].latency;
    all.push_back(
        {.opening = fmt::format("  {}: median ", counted(storage[operation].calls, name_of(operation))),
         .rest = fmt::format("{}, p99 {}, longest {}", format_duration(latency.p50),
                             format_duration(latency.p99), format_duration(latency.max))});
  }
}

std::vector<Repetition> repetitions_of(const Json& document, const Summary& summary) {
  std::vector<Repetition> all;
  add_storage_repetitions(all, summary.storage);
  all.push_back({.opening = "Bottleneck: ", .rest = summary.verdict.finding});
  for (const Json& save : member_list(document, "feedbench/checkpoints/saves")) {
    all.push_back({.opening = fmt::format("Saved {}: ", member_text(save, "name")),
                   .rest = fmt::format("{} in {}, {:.2f} GiB/s", format_bytes(member_number(save, "bytes")),
                                       format_duration(member_number(save, "duration_seconds")),
                                       member_number(save, "GB_per_second"))});
  }
  const Json& au = member_list(document, "metric/train_au_percentage");
  const Json& rate = member_list(document, "metric/train_throughput_samples_per_second");
  for (size_t i = 0; i < std::min(au.size(), rate.size()); ++i) {
    all.push_back(
        {.opening = fmt::format("Epoch {}/{}: AU ", i + 1, au.size()),
         .rest = fmt::format("{:.2f}%, {:.1f} samples/s", au[i].get<double>(), rate[i].get<double>())});
  }
  return all;
}

/// The lines that give a count, or the mean AU, before their wording shows what they are.
bool is_contradicted_total(const std::string& line, const Json& document, const Summary& summary) {
  for (const auto& [verb, operation] :
       {std::pair("Read ", Operation::kRead), {"Wrote ", Operation::kWrite}}) {
    if (line.starts_with(verb) && contains(line, " at a measured "))
      return !line.starts_with(verb + format_bytes(static_cast<double>(summary.storage[operation].bytes)));
  }
  for (const Operation operation : kOperations) {
    if (line.starts_with("  ") && contains(line, fmt::format(" {}s: median ", name_of(operation))))
      return !line.starts_with("  " + counted(summary.storage[operation].calls, name_of(operation)));
  }
  if (line.starts_with("Storage: ") && contains(line, ", mounted at ") && !summary.folders.empty()) {
    return std::ranges::none_of(summary.folders, [&](const MountedFolder& folder) {
      return contains(line, fmt::format(" is on {} from ", folder.mount.type));
    });
  }
  if (line.starts_with("AU ") && line.ends_with("% over whole epochs")) {
    const double au = member_number(document, fmt::format("metric/{}", kAuFigure));
    const double whole_au = member_number(document, "feedbench/whole_epoch_au_percentage");
    const double target = member_number(document, "feedbench/au_target_percentage");
    return !line.starts_with(fmt::format("AU {:.2f}% against a target of {:g}%", au, target)) ||
           !line.ends_with(fmt::format(" {:.2f}% over whole epochs", whole_au));
  }
  return false;
}

/// By its start, since a path further on may be blanked in the log, or have other bytes in JSON.
bool has_warning(const Summary& summary, const std::string& logged) {
  const std::string start = logged.substr(0, logged.find_first_of("/:="));
  return std::ranges::any_of(summary.warnings,
                             [&](const std::string& warning) { return warning.starts_with(start); });
}

std::string without_time(const std::string& line) {
  const size_t blank = line.find(' ');
  return blank != std::string::npos && parse_timestamp(line.substr(0, blank)) ? line.substr(blank + 1) : line;
}

}  // namespace

Audit audit_log(const std::string& folder, const std::string& log_name) {
  const Json document = read_json(join_path(folder, "summary.json"));
  const Summary summary = summary_from_json(document);
  std::map<std::string, std::string> rests;
  for (auto& [opening, rest] : repetitions_of(document, summary)) rests[opening] = rest;
  const auto is_contradicted = [&](const std::string& line) {
    // No opening begins with another, so only the last one up to the line can be its own.
    const auto after = rests.upper_bound(line);
    if (after != rests.begin() && line.starts_with(std::prev(after)->first))
      return !line.starts_with(std::prev(after)->first + std::prev(after)->second);
    return is_contradicted_total(line, document, summary);
  };

  Audit audit;
  Strings missing = metric_lines_for(document);
  const Strings lines = split(read_stored_file(join_path(folder, log_name)), "\n");
  if (lines.empty() || without_time(lines.front()) != "feedbench " + summary.version)
    audit.faults.push_back(
        fmt::format("{} does not begin as a log of feedbench {} does", log_name, summary.version));
  bool follows_finding = false;
  for (const auto& whole_line : lines) {
    const std::string line = without_time(whole_line);
    bool agrees = true;
    if (follows_finding && line.starts_with("  ")) {
      const Verdict& verdict = summary.verdict;
      agrees = line == "  " + (verdict.evidence.empty() ? verdict.advice : verdict.evidence);
    } else if (line.starts_with(kWarningMark)) {
      agrees = has_warning(summary, line.substr(kWarningMark.size()));
    } else if (!line.starts_with(kMetricMark)) {
      agrees = !is_contradicted(line);
    } else if (!line.ends_with("====")) {
      agrees = std::erase(missing, line.substr(kMetricMark.size())) > 0;
    }
    follows_finding = line.starts_with("Bottleneck: ");
    if (!agrees)
      audit.faults.push_back(fmt::format("{} says `{}`, which the summary does not", log_name, trim(line)));
  }
  for (const auto& line : missing)
    audit.faults.push_back(fmt::format("{} lacks the line `{}{}`", log_name, kMetricMark, line));
  return audit;
}

}  // namespace feedbench
