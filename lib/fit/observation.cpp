#include "observation.hpp"

#include "batch_observer.hpp"
#include "file_names.hpp"
#include "write_observer.hpp"

namespace feedbench::fit {
namespace {

// With these limits and those of the other observers, all that is kept takes about 150 MiB.
constexpr size_t kMostReads = 1'500'000;
constexpr size_t kMostVisits = 200'000;
constexpr size_t kMostRecordLengths = 65536;
constexpr size_t kMostPartsKept = 8;
constexpr size_t kSlices = 200;

uint32_t within_one_call(uint64_t bytes) { return std::min<uint64_t>(bytes, INT32_MAX); }

class Observer {
 public:
  Observer(const Survey& survey, Observation& seen)
      : survey_(survey), seen_(seen), batches_(survey, seen), writes_(seen) {
    seen_.visits.resize(survey.dataset.size());
    seen_.timeline.resize(kSlices);
  }

  void add_part(size_t part) {
    part_ = part;
    state_ = {};
    latest_paths_.clear();
    dataset_bytes_ = 0;
    batches_.begin_part(part);
    // The first few parts share the limits.
    const size_t sharing = std::min(survey_.parts.size(), kMostPartsKept);
    seen_.is_cut_off = part >= sharing;
    most_visits_ = visits_kept_ + (kMostVisits / sharing);
    most_reads_ = reads_kept_ + (kMostReads / sharing);
    const TracePart& file = survey_.parts[part];
    // A trace that is still being recorded has grown since the survey.
    trace::read_trace(file.path, [this](const Event& event) { add(event); }, file.extent.sound_bytes);
  }

 private:
  Slice& slice_at(uint64_t time) {
    const double share = ratio(static_cast<double>(time), static_cast<double>(survey_.nanoseconds));
    return seen_.timeline[static_cast<size_t>(std::min(share * kSlices, kSlices - 1.0))];
  }

  void add(const Event& event) {
    OpenFile* const file = state_.apply(event);
    if (file != nullptr && !file->is_system) add_on_file(event, *file);
    if (event.kind == EventKind::kStat && !is_system_file(event.text)) add_stat(event);
    if (event.kind == EventKind::kRename || event.kind == EventKind::kRemove)
      writes_.add_by_name(event.kind, event.text);
    if (event.kind >= EventKind::kPass) batches_.add(event, state_.process(event.process).reads_for);
  }

  /// The place in `Survey::dataset` of a file that this process reads, or SIZE_MAX.
  size_t group_of(uint32_t process, std::string_view path) {
    if (state_.process(process).reads_for != survey_.dataset[0].loader) return SIZE_MAX;
    const std::string family = family_of(ending_of(path));
    const auto found = std::ranges::find_if(
        survey_.dataset, [&](const FileGroup& group) { return has(group.families, family); });
    return found == survey_.dataset.end() ? SIZE_MAX : found - survey_.dataset.begin();
  }

  void add_stat(const Event& event) {
    ++slice_at(event.start).stats;
    batches_.batch_of(event.process).call_nanoseconds += static_cast<double>(event.duration);
    const bool is_by_reader = latest_paths_.contains(event.thread);
    if (is_by_reader && !seen_.is_cut_off && group_of(event.process, event.text) != SIZE_MAX) ++seen_.stats;
  }

  void add_on_file(const Event& event, OpenFile& file) {
    batches_.batch_of(event.process).call_nanoseconds += static_cast<double>(event.duration);
    const auto bytes = static_cast<double>(event.as<trace::Transfer>().bytes);
    if (event.kind == EventKind::kOpen) ++slice_at(event.start).opens;
    if (event.kind == EventKind::kWrite) slice_at(event.start).written_bytes += bytes;
    if (event.kind == EventKind::kSync) writes_.add_by_name(event.kind, file.path);
    const bool is_use = (event.kind == EventKind::kRead || event.kind == EventKind::kMap) && bytes > 0;
    if (is_use && !file.is_placed) place(event, file);

    if (file.group != SIZE_MAX) {
      add_on_dataset(event, file);
    } else if (event.kind == EventKind::kRead) {
      slice_at(event.start).other_bytes += bytes;
    } else if (file.bytes_written > 0) {
      writes_.add(event, file,
                  {.part = part_,
                   .writer = id_in_job(part_, event.process),
                   .steps_before = batches_.steps_of(event.process),
                   .dataset_bytes_before = dataset_bytes_});
    }
  }

  void place(const Event& event, OpenFile& file) {
    const size_t group = is_shared_memory(file) ? SIZE_MAX : group_of(event.process, file.path);
    // A file that is read and written may still be a checkpoint.
    file.is_placed = group != SIZE_MAX || !file.has(trace::kOpenWrites);
    if (group == SIZE_MAX) return;
    file.group = group;
    const uint64_t name = hash_of(file.path);
    if (group == 0) {
      seen_.files.add(name, file.opening.size);
      seen_.folders.add(hash_of(std::string_view(file.path).substr(0, file.path.rfind('/'))), 0);
    }
    if (visits_kept_ == most_visits_) seen_.is_cut_off = true;
    if (seen_.is_cut_off) return;

    ++visits_kept_;
    std::string& previous = bounded_entry(latest_paths_, event.thread, kMostProcesses)[group == 0 ? 0 : 1];
    file.visit = seen_.visits[group].size();
    constexpr uint64_t kLargestFile = uint64_t{1} << 50U;
    seen_.visits[group].push_back({.file = name,
                                   .ending = ending_of(file.path),
                                   .size = std::clamp<uint64_t>(file.opening.size, 1, kLargestFile),
                                   .block_size = std::clamp<uint64_t>(file.opening.block_size, 1, kGiB),
                                   .rank = id_in_job(part_, state_.process(event.process).rank),
                                   .thread = id_in_job(part_, event.thread),
                                   .is_main_thread = event.thread == event.process,
                                   .opened = file.opened_at,
                                   .nanoseconds = file.open_nanoseconds,
                                   .batch = batches_.number_of_batch(event.process),
                                   .is_direct = file.has(trace::kOpenDirect),
                                   .is_reopen = previous == file.path,
                                   .follows_by_name = previous < file.path});
    previous = file.path;
  }

