// The audit of a run's log. Its [METRIC] block must be exactly the one that the summary gives. The wording of
// its other lines may change between versions, so none of them has to be there, but a line that is recognized
// must agree with the summary.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "audit_checks.hpp"
#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/listed_mounts.hpp"
#include "mlperf/audit.hpp"
#include "results/json_input.hpp"
#include "results/summary_json.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kMetricMark = "[METRIC] ";
constexpr std::string_view kWarningMark = "warning: ";
constexpr const char* kBottleneckMark = "Bottleneck: ";
/// The indentation of a line that goes on from the line above it.
constexpr const char* kLogIndent = "  ";

/// The verb with which the log's line on an operation's bytes begins.
struct ByteCountVerb {
  const char* verb;
  Operation operation;
};
constexpr std::array<ByteCountVerb, 2> kByteCountVerbs{
    {{"Read ", Operation::kRead}, {"Wrote ", Operation::kWrite}}};

/// The lines of the [METRIC] block that the summary gives, without their mark and the block's borders.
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

/// Whether the line begins with one of the texts, none of which begins with another.
bool begins_with_any(const std::string& line, const std::set<std::string>& texts) {
  // That can only be the last text which sorts no later than the line.
  const auto next = texts.upper_bound(line);
  return next != texts.begin() && line.starts_with(*std::prev(next));
}

/// Lines that the log may have: how each may go on, by the words with which it opens.
class LineContinuations {
 public:
  /// No opening may begin with another. One may come again, as the name of a save does.
  void add(const std::string& opening, const std::string& continuation) {
    openings_.insert(opening);
    continued_.insert(opening + continuation);
  }

  /// Whether the line goes on as its opening demands. Nothing for a line that has none of the openings.
  [[nodiscard]] std::optional<bool> allow(const std::string& line) const {
    if (!begins_with_any(line, openings_)) return std::nullopt;
    return begins_with_any(line, continued_);
  }

 private:
  std::set<std::string> openings_;
  std::set<std::string> continued_;
};

/// Adds the lines on the storage's bytes and latencies.
void add_storage_lines(LineContinuations& lines, const StorageSummary& storage) {
  for (const auto& [verb, operation] : kByteCountVerbs) {
    const OperationSummary& stats = storage[operation];
    const std::string opening =
        fmt::format("{}{} at a measured ", verb, format_bytes(static_cast<double>(stats.bytes)));
    lines.add(opening, fmt::format("{:.1f} MiB/s", stats.mib_per_second));
  }
  for (const Operation operation : kOperations) {
    const Latency& latency = storage[operation].latency;
    const std::string opening =
        fmt::format("{}{}: median ", kLogIndent, counted(storage[operation].calls, name_of(operation)));
    lines.add(opening, fmt::format("{}, p99 {}, longest {}", format_duration(latency.p50),
                                   format_duration(latency.p99), format_duration(latency.max)));
  }
}

LineContinuations expected_continuations(const Json& document, const Summary& summary) {
  LineContinuations lines;
  add_storage_lines(lines, summary.storage);
  lines.add(kBottleneckMark, summary.verdict.finding);
  for (const Json& save : member_list(document, transfer_list_path(TransferDirection::kSave))) {
    const std::string opening = fmt::format("Saved {}: ", member_text(save, "name"));
    lines.add(opening, fmt::format("{} in {}, {:.2f} GiB/s", format_bytes(member_number(save, "bytes")),
                                   format_duration(member_number(save, "duration_seconds")),
                                   member_number(save, "GB_per_second")));
  }
  const Json& au = member_list(document, "metric/train_au_percentage");
  const Json& rates = member_list(document, "metric/train_throughput_samples_per_second");
  for (size_t i = 0; i < std::min(au.size(), rates.size()); ++i) {
    const std::string opening = fmt::format("Epoch {}/{}: AU ", i + 1, au.size());
    lines.add(opening, fmt::format("{:.2f}%, {:.1f} samples/s", au[i].get<double>(), rates[i].get<double>()));
  }
  return lines;
}

