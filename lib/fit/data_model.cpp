#include "data_model.hpp"

#include <cmath>

#include "formats/format.hpp"

namespace feedbench::fit {
namespace {

/// Values that differ by less than this share of their mean are taken for equal.
constexpr double kLeastSpreadOfSizes = 0.01;

/// The share of the bytes that lie in each visit's longest run.
double share_in_one_run(const Visits& visits) {
  const auto longest = [](const Visit* visit) { return quantile_of(numbers_of(visit->runs(), bytes_in), 1); };
  return ratio(sum_of(numbers_of(visits, longest)), sum_of(numbers_of(visits, &Visit::bytes)));
}

/// Whether a reader stops in the middle of most files, as it does when it has read far enough ahead.
bool pauses_within_files(const Visits& visits) {
  constexpr double kPause = 5e6;
  const auto pauses = [](const Visit* visit) {
    double paused = 0;
    for (size_t read = 1; read < visit->reads.size(); ++read) {
      const Read& before = visit->reads[read - 1];
      const double gap = static_cast<double>(visit->reads[read].start) - static_cast<double>(before.start) -
                         before.nanoseconds;
      if (gap > kPause) paused += gap;
    }
    return paused > 2 * static_cast<double>(visit->nanoseconds);
  };
  return mean_of(numbers_of(visits, pauses)) > 0.5;
}

/// Whether a visit serves more than one sample.
bool keeps_files_open(const Evidence& job) {
  constexpr double kMostSamplesOfOne = 1.25;
  if (job.samples > 0) return job.samples > kMostSamplesOfOne * static_cast<double>(job.visits.size());
  constexpr double kMostRunsOfOne = 32;
  const Visits visits = job.whole_visits();
  const bool has_records = job.seen.record_lengths.size() > job.visits.size() ||
                           median_of(job.seen.record_lengths) * 2 < median_of(job.seen.files.sizes());
  return (!job.seen.record_lengths.empty() && has_records) ||
         has({"tar", "tar.gz", "tgz", "parquet"}, visits[0]->ending) ||
         median_of(numbers_of(visits, [](const Visit* visit) { return visit->runs().size(); })) >
             kMostRunsOfOne ||
         pauses_within_files(visits);
}

FileUse use_of_files(const Evidence& job) {
  const FileGroup& group = job.survey.dataset[0];
  if (group.is_mapped()) return FileUse::kMappings;
  const double visits_per_file = group.visits / job.seen.files.count();
  const bool reads_most = coverage_of(job.whole_visits()) >= 0.5;
  if (!keeps_files_open(job)) {
    const bool shares_files =
        visits_per_file > 1.05 * job.passes() && job.dataset_samples() != job.seen.files.count();
    return shares_files && !reads_most ? FileUse::kRanges : FileUse::kWholeFiles;
  }
  const Visits visits = job.whole_visits();
  const bool goes_through = reads_most && share_in_one_run(visits) >= 0.9;
  const bool has_own_files = visits_per_file < 1.5 * job.passes() && job.dataset_samples() == 0;
  const bool is_streamed_format = visits[0]->ending == "parquet" || !job.seen.record_lengths.empty();
  const bool is_begun = share_in_one_run(visits) >= 0.9 && visits[0]->reads[0].offset == 0;
  const bool is_iterated = job.survey.loader && job.survey.loader->is_iterable;
  const bool streams = goes_through || (has_own_files && (is_iterated || is_begun)) ||
                       (is_streamed_format && job.dataset_samples() == 0);
  return streams ? FileUse::kStreams : FileUse::kRanges;
}

}  // namespace

double Evidence::passes() const {
  if (!survey.loader) return 1;
  const LoaderFacts& loader = *survey.loader;
  // A look at the first batch is no pass.
  const double passes = loader.steps > 0 ? loader.steps / loader.longest_pass : loader.passes;
  return std::max(passes / static_cast<double>(loader.trainers.size()), 1.0);
}

double Evidence::dataset_samples() const {
  return survey.loader ? static_cast<double>(std::max<int64_t>(survey.loader->dataset_samples, 0)) : 0;
}

Visits Evidence::whole_visits() const {
  Visits whole;
  std::ranges::copy_if(visits, std::back_inserter(whole), &Visit::is_closed);
  return whole.empty() ? visits : whole;
}

double coverage_of(const Visits& visits) {
  return median_of(numbers_of(
      visits, [](const Visit* visit) { return visit->bytes() / static_cast<double>(visit->size); }));
}

DataModel fit_data(const Evidence& job, Draft& draft) {
  const FileUse use = use_of_files(job);
  if (use == FileUse::kMappings) return fit_mappings(job, draft);
  if (mean_of(numbers_of(job.visits, &Visit::is_direct)) > 0.5) draft.set("reader.odirect", true);
  if (use == FileUse::kWholeFiles) return fit_whole_files(job, draft);
  return use == FileUse::kStreams ? fit_streams(job, draft) : fit_ranges(job, draft);
}

void set_file_count(const Evidence& job, double files, bool is_all, Draft& draft) {
  constexpr double kMostFolders = 1e7;
  const char* const key = "dataset.num_files_train";
  if (is_all) {
    draft.set(key, count_near(files),
              "As many as the job has. Set another number for a twin of another size.");
  } else {
    const uint64_t listed = job.survey.most_listed_entries;
    const std::string hint = static_cast<double>(listed) > 1.5 * files + 2
                                 ? fmt::format(" It has listed a folder of {} entries.", listed)
                                 : "";
    draft.set(key, count_near(files),
              "The files that the job read while it was recorded. It may have more." + hint,
              Basis::kUncertain);
  }
  const uint64_t folders = count_near(std::min(job.seen.folders.count(), files), kMostFolders);
  if (folders > 1) draft.set("dataset.num_subfolders_train", folders);
}

void set_sample_sizes(const Numbers& sizes, const std::string& comment, Draft& draft) {
  const uint64_t mean = count_near(mean_of(sizes), kLargestSample);
  if (spread_of(sizes) < kLeastSpreadOfSizes) {
    draft.set("dataset.record_length_bytes", mean, comment);
    return;
  }
  draft.set("dataset.record_length_quantiles", text_of_quantiles(table_of(sizes, kLargestSample)),
            fmt::format("{} Each row is PERCENT:BYTES, and the mean is {}.", comment,
                        format_bytes(static_cast<double>(mean))));
}

double set_samples_per_file(const Numbers& counts, const std::string& comment, Basis basis, Draft& draft) {
  // The limits of a table.
  constexpr double kMostDrawn = 1e7;
  constexpr size_t kMostCounts = 60'000;
  constexpr double kLeastSpreadOfCounts = 0.05;
  const double mean = mean_of(counts);
  if (spread_of(counts) < kLeastSpreadOfCounts || std::ranges::max(counts) > kMostDrawn / 2 ||
      counts.size() > kMostCounts) {
    // Rounding down could cost an epoch its last step.
    const uint64_t samples = count_near(mean + 0.4);
    draft.set("dataset.num_samples_per_file", samples, comment, basis);
    return static_cast<double>(samples);
  }
  draft.set("dataset.num_samples_per_file_quantiles", text_of_quantiles(table_of(counts, kMostDrawn)),
            fmt::format("{} Each row is PERCENT:SAMPLES, and the mean is {:.0f}.", comment, mean), basis);
  draft.set("dataset.even_quantiles", true);
  return mean;
}

void set_read_sizes(const ReadSizes& sizes, Draft& draft) {
  const Strings words = words_of(sizes);
  const std::string comment = sizes.buffered
                                  ? "What the job asks of each file, through a buffer of one block. So the "
                                    "reads follow the storage's block size."
                                  : "The bytes of each read of a file, in turn. The last size repeats.";
  draft.set("reader.read_sizes", words.size() == 1 ? words[0] : "[" + join(words, ", ") + "]", comment);
}

void set_calls(const Calls& calls, Draft& draft) {
  Records records;
  for (Call call : std::span(calls).first(std::min(calls.size(), kMostCalls))) {
    constexpr int kDigitsOfPlace = 6;
    constexpr double kLeast = 1e-12;
    constexpr double kMost = 1e5;
    call.times = with_digits(std::clamp(call.times, kLeast, kMost), 4);
    call.share = with_digits(std::clamp(call.share, kLeast, kMost), 3);
    call.from = with_digits(std::clamp(call.from, 0.0, 1.0), kDigitsOfPlace);
    call.to = with_digits(std::clamp(call.to, call.from, 1.0), kDigitsOfPlace);
    records.push_back(record_of(call));
  }
  draft.set_records("reader.calls", records,
                    "The calls that a sample makes, in their order. See the manual's patterns.md.");
}

void add_stat_call(const Evidence& job, double samples, Calls& calls) {
  const double times = ratio(job.seen.stats, samples);
  if (times >= 0.5) calls.insert(calls.begin(), {.kind = Call::Kind::kStat, .times = std::round(times)});
}

int64_t anchored(uint64_t offset, uint64_t size) {
  return static_cast<int64_t>(offset) - (offset > size / 2 ? static_cast<int64_t>(size) : 0);
}

bool are_files_shuffled(const Visits& visits) {
  // Numbers without zeros in front break the order of names now and then, and a shuffle half of the time.
  constexpr double kLeastShareInOrder = 0.8;
  return mean_of(numbers_of(visits, &Visit::follows_by_name)) < kLeastShareInOrder;
}

}  // namespace feedbench::fit
