// Jobs whose readers seek to each sample in files of many. The reads that every open of a file repeats become
// headers. The rest are sorted into a few sorts of run, each of which becomes a call.

#include <cmath>
#include <map>
#include <set>

#include "data_model.hpp"
#include "read_sizes_fit.hpp"

namespace feedbench::fit {
namespace {

/// A run that belongs to a sample.
struct SampleRun {
  Run run;
  const Visit* visit = nullptr;

  [[nodiscard]] double bytes() const { return static_cast<double>(bytes_in(run)); }
  /// As shares of the file.
  [[nodiscard]] double start() const {
    return static_cast<double>(run.front().offset) / static_cast<double>(visit->size);
  }
  [[nodiscard]] double end() const { return start() + (bytes() / static_cast<double>(visit->size)); }
};
using SampleRuns = std::vector<SampleRun>;

double bytes_of_runs(const SampleRuns& runs) { return sum_of(numbers_of(runs, &SampleRun::bytes)); }

/// The offsets that most visits of a file read.
class FixedOffsets {
 public:
  explicit FixedOffsets(const Visits& visits) {
    for (const Visit* visit : visits) {
      ++visits_[visit->file];
      std::set<uint64_t> offsets;
      for (const Read& read : head_of(*visit)) offsets.insert(read.offset);
      for (const uint64_t offset : offsets) readers_.emplace_back(visit->file, offset);
    }
    std::ranges::sort(readers_);
  }

  /// The reads among which a visit's headers are looked for.
  static std::span<const Read> head_of(const Visit& visit) {
    constexpr size_t kMostHeaderReads = 96;
    return std::span(visit.reads).first(std::min(visit.reads.size(), kMostHeaderReads));
  }

  [[nodiscard]] bool has(const Visit& visit, const Read& read) const {
    const auto readers =
        static_cast<double>(std::ranges::equal_range(readers_, std::pair(visit.file, read.offset)).size());
    return readers >= std::max(2.0, 0.75 * visits_.at(visit.file));
  }

