#include "readers.hpp"

#include <map>

namespace feedbench::fit {
namespace {

/// The visits of one rank by thread, without threads that have read next to nothing, as one that checks the
/// files first does.
std::map<uint64_t, Visits> visits_by_reader(const Visits& visits, uint64_t rank) {
  std::map<uint64_t, Visits> by_thread;
  for (const Visit* visit : visits) {
    if (visit->rank == rank) by_thread[visit->thread].push_back(visit);
  }
  const auto bytes_of_thread = [](const auto& entry) {
    return sum_of(numbers_of(entry.second, &Visit::bytes));
  };
  const double least = 0.05 * quantile_of(numbers_of(by_thread, bytes_of_thread), 0.9);
  std::erase_if(by_thread, [&](const auto& entry) { return bytes_of_thread(entry) < least; });
  return by_thread;
}

/// For each thread, the seconds outside calls from each sample to the next.
std::vector<Numbers> gaps_by_thread(std::vector<SampleTime> times) {
  std::ranges::sort(times, {}, [](const SampleTime& time) { return std::pair(time.thread, time.start); });
  std::vector<Numbers> gaps(1);
  for (size_t at = 1; at < times.size(); ++at) {
    const SampleTime& before = times[at - 1];
    if (times[at].thread != before.thread) {
      gaps.emplace_back();
      continue;
    }
    const double gap = static_cast<double>(times[at].start - before.start) - before.call_nanoseconds;
    gaps.back().push_back(std::max(gap, 0.0) / kNanosecondsPerSecond);
  }
  std::erase_if(gaps, [](const Numbers& of_thread) { return of_thread.empty(); });
  return gaps;
}

void find_bursts(const DataModel& data, Readers& readers) {
  const std::vector<Numbers> gaps = gaps_by_thread(data.sample_times);
  const double usual_gap =
      median_of(numbers_of(gaps, [](const Numbers& of_thread) { return quantile_of(of_thread, 0.4); }));
  const double least_pause = std::max(5 * usual_gap, 0.002);
  Numbers bursts;
  Numbers pauses;
  Numbers short_gaps;
  for (const Numbers& of_thread : gaps) {
    double burst = 0;
    for (const double gap : of_thread) {
      ++burst;
      if (gap < least_pause) {
        short_gaps.push_back(gap);
        continue;
      }
      pauses.push_back(gap);
      bursts.push_back(burst);
      burst = 0;
    }
  }
  const Mode burst = mode_of(bursts);
  readers.seconds_per_sample = mean_of(short_gaps);
  if (bursts.size() >= 3 && burst.share >= 0.5 && burst.value > 1) {
    readers.samples_in_a_burst = count_near(burst.value, 1e8);
    readers.pause_seconds = median_of(pauses);
    return;
  }
  // Any gap may be a wait for the trainer, but hardly a reader's first.
  const double first_gap = median_of(numbers_of(gaps, [](const Numbers& of_thread) { return of_thread[0]; }));
  if (first_gap < readers.seconds_per_sample / 2) readers.seconds_per_sample = first_gap;
}

}  // namespace

Readers find_readers(const Evidence& job, const DataModel& data) {
  Readers readers{.ranks = job.survey.dataset[0].ranks.size()};
  std::vector<Span> lives;
  std::vector<Span> open;
  std::vector<Span> streamed;
  const auto by_reader = visits_by_reader(job.visits, job.visits[0]->rank);
  for (const auto& [thread, visits] : by_reader) {
    lives.push_back(
        {.start = visits.front()->opened, .end = std::ranges::max(visits, {}, &Visit::last_use)->last_use});
    for (const Visit* visit : visits) {
      readers.bytes += visit->bytes();
      open.push_back({.start = visit->opened, .end = visit->last_use});
      // A file that is opened ahead has its first few reads at once.
      const size_t early_reads = visit->reads.size() / 4;
      if (early_reads > 0)
        streamed.push_back({.start = visit->reads[early_reads].start, .end = visit->last_use});
    }
  }
  // A reader that is fed fast may be done long before the job is.
  constexpr double kMomentOfTime = 0.01;
  constexpr double kMuchOfTime = 0.25;
  readers.threads = std::max<uint64_t>(overlap_of(lives, kMomentOfTime), 1);
  readers.files_open = std::max<uint64_t>(overlap_of(open, 0), 1);
  readers.files_streamed = std::max<uint64_t>(overlap_of(streamed, kMuchOfTime), 1);
  readers.opens_ahead = 2 * overlap_of(open, kMuchOfTime) > 3 * readers.files_streamed;
  readers.is_main_thread = by_reader.size() == 1 && by_reader.begin()->second[0]->is_main_thread;
  const uint64_t first = std::ranges::min(lives, {}, &Span::start).start;
  const uint64_t last = std::max(std::ranges::max(lives, {}, &Span::end).end, first);
  readers.seconds = static_cast<double>(last - first) / kNanosecondsPerSecond;
  find_bursts(data, readers);
  return readers;
}

}  // namespace feedbench::fit
