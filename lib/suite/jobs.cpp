#include "jobs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/mounts.hpp"
#include "dataset/dataset.hpp"
#include "kinds/clean.hpp"
#include "kinds/survey.hpp"

namespace feedbench {

SuiteJobs::SuiteJobs(const Registry& registry, const SuiteRequest& request, const Launch& launch,
                     std::string working_folder, JobOutput::Append log)
    : registry_(registry),
      request_(request),
      launch_(launch),
      working_folder_(std::move(working_folder)),
      log_(std::move(log)),
      clients_{.hosts = request.hosts.size()} {}

void SuiteJobs::tell(const std::string& line) const {
  terminal_logger(request_.verbosity).write_verbatim(LogLevel::kInfo, printable(line));
  if (log_) log_(fmt::format("{} {}\n", timestamp(unix_time()), trim(line)));
}

/// Turns every failure into an outcome that the user has been told of.
Outcome SuiteJobs::launch(const JobRequest& request, WriterOptions results) {
  results.progress_prefix = "  ";
  try {
    Outcome outcome = launch_(request, results);
    if (!outcome.error) mounts_.check_and_add(outcome.summary.folders);
    return outcome;
  } catch (const Error& error) {
    terminal_logger(request_.verbosity).write_verbatim(LogLevel::kError, error.text());
    return {.status = error.status, .error = error};
  }
}

FinishedJob SuiteJobs::run(const JobRequest& request, std::optional<Instant> deadline,
                           std::optional<std::string> folder) {
  const Instant start = Clock::now();
  if (deadline && start >= *deadline)
    throw JobEnded{failure(ErrorCode::kOutOfTime, "no time was left for a job")};
  Outcome outcome = launch(
      request, {.folder = std::move(folder), .is_trial = true, .deadline = deadline, .log_copy = log_});
  if (outcome.error) throw JobEnded{*outcome.error};
  return {.summary = std::move(outcome.summary),
          .seconds = outcome.end - outcome.start,
          .wall_seconds = to_seconds(Clock::now() - start)};
}

JobRequest SuiteJobs::housekeeping(const char* kind, uint64_t ranks) const {
  JobRequest request = request_.make_request({}, &registry_.kind(kind), ranks);
  request.options.ranks = ranks;
  request.options.verbosity = request_.verbosity;
  request.settings.set(kDataFolderKey, working_folder_);
  return request;
}

uint64_t SuiteJobs::writing_ranks() const {
  return clients_.hosts * std::clamp<uint64_t>(clients_.cpus, 4, 16);
}

Surveyed SuiteJobs::survey(uint64_t folders_to_remove) {
  JobRequest request = housekeeping(kSurveyKind, clients_.hosts);
  request.settings.set(kSurveyRemovalKey, std::to_string(folders_to_remove));
  const FinishedJob job = run(request, std::nullopt);
  const Summary& summary = job.summary;
  launch_seconds_ = std::max(job.wall_seconds - job.seconds, 0.0);
  clients_.cpus = std::ranges::min(summary.machines.cpus);

  MemoryTotal memory;
  for (const HostSummary& host : summary.hosts) memory.add_host(host.boot_id, host.memory_gib);
  return {
      .clients = clients_,
      .memory_bytes = memory.gib() * kGiB,
      .storage = describe_storage(summary.folders.front().mount),
      .free_bytes = value_of(summary.figures, kFreeBytesFigure),
      .free_files = value_of(summary.figures, kFreeFilesFigure),
      .missing_folders = static_cast<uint64_t>(value_of(summary.figures, kMissingFoldersFigure).value_or(0))};
}

Speeds SuiteJobs::measure_speeds(double seconds, double most_bytes, Instant deadline) {
  constexpr double kFirstBytesOfAHost = 8 * kMiB;
  constexpr double kMostGrowth = 16;
  const Part saves(registry_, request_, {.name = "that measures the speed", .workload = "llama3-8b"},
                   working_folder_, clients_);
  double bytes = std::min(kFirstBytesOfAHost * static_cast<double>(clients_.hosts), most_bytes);
  while (true) {
    const SizedWorkload sized = saves.guide().with_size(bytes);
    const FinishedJob job = run(saves.flat_out(sized, /*seconds=*/0, /*boost=*/1), deadline);
    const std::vector<Rate> rates = saves.guide().throughput(job.summary).rates;
    const Speeds speeds{.write = rates.at(0).mib_per_second * kMiB,
                        .read = rates.at(1).mib_per_second * kMiB,
                        .launch_seconds = launch_seconds_};
    const double next_bytes = std::min({speeds.write * seconds, kMostGrowth * bytes, most_bytes});
    if (next_bytes < 2 * bytes) return speeds;
    bytes = next_bytes;
  }
}

FinishedJob SuiteJobs::clean() {
  JobRequest request = housekeeping(kCleanKind, writing_ranks());
  request.settings.set(kCleanScopeKey, std::to_string(kCleanWholeFolder));
  request.options.replace = true;
  return run(request, std::nullopt);
}

FinishedJob SuiteJobs::generate(const Part& part, const SizedWorkload& sized, Instant deadline) {
  return run(part.generation(sized, writing_ranks()), deadline);
}

Search SuiteJobs::search(const JobRequest& request, SearchOptions options) {
  options.hosts = request_.hosts;
  options.log = log_;
  const Launch checked = [this](const JobRequest& job, const WriterOptions& results) {
    return launch(job, results);
  };
  return find_max(registry_, request, options, checked,
                  [this](const std::string& line) { tell("  " + line); });
}

}  // namespace feedbench