 private:
  std::map<uint64_t, double> visits_;  ///< By file.
  std::vector<std::pair<uint64_t, uint64_t>>
      readers_;  ///< A file and an offset, for each visit that has read there.
};

/// A call, and the number of its read in a usual visit.
struct PlacedCall {
  double place = 0;
  Call call;
};

/// A job's reads, parted into headers and the runs of samples.
struct PartedReads {
  std::vector<PlacedCall> headers;  ///< Of a usual visit.
  SampleRuns runs;
};

/// For each read of a visit's head, whether it is a header's. In a file that is kept open only the first
/// count, since workers may also come to read the same samples.
std::vector<bool> find_headers(const Visit& visit, const FixedOffsets& fixed, bool keeps_files) {
  std::vector<bool> is_header;
  for (const Read& read : FixedOffsets::head_of(visit)) {
    const bool is_fixed = fixed.has(visit, read);
    if (keeps_files && !is_fixed) break;
    is_header.push_back(is_fixed);
  }
  if (std::ranges::count(is_header, true) == std::ssize(FixedOffsets::head_of(visit))) is_header.clear();
  return is_header;
}

void add_header_calls(const Visit& visit, const std::vector<bool>& is_header, PartedReads& parted) {
  for (size_t at = 0; at < is_header.size(); ++at) {
    const Read& read = visit.reads[at];
    if (!is_header[at]) continue;
    Call call{.kind = Call::Kind::kHeader, .at = anchored(read.offset, visit.size), .bytes = read.bytes};
    if (visit.is_buffered && read.requested == visit.block_size)
      call.sizes = {.requests = {kRestOfRange}, .buffered = true};
    parted.headers.push_back({.place = static_cast<double>(at), .call = call});
  }
}

void add_sample_runs(const Visit& visit, std::span<const Read> reads, bool joins_reads, SampleRuns& runs) {
  if (joins_reads) {
    for (const Run run : runs_in(reads, /*by_batch=*/true)) runs.push_back({.run = run, .visit = &visit});
  } else {
    for (const Read& read : reads) runs.push_back({.run = Run(&read, 1), .visit = &visit});
  }
}

PartedReads part_reads(const Visits& visits, bool keeps_files) {
  const FixedOffsets fixed(visits);
  const auto count_headers = [&](const Visit* visit) {
    return std::ranges::count(find_headers(*visit, fixed, keeps_files), true);
  };
  const double usual_count = mode_of(numbers_of(visits, count_headers)).value;
  // Where nearly every run is one read, two reads that join are two samples that happen to be neighbours.
  const auto count_reads = [](const Visit* visit) { return visit->reads.size(); };
  const auto count_runs = [](const Visit* visit) { return visit->runs().size(); };
  const bool joins_reads =
      sum_of(numbers_of(visits, count_reads)) > 1.1 * sum_of(numbers_of(visits, count_runs));
  PartedReads parted;
  bool has_headers = false;
  for (const Visit* visit : visits) {
    const std::vector<bool> is_header = find_headers(*visit, fixed, keeps_files);
    if (!has_headers && static_cast<double>(std::ranges::count(is_header, true)) == usual_count) {
      add_header_calls(*visit, is_header, parted);
      has_headers = true;
    }
    size_t first = 0;
    for (size_t end = 0; end <= visit->reads.size(); ++end) {
      if (end < visit->reads.size() && (end >= is_header.size() || !is_header[end])) continue;
      add_sample_runs(*visit, std::span(visit->reads).subspan(first, end - first), joins_reads, parted.runs);
      first = end + 1;
    }
  }
  return parted;
}

/// Moves the runs of which `is_taken` holds to the result.
SampleRuns take_runs(SampleRuns& runs, const std::function<bool(const SampleRun&)>& is_taken) {
  const auto taken = std::ranges::stable_partition(runs, std::not_fn(is_taken));
  SampleRuns result(taken.begin(), taken.end());
  runs.erase(taken.begin(), taken.end());
  return result;
}

/// Runs that a sample makes several of lie in as many arrays, each of which gets an equal number of them.
void add_by_array(SampleRuns runs, double samples, std::vector<SampleRuns>& sorts) {
  constexpr double kMostArrays = 8;
  const double times = static_cast<double>(runs.size()) / samples;
  const size_t arrays = times > kMostArrays ? 1 : count_near(times);
  if (arrays > 1) std::ranges::stable_sort(runs, {}, &SampleRun::start);
  for (size_t array = 0; array < arrays && !runs.empty(); ++array) {
    const auto border = [&](size_t number) {
      return runs.begin() + static_cast<std::ptrdiff_t>(number * runs.size() / arrays);
    };
    sorts.emplace_back(border(array), border(array + 1));
  }
}

/// Moves to the result the runs of a narrow region in which a large part of them lie, as those of a column of
/// labels or of an index do.
SampleRuns take_cluster(SampleRuns& runs) {
  constexpr double kWidth = 0.01;
  constexpr double kLeastShare = 0.4;
  Numbers starts = numbers_of(runs, &SampleRun::start);
  std::ranges::sort(starts);
  double best_start = 0;
  std::ptrdiff_t most = 0;
  for (auto first = starts.begin(); first != starts.end(); ++first) {
    const std::ptrdiff_t count = std::upper_bound(first, starts.end(), *first + kWidth) - first;
    if (count <= most) continue;
    most = count;
    best_start = *first;
  }
  if (static_cast<double>(most) < kLeastShare * static_cast<double>(runs.size())) return {};
  const auto is_in_window = [&](const SampleRun& run) {
    return run.start() >= best_start && run.start() <= best_start + kWidth;
  };
  // The samples that happen to lie there are far longer.
  Numbers lengths;
  for (const SampleRun& run : runs) {
    if (is_in_window(run)) lengths.push_back(run.bytes());
  }
  const double longest = 4 * quantile_of(lengths, 0.75);
  return take_runs(runs, [&](const SampleRun& run) { return is_in_window(run) && run.bytes() <= longest; });
}

/// Sorts runs: those of each narrow region, those of each common length, the samples' own of any length, and
/// the small rest.
std::vector<SampleRuns> sort_runs(SampleRuns runs, double samples) {
  constexpr size_t kMostOfEach = 8;
  constexpr double kFewestPerSample = 0.02;
  const double all_bytes = bytes_of_runs(runs);
  const double least_common = 0.4 * std::min(samples, static_cast<double>(runs.size()));
  std::vector<SampleRuns> sorts;
  const auto has_enough_left = [&] { return static_cast<double>(runs.size()) > kFewestPerSample * samples; };
  const auto take_clusters = [&] {
    for (size_t cluster = 0; cluster < kMostOfEach && has_enough_left(); ++cluster) {
      SampleRuns taken = take_cluster(runs);
      if (taken.empty()) return;
      sorts.push_back(std::move(taken));
    }
  };
  take_clusters();
  for (size_t length = 0; length < kMostOfEach && !runs.empty(); ++length) {
    const Mode mode = mode_of(numbers_of(runs, &SampleRun::bytes));
    if (mode.share * static_cast<double>(runs.size()) < least_common) break;
    add_by_array(take_runs(runs, [&](const SampleRun& run) { return run.bytes() == mode.value; }), samples,
                 sorts);
  }
  if (bytes_of_runs(runs) > 0.1 * all_bytes) {
    const Numbers lengths = numbers_of(runs, &SampleRun::bytes);
    const double least_own = std::min(mean_of(lengths) / 32, quantile_of(lengths, 0.9));
    add_by_array(take_runs(runs, [&](const SampleRun& run) { return run.bytes() >= least_own; }), samples,
                 sorts);
  }
  take_clusters();
  if (has_enough_left()) sorts.push_back(std::move(runs));
  return sorts;
}

/// How the files are filled, as the calls need it.
struct FileShape {
  double files = 0;
  double mean_size = 0;
  double samples_per_file = 0;
};

/// The places in a file that these runs share, or 0 if each sample has its own.
uint64_t count_places(const SampleRuns& runs, const FileShape& shape, double passes) {
  std::vector<std::pair<uint64_t, uint64_t>> places;
  for (const SampleRun& run : runs) places.emplace_back(run.visit->file, run.run.front().offset);
  std::ranges::sort(places);
  const auto distinct = static_cast<double>(std::ranges::unique(places).begin() - places.begin());
  const auto draws = static_cast<double>(runs.size());
  const double per_file =
      (draws > 3 * distinct ? distinct : estimate_population(distinct, draws)) / shape.files;
  const bool is_shared =
      per_file > 0 && per_file < 0.75 * shape.samples_per_file && draws > 1.2 * distinct * std::floor(passes);
  return is_shared ? count_near(per_file) : 0;
}

Call call_for_runs(const SampleRuns& runs, double samples, const FileShape& shape, double passes) {
  std::vector<Run> plain;
  for (const SampleRun& run : runs) plain.push_back(run.run);
  const Visit& example = *runs[0].visit;
  const Numbers starts = numbers_of(runs, &SampleRun::start);
  const Numbers lengths = numbers_of(runs, &SampleRun::bytes);
  const double times = static_cast<double>(runs.size()) / samples;
  // A few runs may have been sorted wrongly.
  constexpr double kOutliers = 0.01;
  const double from = quantile_of(starts, kOutliers);
  const double to = quantile_of(numbers_of(runs, &SampleRun::end), 1 - kOutliers);
  Call call{.times = std::abs(times - std::round(times)) < 0.04 * times ? std::round(times) : times,
            .from = std::max(from - (kOutliers * (to - from)), std::ranges::min(starts)),
            .to = std::min(to + (kOutliers * (to - from)), 1.0),
            .places = count_places(runs, shape, passes),
            .sizes = sizes_of_call(plain, example)};
  constexpr double kNearAnEnd = 0.02;
  if (call.from < kNearAnEnd && call.to > 1 - kNearAnEnd) {
    call.from = 0;
    call.to = 1;
  }
  // A buffered run has read on to the end of a block, as the twin's will.
  const double length =
      mean_of(lengths) -
      (call.sizes.buffered ? std::min(static_cast<double>(example.block_size), mean_of(lengths)) / 2 : 0);
  const double parts = call.places > 0 ? static_cast<double>(call.places) * std::ceil(call.times)
                                       : shape.samples_per_file * call.times;
  const double share = ratio(length, (call.to - call.from) * shape.mean_size / std::max(parts, 1.0));
  if (std::abs(share - 1) < 0.03) return call;
  if (spread_of(lengths) > 0.1 && call.times >= 1) {
    call.share = share;
  } else {
    call.bytes = count_near(length, 1e15);
  }
  return call;
}

FileShape shape_of_files(const Evidence& job, double bytes_per_sample, bool keeps_files) {
  FileShape shape{.files = job.seen.files.count(),
                  .mean_size = std::max(mean_of(job.seen.files.sizes()), 1.0)};
  // A short recording of many files has not met them all.
  const double visits = job.survey.dataset[0].visits;
  if (!keeps_files && visits < 3 * shape.files)
    shape.files = std::max(shape.files, estimate_population(shape.files, visits));
  const double samples =
      job.dataset_samples() > 0 ? job.dataset_samples() / shape.files : shape.mean_size / bytes_per_sample;
  shape.samples_per_file = std::clamp(samples, 1.0, shape.mean_size);
  return shape;
}

void set_rooms(const Evidence& job, const FileShape& shape, const SampleRuns& own_runs, const Call& own_call,
               Draft& draft) {
  const double room = shape.mean_size / shape.samples_per_file;
  const bool is_counted = job.dataset_samples() > 0;
  Numbers counts =
      numbers_of(job.seen.files.sizes(), [&](double size) { return std::max(size / room, 1.0); });
  const Numbers lengths = numbers_of(own_runs, &SampleRun::bytes);
  if (spread_of(counts) < 2 * spread_of(lengths) / std::sqrt(shape.samples_per_file))
    counts = {shape.samples_per_file};
  set_samples_per_file(counts,
                       is_counted ? "From the length of the job's dataset."
                                  : "The size of a file over the bytes that a sample reads.",
                       is_counted ? Basis::kMeasured : Basis::kUncertain, draft);
  const bool varies =
      own_call.bytes == 0 && own_call.times == 1 && own_call.places == 0 && shape.samples_per_file < 5e6;
  const double scale = room / mean_of(lengths);
  set_sample_sizes(
      varies ? numbers_of(lengths, [&](double length) { return length * scale; }) : Numbers{room},
      "The room that a sample has in its file.", draft);
}

/// As `PlacedCall::place`.
double usual_place_of(const SampleRuns& runs) {
  return median_of(
      numbers_of(runs, [](const SampleRun& run) { return run.run.data() - run.visit->reads.data(); }));
}

bool goes_back_often(const SampleRuns& runs) {
  double backwards = 0;
  for (size_t at = 1; at < runs.size(); ++at) {
    const SampleRun& before = runs[at - 1];
    const bool is_same_file = runs[at].visit->file == before.visit->file;
    if (!is_same_file || runs[at].start() < before.start()) ++backwards;
  }
  return backwards > 0.3 * static_cast<double>(runs.size());
}

}  // namespace

DataModel fit_ranges(const Evidence& job, Draft& draft) {
  const auto visits = static_cast<double>(job.visits.size());
  constexpr double kMostRunsOfOneSample = 32;
  const double runs_per_visit =
      median_of(numbers_of(job.visits, [](const Visit* visit) { return visit->runs().size(); }));
  const bool keeps_files = job.samples > 0
                               ? job.samples > 1.25 * visits
                               : runs_per_visit > kMostRunsOfOneSample || visits < 2 * job.seen.files.count();
  PartedReads parted = part_reads(job.visits, keeps_files);
  const double run_bytes = bytes_of_runs(parted.runs);

  double samples = keeps_files ? job.samples : visits;
  if (samples == 0) {
    // Each run that is not far smaller than the others is taken for a sample.
    const double least = run_bytes / static_cast<double>(parted.runs.size()) / 8;
    samples = static_cast<double>(
        std::ranges::count_if(parted.runs, [&](const SampleRun& run) { return run.bytes() >= least; }));
  }
  const FileShape shape = shape_of_files(job, run_bytes / samples, keeps_files);
  const std::vector<SampleRuns> sorts = sort_runs(std::move(parted.runs), samples);
  const size_t own = std::ranges::max_element(sorts, {}, bytes_of_runs) - sorts.begin();

  std::vector<PlacedCall> placed = parted.headers;
  for (const SampleRuns& runs : sorts)
    placed.push_back(
        {.place = usual_place_of(runs), .call = call_for_runs(runs, samples, shape, job.passes())});
  const Call own_call = placed[parted.headers.size() + own].call;
  std::ranges::stable_sort(placed, {}, &PlacedCall::place);
  Calls calls;
  for (const PlacedCall& each : placed) calls.push_back(each.call);
  add_stat_call(job, samples, calls);

  draft.set("dataset.format", "pattern", "A reader seeks to each sample, in files of many.");
  set_file_count(job, shape.files, job.dataset_samples() > 0 || job.survey.has_seen_whole_job(), draft);
  set_rooms(job, shape, sorts[own], own_call, draft);
  draft.set("reader.read_type", keeps_files ? "memory" : "on_demand",
            keeps_files ? "A worker keeps its files open." : "Each sample opens its file.");
  set_calls(calls, draft);

  const double all_bytes = sum_of(numbers_of(job.visits, &Visit::bytes));
  DataModel model{.use = FileUse::kRanges,
                  .format = "pattern",
                  .dataset_samples = shape.files * shape.samples_per_file,
                  .bytes_per_sample = all_bytes / samples,
                  .explained = {1 - ((run_bytes - sum_of(numbers_of(sorts, bytes_of_runs))) / all_bytes)},
                  .is_shuffled = goes_back_often(sorts[own])};
  for (const SampleRun& run : sorts[own]) {
    model.sample_times.push_back({.thread = run.visit->thread,
                                  .start = run.run.front().start,
                                  .call_nanoseconds = keeps_files
                                                          ? sum_of(numbers_of(run.run, &Read::nanoseconds))
                                                          : static_cast<double>(run.visit->nanoseconds)});
  }
  return model;
}

}  // namespace feedbench::fit
