// Jobs whose readers go through one file of many samples after another.

#include <cmath>
#include <map>

#include "data_model.hpp"
#include "draws.hpp"
#include "read_sizes_fit.hpp"
#include "stream_batches.hpp"

namespace feedbench::fit {
namespace {

/// A TFRecord's length, and two checksums.
constexpr double kTfRecordFraming = 16;
/// What the twin's tar files have for each sample besides its bytes: two headers, a label's block, and on
/// average half a block of padding.
constexpr double kTarFraming = 1792;

/// As `Call::times`: only the first sample of a file makes the call, for all of them.
constexpr double kOnceAFile = 1e-10;

/// Moves to the result the visits that only look at a file, as at its footer, before another reads it.
Visits take_glances(Visits& visits) {
  std::map<uint64_t, double> most_by_file;
  for (const Visit* visit : visits)
    most_by_file[visit->file] = std::max(most_by_file[visit->file], visit->bytes());
  const auto taken = std::ranges::stable_partition(
      visits, [&](const Visit* visit) { return visit->bytes() > 0.1 * most_by_file[visit->file]; });
  Visits glances(taken.begin(), taken.end());
  visits.erase(taken.begin(), taken.end());
  return glances;
}

class StreamFitter {
 public:
  StreamFitter(const Evidence& job, Draft& draft) : job_(job), draft_(draft), visits_(job.whole_visits()) {
    glances_ = take_glances(visits_);
    // A program may check a few files before it begins.
    if (4 * glances_.size() < 3 * visits_.size() || job.seen.batches.empty()) glances_.clear();
    Numbers read_sizes;
    for (const Visit* visit : visits_) {
      bodies_.push_back(std::ranges::max(visit->runs(), {}, bytes_in));
      read_sizes.push_back(quantile_of(numbers_of(visit->reads, &Read::bytes), 0.9));
    }
    read_size_ = median_of(read_sizes);
    share_in_bodies_ = sum_of(numbers_of(bodies_, bytes_in)) / sum_of(numbers_of(visits_, &Visit::bytes));
    // A visit that has not ended would have gone on as it began.
    coverage_ = visits_[0]->is_closed ? coverage_of(visits_) : 1;
    shape_ = shape_of_stream(job.seen.batches, read_size_);
    is_counted_ = shape_.bytes_per_sample > 0 || !record_lengths().empty();
    if (shape_.bytes_per_sample == 0)
      shape_.bytes_per_sample = is_counted_ ? mean_of(record_lengths()) + kTfRecordFraming : read_size_;
    if (record_lengths().empty()) return;
    shape_.spread = spread_of(record_lengths());
    // What looks like a burst is several files that need their next read at once.
    shape_.read_at_once = 0;
  }

  DataModel fit() {
    const double room_per_sample = shape_.bytes_per_sample / coverage_;
    Numbers counts = numbers_of(job_.seen.files.sizes(),
                                [&](double size) { return std::max(size / room_per_sample, 1.0); });
    // Files of equally many samples differ in size by chance.
    if (spread_of(counts) < 2 * shape_.spread / std::sqrt(mean_of(counts))) counts = {mean_of(counts)};

    DataModel model{.use = FileUse::kStreams,
                    .bytes_per_sample = shape_.bytes_per_sample,
                    .explained = {1},
                    .is_shuffled = are_files_shuffled(job_.visits)};
    const bool has_finished_pass = job_.survey.loader && job_.survey.loader->finished_passes > 0;
    const double files = job_.seen.files.count();
    set_file_count(job_, files,
                   has_finished_pass || job_.survey.dataset[0].visits > 1.5 * files ||
                       (!job_.survey.loader && job_.survey.has_seen_whole_job()),
                   draft_);

    const uint64_t group_rows = visits_[0]->ending == "parquet" && glances_.empty()
                                    ? fit_parquet(job_, mean_of(counts), shape_.read_at_once, draft_)
                                    : 0;
    if (group_rows > 0) {
      const auto rows = static_cast<double>(group_rows);
      if (spread_of(counts) < rows / mean_of(counts))
        counts = {std::max(std::round(mean_of(counts) / rows), 1.0) * rows};
    }
    model.format = group_rows > 0 ? "parquet" : known_format();
    draft_.set("dataset.format", model.format,
               "A reader takes one file after another, and goes through its samples.");
    const double per_file =
        is_counted_
            ? set_samples_per_file(counts, "From the bytes that a sample takes.", Basis::kMeasured, draft_)
            : set_samples_per_file(counts,
                                   "The trace does not show where samples end, so each read is taken for "
                                   "one. Keep this times the record length at the size of a file.",
                                   Basis::kToSet, draft_);
    model.dataset_samples = files * per_file;
    if (group_rows == 0) {
      set_record_length(counts.size() == 1 ? per_file : 0, mean_of(job_.seen.files.sizes()) / per_file,
                        model.format);
      if (needs_calls()) set_stream_calls(per_file);
      if (!needs_calls()) set_plain_reads(model.format);
      model.explained = {is_straight() ? share_in_bodies_ : 1};
    }
    set_shuffle_buffer();
    return model;
  }