/// For lines that have a value before the words that show what they are, and so cannot be found by their
/// opening if that value is wrong: the counts of bytes and calls, the file system, and the mean AU. True for
/// any other line.
bool leading_value_agrees(const std::string& line, const Json& document, const Summary& summary) {
  for (const auto& [verb, operation] : kByteCountVerbs) {
    if (line.starts_with(verb) && contains(line, " at a measured "))
      return line.starts_with(verb + format_bytes(static_cast<double>(summary.storage[operation].bytes)));
  }
  for (const Operation operation : kOperations) {
    if (line.starts_with(kLogIndent) && contains(line, fmt::format(" {}s: median ", name_of(operation))))
      return line.starts_with(kLogIndent + counted(summary.storage[operation].calls, name_of(operation)));
  }
  if (line.starts_with("Storage: ") && contains(line, ", mounted at ") && !summary.folders.empty()) {
    return std::ranges::any_of(summary.folders, [&](const MountedFolder& folder) {
      return contains(line, fmt::format(" is on {} from ", folder.mount.type));
    });
  }
  if (line.starts_with("AU ") && line.ends_with("% over whole epochs")) {
    const double au = member_number(document, fmt::format("metric/{}", kAuFigure));
    const double whole_au = member_number(document, "feedbench/whole_epoch_au_percentage");
    const double target = member_number(document, "feedbench/au_target_percentage");
    return line.starts_with(fmt::format("AU {:.2f}% against a target of {:g}%", au, target)) &&
           line.ends_with(fmt::format(" {:.2f}% over whole epochs", whole_au));
  }
  return true;
}

/// Whether the summary has a warning that the log has. Only the words before any path or value are compared,
/// since those may be redacted in the log, or have had bytes replaced in JSON that are not UTF-8.
bool has_warning(const Summary& summary, const std::string& logged) {
  const std::string start = logged.substr(0, logged.find_first_of("/:="));
  return std::ranges::any_of(summary.warnings,
                             [&](const std::string& warning) { return warning.starts_with(start); });
}

/// The line under the bottleneck must be the verdict's evidence or, without any, its advice.
bool is_verdict_detail(const std::string& line, const Verdict& verdict) {
  const std::string& detail = verdict.evidence.empty() ? verdict.advice : verdict.evidence;
  return line == kLogIndent + detail;
}

/// Removes a line of the [METRIC] block from those that are still expected. Returns false if it was not among
/// them, and is not the block's border.
bool tick_off_metric_line(const std::string& line, Strings& unseen_lines) {
  const bool is_border = line.ends_with("====");
  if (is_border) return true;
  const size_t removed = std::erase(unseen_lines, line.substr(kMetricMark.size()));
  return removed > 0;
}

/// Whether a line has the figures of the mount with that index. Its path is not compared, for the same reason
/// as a warning's.
bool is_line_of_mount(const std::string& line, const Summary& summary, size_t index) {
  return index < summary.mounts.size() && line.ends_with(": " + describe_use(summary.mounts[index]));
}

/// The line without its first word, if that is a timestamp.
std::string without_timestamp(const std::string& line) {
  const size_t space = line.find(' ');
  if (space == std::string::npos) return line;
  const bool has_timestamp = parse_timestamp(line.substr(0, space)).has_value();
  return has_timestamp ? line.substr(space + 1) : line;
}

}  // namespace

Audit audit_log(const std::string& folder, const std::string& log_name) {
  const Json document = read_summary_to_audit(folder);
  const Summary summary = summary_from_json(document);
  const LineContinuations continuations = expected_continuations(document, summary);

  Audit audit;
  Strings unseen_metric_lines = metric_lines_for(document);
  const Strings lines = split(read_stored_file(join_path(folder, log_name)), "\n");
  if (lines.empty() || without_timestamp(lines.front()) != "feedbench " + summary.version)
    audit.faults.push_back(
        fmt::format("{} does not begin as a log of feedbench {} does", log_name, summary.version));
  bool follows_bottleneck = false;
  size_t mount_lines = 0;
  for (const auto& whole_line : lines) {
    const std::string line = without_timestamp(whole_line);
    bool agrees = true;
    if (follows_bottleneck && line.starts_with(kLogIndent)) {
      agrees = is_verdict_detail(line, summary.verdict);
    } else if (line.starts_with(kWarningMark)) {
      agrees = has_warning(summary, line.substr(kWarningMark.size()));
    } else if (line.starts_with(kMountLineOpening)) {
      agrees = is_line_of_mount(line, summary, mount_lines);
      ++mount_lines;
    } else if (line.starts_with(kMetricMark)) {
      agrees = tick_off_metric_line(line, unseen_metric_lines);
    } else {
      const std::optional<bool> continues = continuations.allow(line);
      agrees = continues.has_value() ? *continues : leading_value_agrees(line, document, summary);
    }
    follows_bottleneck = line.starts_with(kBottleneckMark);
    if (!agrees)
      audit.faults.push_back(fmt::format("{} says `{}`, which the summary does not", log_name, trim(line)));
  }
  for (const auto& line : unseen_metric_lines)
    audit.faults.push_back(fmt::format("{} lacks the line `{}{}`", log_name, kMetricMark, line));
  return audit;
}

}  // namespace feedbench
