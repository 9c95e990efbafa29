#include "audit_checks.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "results/json_input.hpp"

namespace feedbench {

Json read_summary_to_audit(const std::string& folder) { return read_json(join_path(folder, "summary.json")); }

double check_period(Findings& findings, const Json& period, const std::string& what) {
  const auto start = parse_timestamp(member_text(period, "start"));
  const auto end = parse_timestamp(member_text(period, "end"));
  if (!start || !end) throw failure(what + " has no start and end");
  const double stated_seconds = std::strtod(member_text(period, "duration").c_str(), nullptr);
  // The timestamps are in local time, and daylight saving may have moved the clocks between them, by a
  // multiple of half an hour. So only the rest of the difference counts.
  constexpr double kClockChangeSeconds = 1800;
  const double difference = std::remainder(*end - *start - stated_seconds, kClockChangeSeconds);
  const double seconds = stated_seconds + difference;
  // Most of the stated durations are rounded to two decimals.
  constexpr double kToleranceSeconds = 0.005 + kTimestampToleranceSeconds;
  findings.expect("the duration of " + what, stated_seconds, seconds, kToleranceSeconds);
  return seconds;
}

void check_series(Findings& findings, const std::string& chart, const std::string& name,
                  const Numbers& values) {
  for (const Json& series : member_list(findings.summary(), "feedbench/series")) {
    if (member_text(series, "chart") != chart || member_text(series, "name") != name) continue;
    findings.expect_list("the series of " + chart, series.at("values"), values);
  }
}

void check_transfers(Findings& findings, TransferDirection direction) {
  // A checkpoint that other ranks have saved has another size. The stated size is then that of the last load.
  const Json& loads = member_list(findings.summary(), transfer_list_path(TransferDirection::kLoad));
  const bool sizes_differ = std::any_of(
      loads.begin(), loads.end(), [](const Json& load) { return member_number(load, "saved_by_ranks") > 0; });
  if (sizes_differ && direction == TransferDirection::kLoad)
    findings.expect("metric/checkpoint_size_GB", member_number(loads.back(), "bytes") / kGiB);

  Numbers durations;
  Numbers rates;
  for (const Json& transfer : member_list(findings.summary(), transfer_list_path(direction))) {
    const double gib = member_number(transfer, "bytes") / kGiB;
    const double seconds = member_number(transfer, "duration_seconds");
    const double gib_per_second = gib / seconds;
    if (!sizes_differ) findings.expect("metric/checkpoint_size_GB", gib);
    findings.expect("the rate of " + member_text(transfer, "name"), member_number(transfer, "GB_per_second"),
                    gib_per_second);
    durations.push_back(seconds);
    rates.push_back(gib_per_second);
  }
  const std::string stem = "metric/" + key_prefix(direction) + "_checkpoint_";
  const bool states_means = !member_text(findings.summary(), stem + "duration_mean_seconds").empty();
  if (durations.empty() && !states_means) return;
  findings.expect(stem + "io_mean_GB_per_second", spread_of(rates).mean);
  findings.expect(stem + "io_stdev_GB_per_second", spread_of(rates).stdev);
  findings.expect(stem + "duration_mean_seconds", spread_of(durations).mean);
  findings.expect(stem + "duration_stdev_seconds", spread_of(durations).stdev);
  check_series(findings, "Checkpoints", key_prefix(direction) + "s", rates);
}

void check_measured_rate(Findings& findings, TransferDirection direction) {
  const bool is_save = direction == TransferDirection::kSave;
  const std::string bytes_path = is_save ? "feedbench/bytes_written" : "feedbench/bytes_read";
  const std::string rate_key = is_save ? kWriteRateFigure : kReadRateFigure;
  const std::string rate_path = "feedbench/" + rate_key;
  if (!findings.has_member(rate_path)) return;

  double seconds = 0;
  for (const Json& transfer : member_list(findings.summary(), transfer_list_path(direction)))
    seconds += member_number(transfer, "duration_seconds");
  // The first release did not meter checkpoints, and has 0 for both the bytes and the rate.
  const double mib = member_number(findings.summary(), bytes_path) / kMiB;
  findings.expect(rate_path, seconds > 0 ? mib / seconds : 0);
}

}  // namespace feedbench
