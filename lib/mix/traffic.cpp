#include "traffic.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/bytes.hpp"

namespace feedbench {
namespace {

/// Up to a second of one phase, within which the bytes are taken to have moved evenly.
struct Stretch {
  double start = 0;  ///< In seconds of the run.
  double end = 0;
  double mib = 0;

  [[nodiscard]] double mib_between(double from, double to) const {
    const double overlap = std::min(end, to) - std::max(start, from);
    return overlap > 0 ? mib * overlap / (end - start) : 0;
  }
};

std::span<const Phase> measured_phases(const Run& run) {
  return std::span(run.phases).subspan(run.prepare_phases);
}

/// The Unix time at which the first phase began. There must be one.
double origin_of(const Run& run) {
  return std::ranges::min_element(measured_phases(run), {}, &Phase::start)->start;
}

std::vector<Stretch> stretches_of(const Run& run) {
  if (measured_phases(run).empty()) return {};
  const double origin = origin_of(run);
  std::vector<Stretch> stretches;
  for (const Phase& phase : measured_phases(run)) {
    for (const Operation operation : {Operation::kRead, Operation::kWrite}) {
      const std::vector<uint64_t>& bytes = phase.io[operation].bytes_by_second;
      for (size_t second = 0; second < bytes.size(); ++second) {
        const auto from = static_cast<double>(second);
        const double to = std::min(from + 1, phase.seconds);
        if (to <= from) continue;
        stretches.push_back({.start = phase.start - origin + from,
                             .end = phase.start - origin + to,
                             .mib = static_cast<double>(bytes[second]) / kMiB});
      }
    }
  }
  return stretches;
}

}  // namespace

double seconds_of(const Run& run) {
  if (measured_phases(run).empty()) return 0;
  const double origin = origin_of(run);
  double seconds = 0;
  for (const Phase& phase : measured_phases(run))
    seconds = std::max(seconds, phase.start - origin + phase.seconds);
  return seconds;
}

double mean_rate_of(const Run& run, double seconds) {
  double mib = 0;
  for (const Stretch& stretch : stretches_of(run)) mib += stretch.mib_between(0, seconds);
  return seconds > 0 ? mib / seconds : 0;
}

double share_moved_after(const Run& run, double seconds) {
  double all_mib = 0;
  double late_mib = 0;
  for (const Stretch& stretch : stretches_of(run)) {
    all_mib += stretch.mib;
    late_mib += stretch.mib_between(seconds, stretch.end);
  }
  return all_mib > 0 ? late_mib / all_mib : 0;
}

std::vector<double> rates_by_second_of(const Run& run) {
  const double seconds = seconds_of(run);
  std::vector<double> rates(static_cast<size_t>(std::ceil(seconds)));
  for (const Stretch& stretch : stretches_of(run)) {
    const size_t end = std::min(static_cast<size_t>(std::ceil(stretch.end)), rates.size());
    for (auto second = static_cast<size_t>(stretch.start); second < end; ++second) {
      const auto from = static_cast<double>(second);
      const double to = std::min(from + 1, seconds);
      rates[second] += stretch.mib_between(from, to) / (to - from);
    }
  }
  return rates;
}

}  // namespace feedbench