  void add_on_dataset(const Event& event, const OpenFile& file) {
    const auto transfer = event.as<trace::Transfer>();
    if (event.kind == EventKind::kRead) {
      const auto bytes = static_cast<double>(transfer.bytes);
      slice_at(event.start).dataset_bytes += bytes;
      if (file.group == 0) dataset_bytes_ += bytes;
      if (file.group == 0) batches_.batch_of(event.process).bytes += bytes;
    }
    if (reads_kept_ == most_reads_) seen_.is_cut_off = true;
    if (seen_.is_cut_off || file.visit == SIZE_MAX) return;

    Visit& visit = seen_.visits[file.group][file.visit];
    visit.last_use = event.end();
    visit.nanoseconds += event.duration;
    visit.is_buffered = file.is_buffered;
    if (event.kind == EventKind::kClose) visit.is_closed = true;
    if (event.kind == EventKind::kMap) visit.is_mapped = true;
    if (event.kind == EventKind::kAdvice) ++seen_.advice_calls;
    if (event.kind == EventKind::kTfRecord && file.group == 0 &&
        seen_.record_lengths.size() < kMostRecordLengths)
      seen_.record_lengths.push_back(static_cast<double>(event.as<trace::OnFile>().detail));
    if (event.kind == EventKind::kRead && transfer.bytes > 0) add_read(event, visit);
    if (file.group == 0 && visit.size > file.opening.size) seen_.files.add(visit.file, visit.size);
  }

  void add_read(const Event& event, Visit& visit) {
    constexpr uint64_t kLargestOffset = uint64_t{1} << 49U;
    const auto transfer = event.as<trace::Transfer>();
    ++reads_kept_;
    visit.reads.push_back({.offset = std::min(transfer.offset, kLargestOffset),
                           .start = event.start,
                           .bytes = within_one_call(transfer.bytes),
                           .requested = within_one_call(std::max(transfer.requested, transfer.bytes)),
                           .nanoseconds = static_cast<float>(event.duration),
                           .batch = batches_.number_of_batch(event.process)});
    // A network file system may have had an old size at hand.
    visit.size = std::max(visit.size, visit.reads.back().end_offset());
  }

  const Survey& survey_;
  Observation& seen_;
  BatchObserver batches_;
  WriteObserver writes_;
  size_t part_ = 0;
  JobState state_;
  /// By thread: the paths of its latest visits to the main group, and to any other.
  std::map<uint32_t, std::array<std::string, 2>> latest_paths_;
  double dataset_bytes_ = 0;  ///< Of the main group, in this part so far.
  size_t visits_kept_ = 0;
  size_t reads_kept_ = 0;
  size_t most_visits_ = 0;  ///< By the end of this part.
  size_t most_reads_ = 0;
};

}  // namespace

std::vector<Run> runs_in(std::span<const Read> reads, bool by_batch) {
  std::vector<Run> runs;
  size_t first = 0;
  for (size_t next = 1; next <= reads.size(); ++next) {
    const Read& last = reads[next - 1];
    const bool goes_on = next < reads.size() && reads[next].offset == last.end_offset() &&
                         (!by_batch || reads[next].batch == last.batch);
    if (goes_on) continue;
    runs.push_back(reads.subspan(first, next - first));
    first = next;
  }
  return runs;
}

std::vector<Run> Visit::runs() const { return runs_in(reads, /*by_batch=*/false); }

void Observation::drop_cached_batches() {
  constexpr double kMostShareReading = 0.7;
  const auto last_reading = std::ranges::find_if(batches.rbegin(), batches.rend(),
                                                 [](const Batch& batch) { return batch.bytes > 0; });
  const double share =
      ratio(static_cast<double>(batches.rend() - last_reading), static_cast<double>(batches.size()));
  if (share == 0 || share > kMostShareReading) return;
  batches.erase(last_reading.base(), batches.end());
  share_of_batches_reading = share;
}

Observation observe_traces(const Survey& survey) {
  Observation seen;
  Observer observer(survey, seen);
  for (size_t part = 0; part < survey.parts.size(); ++part) observer.add_part(part);
  // A stream's last batches come from what it has read ahead.
  const bool may_cache =
      survey.loader && (!survey.loader->is_iterable ||
                        survey.loader->steps > 1.5 * survey.loader->longest_pass *
                                                   static_cast<double>(survey.loader->trainers.size()));
  if (may_cache && !survey.dataset[0].is_mapped()) seen.drop_cached_batches();
  return seen;
}

}  // namespace feedbench::fit
