#include "remarks.hpp"

#include <cmath>

namespace feedbench::fit {
namespace {

/// Rounded down, so that 100% is all.
std::string percent_of(double part, double whole) {
  return fmt::format("{:.1f}%", std::floor((1000 * std::min(ratio(part, whole), 1.0)) + 1e-6) / 10);
}

std::optional<std::string> gap_in(const TracePart& part) {
  const trace::TraceExtent& extent = part.extent;
  const std::string share =
      percent_of(static_cast<double>(extent.sound_bytes), static_cast<double>(extent.file_bytes));
  if (extent.is_damaged)
    return fmt::format("the trace is damaged at byte {}, so only the first {} of it was used.",
                       extent.sound_bytes, share);
  if (!part.ending)
    return fmt::format(
        "the trace is cut short at byte {}, as by a full disk, a killed recorder or an unfinished copy.",
        extent.sound_bytes);
  if (part.ending->reason == static_cast<uint64_t>(trace::EndReason::kNoSpace))
    return "the recording stopped early, to leave the job its space.";
  if (part.ending->reason == static_cast<uint64_t>(trace::EndReason::kSignal))
    return fmt::format("the job was ended by signal {}.", part.ending->status);
  if (part.ending->reason == static_cast<uint64_t>(trace::EndReason::kExit) && part.ending->status != 0)
    return fmt::format("the job ended with the exit status {}.", part.ending->status);
  return std::nullopt;
}

}  // namespace

Strings gaps_in_traces(const Survey& survey) {
  Strings gaps;
  for (const TracePart& part : survey.parts) {
    // The ranks of one job tend to end alike.
    if (const auto gap = gap_in(part); gap && gaps.empty()) gaps.push_back(*gap);
  }
  if (survey.missing_parts > 0)
    gaps.push_back(
        fmt::format("the traces of {} of the job's ranks do not lie beside this one.", survey.missing_parts));
  if (survey.lost_events > 0)
    gaps.push_back(fmt::format("the recorder lost {}.", counted(survey.lost_events, "call")));
  for (std::string& gap : gaps) gap.insert(0, "PARTIAL FIT: ");
  return gaps;
}

Strings blind_spots(const Survey& survey) {
  Strings spots;
  const double mapped = sum_of(numbers_of(survey.groups, &FileGroup::bytes_mapped));
  if (mapped > 0.01 * survey.bytes_read())
    spots.push_back(fmt::format("Not seen: page faults. The job mapped {} of files.", format_bytes(mapped)));
  if (survey.unread_opens > 0.1 * sum_of(numbers_of(survey.groups, &FileGroup::visits))) {
    spots.push_back(
        fmt::format("Not seen: io_uring and asynchronous I/O. The job opened {} without a read that shows.",
                    counted(count_near(survey.unread_opens), "file")));
  }
  if (const uint64_t connections = survey.count_of(EventKind::kConnect); connections > 0) {
    spots.push_back(fmt::format(
        "Not seen: S3 and other network clients. The job made {}, perhaps only between its ranks.",
        counted(connections, "connection")));
  }
  if (!survey.unrecorded_programs.empty() ||
      (survey.count_of(EventKind::kProcess) == 0 && survey.parts[0].ending))
    spots.emplace_back(
        "Not seen: static programs. The job ran a program that is statically linked, or was started without "
        "its environment.");
  if (spots.empty())
    spots.emplace_back(
        "A trace cannot see page faults, io_uring, S3 clients or static programs. This job shows no sign of "
        "any.");
  return spots;
}

Strings summary_of(const Evidence& job, const DataModel& data, const Pace& pace, const Saves& saves) {
  const Survey& survey = job.survey;
  std::string recorded =
      fmt::format("Fitted to {} of a real job on {}",
                  format_duration(static_cast<double>(survey.nanoseconds) / kNanosecondsPerSecond),
                  counted(count_near(pace.stepping.ranks), "rank"));
  if (pace.step_time) {
    const bool is_bound = pace.step_time->source == StepTime::Source::kLowerBound;
    recorded += fmt::format(", whose accelerator utilization (AU) was {} {:.1f}%",
                            is_bound ? "at least" : "about", 100 * pace.step_time->utilization);
  }
  Strings lines{recorded + "."};
  double explained = 0;
  for (size_t group = 0; group < data.explained.size(); ++group)
    explained += data.explained[group] * survey.dataset[group].bytes_read;
  if (data.use == FileUse::kMappings) {
    lines.emplace_back(
        "The job reads by page faults, so the trace cannot tell what share of its bytes the workload "
        "explains.");
  } else {
    lines.push_back(fmt::format(
        "The workload explains {} of the {} that the job read, apart from libraries and system files.",
        percent_of(explained, survey.bytes_read()), format_bytes(survey.bytes_read())));
  }
  if (!saves.empty()) {
    const double others = sum_of(numbers_of(
        job.seen.written_files, [](const WrittenFile& file) { return file.part > 0 ? file.bytes : 0; }));
    lines.back() +=
        fmt::format(" Its checkpoints explain {} of the {} written.",
                    percent_of(sum_of(numbers_of(saves, &Save::bytes)) + others, survey.bytes_written),
                    format_bytes(survey.bytes_written));
  }
  return lines;
}

Strings omissions(const Evidence& job, const Pace& pace) {
  const Survey& survey = job.survey;
  Strings lines;
  if (!pace.step_time) {
    lines.emplace_back(
        survey.loader
            ? "The job's steps were not seen: it was too short, or takes its batches inside a tf.function."
            : "No PyTorch DataLoader or tf.data iterator was seen, so the keys of the steps are inferred "
              "from the calls.");
  }
  const uint64_t own_loader = survey.dataset[0].loader;
  const double other_loaders = sum_of(numbers_of(survey.groups, [&](const FileGroup& group) {
    return group.loader != 0 && group.loader != own_loader ? group.bytes_read : 0;
  }));
  if (other_loaders > 0.01 * survey.bytes_read())
    lines.push_back(
        fmt::format("Left out: {} that other loaders read, as for evaluation.", format_bytes(other_loaders)));
  const double other_files =
      survey.bytes_read() - other_loaders - sum_of(numbers_of(survey.dataset, &FileGroup::bytes_read));
  if (other_files > 0.01 * survey.bytes_read()) {
    lines.push_back(
        fmt::format("Left out: {} of other files, such as weights or indexes. What the job reads only as it "
                    "starts does not change its AU.",
                    format_bytes(other_files)));
  }
  if (other_loaders > 0 && survey.loader && survey.loader->framework == Framework::kTensorflow)
    lines.emplace_back(
        "UNCERTAIN: the reads of several tf.data iterators are told apart only by their time.");
  if (job.seen.share_of_batches_reading < 1) {
    lines.push_back(
        fmt::format("Left out: the job read files for only the first {:.0f}% of its batches, and then had "
                    "its data in memory.",
                    100 * job.seen.share_of_batches_reading));
  }
  const double bytes_kept = sum_of(numbers_of(job.visits, &Visit::bytes));
  if (job.seen.is_cut_off && bytes_kept < survey.dataset[0].bytes_read) {
    lines.push_back(fmt::format(
        "The calls of a sample are taken from the first {} of the dataset's reads, and the files from all.",
        percent_of(bytes_kept, survey.dataset[0].bytes_read)));
  }
  if (pace.stepping.steps_per_epoch < 2)
    lines.emplace_back(
        "The twin has too few samples for two steps, which a run needs. Raise dataset.num_files_train.");
  if (pace.reads_side_by_side)
    lines.emplace_back(
        "Left out: the job's workers have several reads under way at once, and the twin's have one, so it "
        "suffers more from latency.");
  if (job.seen.advice_calls > 0.5 * static_cast<double>(job.visits.size()))
    lines.emplace_back("Left out: the job's posix_fadvise calls, which may change the kernel's read-ahead.");
  constexpr uint64_t kLargestSmallBlock = 64 * kKiB;
  const Visit& example = *job.visits[0];
  if (example.is_buffered && example.block_size > kLargestSmallBlock) {
    lines.push_back(
        fmt::format("The job read through buffers of {}, which hide any smaller reads that it would make on "
                    "other storage.",
                    format_bytes(static_cast<double>(example.block_size))));
  }
  return lines;
}

}  // namespace feedbench::fit