 private:
  [[nodiscard]] const Numbers& record_lengths() const { return job_.seen.record_lengths; }
  [[nodiscard]] bool is_straight() const { return share_in_bodies_ >= 0.9 && std::abs(coverage_ - 1) < 0.1; }
  /// Whether samples wait for more reads than the one that has their bytes.
  [[nodiscard]] bool reads_in_bursts() const {
    return shape_.read_at_once * shape_.bytes_per_sample > 1.5 * read_size_;
  }

  [[nodiscard]] bool needs_calls() const { return !is_straight() || reads_in_bursts() || !glances_.empty(); }

  [[nodiscard]] std::string known_format() const {
    // Both formats need room for their framing.
    constexpr double kSmallestRecord = 256;
    if (needs_calls() || shape_.bytes_per_sample < kSmallestRecord) return "pattern";
    if (!record_lengths().empty()) return "tfrecord";
    const bool is_tar = has({"tar", "tar.gz", "tgz"}, visits_[0]->ending);
    return is_tar && shape_.bytes_per_sample > 2 * kTarFraming ? "webdataset" : "pattern";
  }

  /// `equal_samples` are those of each file, or 0 where the files differ in that.
  void set_record_length(double equal_samples, double room_per_sample, const std::string& format) {
    constexpr double kLeastSpread = 0.05;
    constexpr double kMostSpread = 3;
    const double framing = format == "pattern" ? 0 : framing_of(format);
    const auto mean = static_cast<double>(count_near(room_per_sample - framing, kLargestSample / 2.0));
    draft_.set("dataset.record_length_bytes", mean, "The mean bytes of a sample.");
    const bool is_too_long_to_draw = mean_of(job_.seen.files.sizes()) / room_per_sample > 5e6;
    if (shape_.spread < kLeastSpread || is_too_long_to_draw) return;
    const auto stdev =
        static_cast<double>(count_near(std::min(shape_.spread, kMostSpread) * mean, kLargestSample));
    draft_.set("dataset.record_length_distribution", "lognormal");
    draft_.set("dataset.record_length_bytes_stdev", stdev,
               record_lengths().empty() ? "From how the bytes of the batches differ."
                                        : "From the first records of each file.");
    if (equal_samples == 0) return;

    const DatasetSpec twin{.kind = {.format = format,
                                    .samples_per_file = count_near(equal_samples),
                                    .record_length = mean,
                                    .sample_sizes = {.mean = mean, .stdev = stdev}},
                           .files = {count_near(job_.seen.files.count()), 0}};
    const bool is_in_order =
        shape_.shuffle_buffer == 0 && !are_files_shuffled(job_.visits) && format != "pattern";
    const double chosen = choose_draws(twin, framing, is_in_order ? job_.seen.batches : std::vector<Batch>());
    if (chosen != mean) {
      draft_.set("dataset.record_length_bytes", fmt::format("{:.3f}", chosen),
                 "The mean bytes of a sample. The decimals only choose the random sizes: these are the ones "
                 "that load the readers most as the job's did.");
    }
  }

  static double framing_of(const std::string& format) {
    return format == "tfrecord" ? kTfRecordFraming : kTarFraming;
  }

