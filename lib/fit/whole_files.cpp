// Jobs in which a sample is a file, or several.

#include <cmath>
#include <map>
#include <set>

#include "data_model.hpp"
#include "file_names.hpp"
#include "read_sizes_fit.hpp"

namespace feedbench::fit {
namespace {

double size_of(const Visit* visit) { return static_cast<double>(visit->size); }
double bytes_of_all(const Visits& visits) { return sum_of(numbers_of(visits, &Visit::bytes)); }

double visits_per_sample(const Visits& visits, double samples) {
  const auto reopens = static_cast<double>(std::ranges::count_if(visits, &Visit::is_reopen));
  const auto all = static_cast<double>(visits.size());
  return samples > 0 ? all / samples : ratio(all, all - reopens);
}

/// Splits the visits of a group by their turn within a sample, as for a picture and its mask. The part with
/// the most bytes comes first.
std::vector<Visits> split_by_turn(const Visits& visits, uint64_t turns) {
  std::vector<Visits> parts(turns);
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> visits_so_far;  // By thread and batch.
  for (const Visit* visit : visits) {
    uint64_t& so_far = visits_so_far[{visit->thread, visit->batch}];
    parts[so_far % turns].push_back(visit);
    ++so_far;
  }
  std::erase_if(parts, [](const Visits& part) { return part.empty(); });
  std::ranges::stable_sort(parts, std::greater(), bytes_of_all);
  return parts;
}

/// The runs of visits that have equally many, by their turn.
struct RunsByTurn {
  Visits visits;
  std::vector<std::vector<Run>> runs;
};

/// In a small file a few reads cover all, so the larger files show better how a file is read.
RunsByTurn usual_runs(const Visits& visits) {
  constexpr double kMostRuns = 48;
  const double least_size = median_of(numbers_of(visits, size_of));
  Visits larger;
  std::ranges::copy_if(visits, std::back_inserter(larger),
                       [&](const Visit* visit) { return size_of(visit) >= least_size; });
  const double count =
      mode_of(numbers_of(larger, [](const Visit* visit) { return visit->runs().size(); })).value;
  RunsByTurn usual{.runs = std::vector<std::vector<Run>>(static_cast<size_t>(std::min(count, kMostRuns)))};
  for (const Visit* visit : larger) {
    const std::vector<Run> runs = visit->runs();
    if (static_cast<double>(runs.size()) != count) continue;
    usual.visits.push_back(visit);
    for (size_t turn = 0; turn < usual.runs.size(); ++turn) usual.runs[turn].push_back(runs[turn]);
  }
  return usual;
}

/// The call that gives these runs, one of each visit.
Call call_for(const std::vector<Run>& runs, const Visits& visits, bool is_longest) {
  Numbers anchors;
  Numbers starts;
  Numbers ends;
  for (size_t index = 0; index < runs.size(); ++index) {
    const uint64_t offset = runs[index].front().offset;
    anchors.push_back(static_cast<double>(anchored(offset, visits[index]->size)));
    starts.push_back(static_cast<double>(offset) / size_of(visits[index]));
    ends.push_back(static_cast<double>(runs[index].back().end_offset()) / size_of(visits[index]));
  }
  const Mode anchor = mode_of(anchors);
  const Numbers lengths = numbers_of(runs, bytes_in);
  const bool has_one_length = spread_of(lengths) < 0.25 * spread_of(numbers_of(visits, size_of));
  const bool is_small = median_of(lengths) <= 0.1 * size_of(visits[0]);
  Call call{.sizes = sizes_of_call(runs, *visits[0])};
  if (!is_longest && (has_one_length || is_small)) {
    call.kind = Call::Kind::kHeader;
    call.at = static_cast<int64_t>(median_of(anchors));
    call.bytes = count_near(median_of(lengths), 1e15);
    return call;
  }
  if (anchor.share >= 0.5) call.at = static_cast<int64_t>(anchor.value);
  if (anchor.share < 0.5) call.from = median_of(starts);
  if (has_one_length) call.bytes = count_near(median_of(lengths), 1e15);
  if (!has_one_length) call.to = median_of(ends);
  return call;
}

Calls calls_for_file(const Visits& visits) {
  const RunsByTurn usual = usual_runs(visits);
  const Numbers bytes =
      numbers_of(usual.runs, [](const auto& runs) { return sum_of(numbers_of(runs, bytes_in)); });
  const size_t longest = std::ranges::max_element(bytes) - bytes.begin();
  Calls calls;
  for (size_t turn = 0; turn < usual.runs.size(); ++turn)
    calls.push_back(call_for(usual.runs[turn], usual.visits, turn == longest));
  return calls;
}

/// The bytes of the visits that these calls would read of their files too.
double bytes_explained(const Calls& calls, const Visits& visits) {
  const auto explained = [&](const Visit* visit) {
    const auto read_by = [&](const Call& call) {
      const double after_at =
          call.at < 0 ? static_cast<double>(-call.at) : size_of(visit) - static_cast<double>(call.at);
      const double length =
          call.bytes > 0 ? static_cast<double>(call.bytes) : (call.to - call.from) * after_at;
      return std::clamp(length, 0.0, size_of(visit));
    };
    return std::min(visit->bytes(), sum_of(numbers_of(calls, read_by)));
  };
  return sum_of(numbers_of(visits, explained));
}

/// The files that samples read besides their own.
class SideFiles {
 public:
  /// Adds visits that `samples` have made. Each stands in as a file of the bytes that it has read.
  void add(const Visits& visits, double samples, bool is_reopen) {
    if (visits.empty() || records.size() == kMostSideFiles) return;
    std::vector<Run> runs;
    for (const Visit* visit : visits) runs.push_back(std::ranges::max(visit->runs(), {}, bytes_in));
    const Numbers bytes = numbers_of(visits, &Visit::bytes);
    const uint64_t mean = count_near(mean_of(bytes), kGiB);
    const double times = static_cast<double>(visits.size()) / samples;
    Call call{.kind = is_reopen ? Call::Kind::kReopen : Call::Kind::kSideFile,
              .times = std::abs(times - 1) < 0.03 ? 1 : times,
              .sizes = sizes_of_call(runs, *visits[0])};
    if (is_reopen) {
      if (sum_of(bytes) < 0.9 * sum_of(numbers_of(visits, size_of))) call.bytes = mean;
    } else {
      const double stdev = std::round(std::min(spread_of(bytes), 10.0) * static_cast<double>(mean));
      records.push_back({{"bytes", fmt::to_string(mean)}, {"stdev", fmt::to_string(stdev)}});
      call.number = records.size();
    }
    calls.push_back(call);
  }

