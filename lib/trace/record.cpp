#include "trace/record.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <thread>

#include "base/ownership.hpp"
#include "recorder.hpp"

namespace feedbench::trace {
namespace {

constexpr const char* kLibraryName = "libfeedbench-record.so";
constexpr const char* kPythonHookName = "python-hook.zip";

/// The folder that has the library and the Python hook.
class HelperFolder {
 public:
  HelperFolder() : path_(join_path(parent_path(parent_path(own_program())), "lib/feedbench")) {
    for (const char* name : {kLibraryName, kPythonHookName}) {
      if (path_exists(join_path(path_, name))) continue;
      throw failure(ErrorCode::kNotFound, join_path(path_, name) + " is missing",
                    "install all of feedbench: `record` needs the folder lib/feedbench beside bin");
    }
    // LD_PRELOAD and PYTHONPATH have no way to quote their separators.
    if (path_.find_first_of(" :") == std::string::npos) return;
    descriptor_ = open_file(path_, O_PATH);
    path_ = fmt::format("/proc/{}/fd/{}", getpid(), descriptor_.get());
  }

  /// The command, with the variables that make it note its calls in that ring.
  [[nodiscard]] Command recorded(const Strings& words, const std::string& ring_address) const {
    // Ours comes first, and so also sees the calls that the user's own libraries serve.
    Strings libraries = split(environment("LD_PRELOAD"), " :");
    libraries.insert(libraries.begin(), join_path(path_, kLibraryName));
    return {.words = words,
            .variables = {{"LD_PRELOAD", join(libraries, ":")},
                          // A program with AddressSanitizer would refuse to start behind another library.
                          {"ASAN_OPTIONS", "verify_asan_link_order=0:" + environment("ASAN_OPTIONS")},
                          {kRingVariable, ring_address},
                          {kPythonHookVariable, join_path(path_, kPythonHookName)}}};
  }

 private:
  std::string path_;
  Descriptor descriptor_;
};

/// Moves an earlier trace of that name aside, and returns its new name. Refuses any other file.
std::string free_name_for_trace(const std::string& path) {
  if (!name_is_taken(path)) return {};
  const bool is_plain = std::filesystem::is_regular_file(std::filesystem::symlink_status(path));
  // An empty file, as from mktemp, has nothing to lose.
  const bool is_empty = is_plain && std::filesystem::is_empty(path);
  if (!is_empty && !(is_plain && is_trace(path)))
    throw usage_error(path + " exists, and is no trace", "give --output another name");
  const bool is_free = try_lock(open_file(path, O_RDWR));
  if (!is_free) throw usage_error(path + " is being recorded to", "give --output another name");
  return is_empty ? "" : keep_earlier(path);
}

Ending ending_of(EndReason reason, int status = 0) {
  return {.reason = static_cast<uint64_t>(reason), .status = static_cast<uint64_t>(status)};
}

/// Stores events until the job has ended or the recording must.
Ending store_until_end(Recorder& recorder, pid_t job, double seconds, std::future<JobEnd>& job_end) {
  constexpr std::chrono::milliseconds kDrainInterval(10);
  constexpr std::chrono::milliseconds kFirstLook(50);
  constexpr std::chrono::seconds kLongestBetweenLooks(2);
  Duration next_look = kFirstLook;
  while (job_end.wait_for(kDrainInterval) != std::future_status::ready) {
    recorder.store_events();
    const Duration elapsed = recorder.elapsed();
    if (seconds > 0 && to_seconds(elapsed) >= seconds) return ending_of(EndReason::kDuration);
    if (recorder.is_out_of_space()) return ending_of(EndReason::kNoSpace);
    if (elapsed < next_look) continue;
    recorder.look_for_unrecorded(job);
    next_look = elapsed + std::min<Duration>(elapsed / 2, kLongestBetweenLooks);
  }
  const JobEnd end = job_end.get();
  return ending_of(end.by_signal ? EndReason::kSignal : EndReason::kExit, end.number);
}

void tell_outcome(const Recorder& recorder, const std::string& path, const RecordRequest& request) {
  if (recorder.is_out_of_space())
    request.tell(
        "warning: the recording has stopped, since the trace has taken half of the space that was free");
  if (recorder.lost_events() > 0) {
    request.tell(
        fmt::format("warning: the trace lacks {}, which came faster than they could be stored, or "
                    "from a process as it was killed",
                    counted(recorder.lost_events(), "call")));
  }
  if (!recorder.has_seen_job()) {
    request.tell(
        "warning: nothing was recorded, since the program did not load the library; it may be "
        "statically linked, or set-user-ID");
  } else if (request.rank == 0) {
    request.tell(fmt::format("Recorded {} of {} in {} ({}). Next: feedbench fit {} > job.yaml",
                             counted(recorder.events(), "call"),
                             format_duration(to_seconds(recorder.elapsed())), path,
                             format_bytes(static_cast<double>(recorder.bytes_written())), shell_quote(path)));
  }
}

void keep_trace(Recorder& recorder, pid_t job, const RecordRequest& request, std::future<JobEnd> job_end) {
  const std::string path = trace_of_rank(request.path, request.rank);
  try {
    const Ending ending = store_until_end(recorder, job, request.seconds, job_end);
    recorder.finish(ending);
    tell_outcome(recorder, path, request);
  } catch (...) {
    request.tell(
        fmt::format("warning: the recording has stopped, and the job is not affected: {}. `feedbench "
                    "fit` reads what the trace has so far",
                    current_error().cause));
  }
}

}  // namespace

JobEnd record(const RecordRequest& request) {
  const HelperFolder helpers;
  const std::string path = trace_of_rank(request.path, request.rank);
  const std::string earlier = free_name_for_trace(path);
  std::shared_ptr<Recorder> recorder;
  std::optional<WrappedJob> job;
  Descriptor file = create_own_file(path);
  try {
    try_lock(file);
    const Recording recording{
        .unix_seconds = static_cast<uint64_t>(unix_time()), .rank = request.rank, .ranks = request.ranks};
    recorder = std::make_shared<Recorder>(std::move(file), path, recording);
    job.emplace(helpers.recorded(request.command, recorder->ring_address()));
  } catch (...) {
    remove_own_file(path);
    if (!earlier.empty()) move_to_free_name(earlier, path);
    throw;
  }
  if (!earlier.empty()) request.tell(fmt::format("note: the earlier {} is kept as {}", path, earlier));

  // On a thread of its own, storage that stalls cannot keep a signal from the job.
  std::promise<JobEnd> job_end;
  std::packaged_task keeper([recorder, pid = job->pid(), request](std::future<JobEnd> end) {
    keep_trace(*recorder, pid, request, std::move(end));
  });
  const std::future<void> is_kept = keeper.get_future();
  std::thread(std::move(keeper), job_end.get_future()).detach();

  const JobEnd end = job->wait();
  job_end.set_value(end);
  constexpr std::chrono::seconds kLongestWaitForTrace(30);
  if (is_kept.wait_for(kLongestWaitForTrace) != std::future_status::ready)
    request.tell(fmt::format("warning: writing {} has stalled, so the trace lacks its end", path));
  return end;
}

}  // namespace feedbench::trace
