#include "bench/disturbance.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedbench {
namespace {

/// A shorter pause, in seconds, is not named: a busy host can keep a rank's watchdog waiting that long.
constexpr double kLeastNamedPause = 1.5;

/// Whether a silence is unusual among these calls. Storage that is slow all the time leaves silences too, but
/// then many calls take at least half as long as the silence.
bool is_unusual_among(const Standstill& silence, const Histogram& calls) {
  constexpr double kMostShareOfSlowCalls = 0.2;
  const auto slow_calls = static_cast<double>(calls.count_above(silence.seconds / 2));
  return slow_calls < kMostShareOfSlowCalls * static_cast<double>(calls.count());
}

/// Whether many silences take up most of the phase, so that none is unusual. With a large read-ahead few
/// calls wait, however slow storage is, and `is_unusual_among` would take each silence for an exception.
bool silences_fill_phase(const Standstills& silences, const Phase& phase) {
  constexpr size_t kFewSilences = 3;
  constexpr double kShareOfPhase = 0.75;
  double silent_seconds = 0;
  for (const Standstill& silence : silences) silent_seconds += silence.seconds;
  return silences.size() > kFewSilences && silent_seconds > kShareOfPhase * phase.seconds;
}

/// A call that was under way when its rank was stopped seems to take as long as the pause. So a pause
/// explains a silence unless the rest of the silence is an outage by itself.
bool is_due_to_pause(const Standstill& silence, const Phase& phase) {
  return std::ranges::any_of(phase.pauses, [&](const Standstill& pause) {
    const double unexplained_seconds = silence.seconds - pause.seconds;
    return pause.seconds >= kLeastNamedPause && pause.overlaps(silence) &&
           unexplained_seconds < ReadLoad::kLeastOutage;
  });
}

/// The silences of a phase in which storage itself had stopped answering.
Standstills outages_of(const Phase& phase) {
  Standstills long_silences;
  for (const Standstill& silence : phase.io.load.silences) {
    if (silence.seconds >= ReadLoad::kLeastOutage) long_silences.push_back(silence);
  }
  if (long_silences.empty() || silences_fill_phase(long_silences, phase)) return {};

  Histogram calls = phase.io[Operation::kOpen].latency;
  calls.merge(phase.io[Operation::kRead].latency);
  Standstills outages;
  for (const Standstill& silence : long_silences) {
    if (is_unusual_among(silence, calls) && !is_due_to_pause(silence, phase)) outages.push_back(silence);
  }
  return outages;
}

/// The local time of day, as "10:45:21".
std::string time_of_day(double unix_seconds) {
  constexpr std::string_view kDate = "YYYY-MM-DDT";
  constexpr std::string_view kTime = "hh:mm:ss";
  return timestamp(unix_seconds).substr(kDate.size(), kTime.size());
}

}  // namespace

std::vector<Disturbance> disturbances_of(const Phase& phase) {
  std::vector<Disturbance> found;
  for (const Standstill& pause : phase.pauses) {
    if (pause.seconds >= kLeastNamedPause)
      found.push_back({.type = Disturbance::Type::kPause, .phase = &phase, .standstill = pause});
  }
  for (const Standstill& outage : outages_of(phase))
    found.push_back({.type = Disturbance::Type::kOutage, .phase = &phase, .standstill = outage});
  return found;
}

std::vector<Disturbance> disturbances_of(const Run& run) {
  std::vector<Disturbance> all;
  for (const Phase& phase : run.phases) {
    for (Disturbance& disturbance : disturbances_of(phase)) all.push_back(std::move(disturbance));
  }
  std::ranges::sort(all, std::greater<>(), [](const Disturbance& one) { return one.standstill.seconds; });
  return all;
}

Standstills short_silences_of(const Phase& phase) {
  Standstills short_silences;
  if (silences_fill_phase(phase.io.load.silences, phase)) return short_silences;
  for (const Standstill& silence : phase.io.load.silences) {
    const bool is_unusual = is_unusual_among(silence, phase.io[Operation::kOpen].latency) &&
                            is_unusual_among(silence, phase.io[Operation::kRead].latency);
    if (is_unusual && silence.seconds < ReadLoad::kLeastOutage) short_silences.push_back(silence);
  }
  return short_silences;
}

std::string only_host_of(const Disturbance& disturbance, const Run& run) {
  const auto& hosts = disturbance.standstill.hosts;
  if (hosts.size() != 1 || run.world.hosts.size() < 2) return {};
  return run.world.hosts.at(*hosts.begin()).facts.hostname;
}

std::string describe(const Disturbance& disturbance, const Run& run) {
  const Phase& phase = *disturbance.phase;
  const Standstill& standstill = disturbance.standstill;
  const bool is_outage = disturbance.type == Disturbance::Type::kOutage;
  std::string what = is_outage ? "storage did not answer" : "the job was paused";
  const std::string host = only_host_of(disturbance, run);
  if (!host.empty()) what += " on " + host;
  return fmt::format("{} for {:.1f} s from {}, {:.1f} s into {}", what, standstill.seconds,
                     time_of_day(phase.start + standstill.start), standstill.start, title_of(phase));
}

Verdict verdict_of(const Disturbance& disturbance, const Run& run) {
  if (disturbance.type == Disturbance::Type::kPause) {
    return {.bottleneck = "pause",
            .host = only_host_of(disturbance, run),
            .finding = "a pause, not the storage or the CPUs: " + describe(disturbance, run) + ".",
            .advice =
                "Find what stopped the ranks, such as a signal, a scheduler or a paused virtual machine, "
                "and run again."};
  }
  return {.bottleneck = "storage",
          .cause = "outage",
          .host = only_host_of(disturbance, run),
          .finding = "an outage: " + describe(disturbance, run) + ".",
          .advice = "Look in the logs of the storage and the network for that time, and run again."};
}

}  // namespace feedbench