  Records records;
  Calls calls;
};

bool has_same_files(const Visits& visits, const Visits& others) {
  std::set<uint64_t> files;
  for (const Visit* visit : visits) files.insert(visit->file);
  const auto is_either_reopen =
      mean_of(numbers_of(visits, &Visit::is_reopen)) + mean_of(numbers_of(others, &Visit::is_reopen)) > 0.9;
  return is_either_reopen &&
         mean_of(numbers_of(others, [&](const Visit* visit) { return files.contains(visit->file); })) > 0.9;
}

SideFiles side_files_of(const Evidence& job, const std::vector<Visits>& turns) {
  const auto samples = static_cast<double>(turns[0].size());
  SideFiles sides;
  for (const Visits& visits : std::span(turns).subspan(1))
    sides.add(visits, samples, has_same_files(turns[0], visits));
  for (const std::vector<Visit>& group : std::span(job.seen.visits).subspan(1)) {
    Visits visits;
    for (const Visit& visit : group) {
      if (!visit.reads.empty()) visits.push_back(&visit);
    }
    const uint64_t count =
        count_near(std::ceil(visits_per_sample(visits, samples) - 0.03), kMostSideFiles / 4.0);
    for (const Visits& part : split_by_turn(visits, count)) sides.add(part, samples, /*is_reopen=*/false);
  }
  return sides;
}

bool reads_straight_through(const Calls& calls) {
  const Call& call = calls[0];
  return calls.size() == 1 && call.at == 0 && call.from == 0 && call.bytes == 0 && call.to == 1;
}

/// The format whose own reader makes these calls, if any does.
std::string known_format(const Visits& visits, const Calls& calls) {
  const std::string& ending = visits[visits.size() / 2]->ending;
  if (reads_straight_through(calls)) {
    if (family_of(ending) == kPictures) return ending == "png" ? "png" : "jpeg";
    return ending == "npy" || ending == "npz" ? ending : "";
  }
  // In a large archive, the reads of its directory count for little beside those of NumPy's size.
  constexpr double kNumPyRead = 256 * kKiB;
  const Visit* largest = std::ranges::max(visits, {}, size_of);
  const bool reads_like_numpy =
      std::abs(mode_of(numbers_of(largest->reads, &Read::bytes)).value - kNumPyRead) <= 8 * kKiB;
  return ending == "npz" && reads_like_numpy && largest->bytes() > 0.9 * size_of(largest) ? ending : "";
}

/// The sizes of the distinct files of the samples' main turn.
Numbers sizes_of_files(const Evidence& job, const std::vector<Visits>& turns) {
  if (turns.size() == 1) return job.seen.files.sizes();
  DistinctSample files;
  for (const Visit* visit : turns[0]) files.add(visit->file, visit->size);
  return files.sizes();
}

double count_files(const Evidence& job, const SideFiles& sides, size_t turns, double stated_files,
                   Draft& draft) {
  const auto reopens = std::ranges::count(sides.calls, Call::Kind::kReopen, &Call::kind);
  const double seen = job.seen.files.count() / static_cast<double>(turns - reopens);
  const double samples = job.survey.dataset[0].visits / static_cast<double>(turns);
  // A dataset may give each file several indices, whereas a sampler that draws with replacement misses some
  // files.
  const bool repeats_files =
      samples > 1.2 * seen * job.passes() && estimate_population(seen, samples) < 0.7 * stated_files;
  const double files = stated_files > 0 && !repeats_files ? stated_files : seen;
  set_file_count(job, files, job.dataset_samples() > 0 || repeats_files || job.survey.has_seen_whole_job(),
                 draft);
  return files;
}

}  // namespace

DataModel fit_whole_files(const Evidence& job, Draft& draft) {
  // Where a sample has many files, or no fixed number, each is made a sample of its own.
  constexpr double kMostTurns = 8;
  const double per_sample = visits_per_sample(job.visits, job.samples);
  const uint64_t turn_count = count_near(per_sample);
  // Batches that were begun and not finished have opened files too.
  const bool is_regular =
      per_sample < kMostTurns + 0.5 && std::abs(per_sample / static_cast<double>(turn_count) - 1) < 0.12;
  const double samples_per_sample = is_regular || job.samples == 0 ? 1 : per_sample;
  const std::vector<Visits> turns = split_by_turn(job.visits, is_regular ? turn_count : 1);
  const Visits& visits = turns[0];
  const auto samples = static_cast<double>(visits.size());
  const Calls own_calls = calls_for_file(visits);
  const SideFiles sides = side_files_of(job, turns);
  Calls calls = own_calls;
  calls.insert(calls.end(), sides.calls.begin(), sides.calls.end());
  add_stat_call(job, samples, calls);

  const std::string known = calls.size() == own_calls.size() ? known_format(visits, calls) : "";
  DataModel model{.use = FileUse::kWholeFiles,
                  .format = known.empty() ? "pattern" : known,
                  .samples_per_sample = samples_per_sample,
                  .bytes_per_sample = bytes_of_all(job.visits) / samples,
                  .explained = Numbers(job.seen.visits.size(), 1),
                  .is_shuffled = are_files_shuffled(visits)};
  draft.set("dataset.format", model.format, "Each sample is a file.");
  if (known == "jpeg" || known == "png")
    draft.set("dataset.image_encoding", "raw", "Random bytes, which give each file its exact size.");
  model.dataset_samples =
      count_files(job, sides, turns.size(), job.dataset_samples() * samples_per_sample, draft);
  draft.set("dataset.num_samples_per_file", 1);
  const Numbers sizes = sizes_of_files(job, turns);
  set_sample_sizes(sizes, "The bytes of a file.", draft);
  if (draft.has("dataset.record_length_quantiles")) draft.set("dataset.even_quantiles", true);
  if (!sides.records.empty())
    draft.set_records("dataset.side_files", sides.records, "The other files that a sample reads.");

  if (reads_straight_through(calls)) {
    set_read_sizes(calls[0].sizes.is_set() ? calls[0].sizes : ReadSizes{.requests = {kRestOfRange}}, draft);
  } else if (known.empty()) {
    set_calls(calls, draft);
  }
  const double unexplained = bytes_of_all(visits) - bytes_explained(own_calls, visits);
  model.explained[0] = 1 - (unexplained / bytes_of_all(job.visits));
  for (const Visit* visit : visits)
    model.sample_times.push_back({.thread = visit->thread,
                                  .start = visit->opened,
                                  .call_nanoseconds = static_cast<double>(visit->nanoseconds)});
  return model;
}

}  // namespace feedbench::fit