  void set_plain_reads(const std::string& format) {
    const ReadSizes sizes = fit_read_sizes(bodies_, *visits_[0]);
    const bool has_one_size = sizes.requests.size() == 1 && !sizes.buffered;
    if (format != "pattern" && has_one_size) {
      draft_.set("reader.transfer_size", sizes.requests[0], "The bytes of each read.");
    } else {
      set_read_sizes(sizes, draft_);
    }
  }

  /// The reads of a file's samples: one range for each burst, or else for each run or read.
  [[nodiscard]] Calls range_calls(double samples_per_file) const {
    std::vector<Run> runs;
    for (const Visit* visit : visits_) std::ranges::copy(visit->runs(), std::back_inserter(runs));
    const double least_run = 0.1 * quantile_of(numbers_of(runs, bytes_in), 0.9);
    std::erase_if(runs, [&](Run run) { return static_cast<double>(bytes_in(run)) < least_run; });
    const double runs_per_file = static_cast<double>(runs.size()) / static_cast<double>(visits_.size());
    const double plain_ranges =
        is_straight() ? std::min(mean_of(numbers_of(runs, bytes_in)) / read_size_, samples_per_file)
                      : runs_per_file;
    const auto ranges = static_cast<double>(
        count_near(shape_.read_at_once > 0 ? samples_per_file / shape_.read_at_once : plain_ranges));
    Call call{.share = is_straight() ? 1 : coverage_, .sizes = sizes_of_call(runs, *visits_[0])};
    if (ranges > 1) {
      // Were it rounded up, the last sample of a file would make one more call.
      call.times = 0.9995 * ranges / samples_per_file;
      if (!call.sizes.is_set() && runs_per_file > 1.5 * ranges)
        call.sizes.requests = {count_near(mean_of(numbers_of(runs, bytes_in)), kRestOfRange)};
      return {call};
    }
    constexpr double kMostParts = 32;
    const uint64_t parts = count_near(runs_per_file, kMostParts);
    call.times = kOnceAFile;
    Calls calls;
    for (uint64_t part = 1; part <= parts; ++part) {
      call.to = static_cast<double>(part) / static_cast<double>(parts);
      calls.push_back(call);
      call.from = call.to;
    }
    return calls;
  }

  void set_stream_calls(double samples_per_file) {
    Calls calls = range_calls(samples_per_file);
    if (!glances_.empty()) {
      const Visit& glance = *glances_[0];
      calls.insert(calls.begin(), {.kind = Call::Kind::kReopen,
                                   .times = kOnceAFile,
                                   .at = anchored(glance.reads[0].offset, glance.size),
                                   .bytes = count_near(glance.bytes(), 1e15)});
    }
    set_calls(calls, draft_);
  }

  void set_shuffle_buffer() {
    const std::optional<LoaderFacts>& loader = job_.survey.loader;
    const bool is_stated = loader && loader->framework == Framework::kTensorflow;
    const double buffer = is_stated ? static_cast<double>(loader->shuffle_buffer) : shape_.shuffle_buffer;
    if (buffer < 2) return;
    draft_.set("reader.sample_shuffle", "seed");
    draft_.set("reader.shuffle_size", count_near(buffer, 1e9),
               is_stated ? "" : "The samples by which a worker's reads run ahead of its batches.");
    if (!is_stated && shape_.shuffle_initial < 0.7 * buffer)
      draft_.set("reader.shuffle_initial", count_near(shape_.shuffle_initial, 1e9));
  }

  const Evidence& job_;
  Draft& draft_;
  Visits visits_;
  Visits glances_;           ///< Empty unless nearly every file gets one.
  std::vector<Run> bodies_;  ///< The longest run of each visit.
  double read_size_ = 0;
  double share_in_bodies_ = 0;
  double coverage_ = 1;
  StreamShape shape_;
  bool is_counted_ = false;  ///< Whether the trace tells how many samples a file has.
};

}  // namespace

DataModel fit_streams(const Evidence& job, Draft& draft) { return StreamFitter(job, draft).fit(); }

}  // namespace feedbench::fit
