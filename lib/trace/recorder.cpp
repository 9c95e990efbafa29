#include "recorder.hpp"

#include <sys/statvfs.h>

#include "base/error.hpp"
#include "os/descendants.hpp"

namespace feedbench::trace {

Recorder::Recorder(Descriptor file, std::string path, const Recording& recording)
    : file_(std::move(file)), path_(std::move(path)) {
  // Some FUSE mounts report no space at all.
  struct statvfs space{};
  if (fstatvfs(file_.get(), &space) == 0 && space.f_bavail > 0)
    most_bytes_ = space.f_bavail * space.f_frsize / 2 / recording.ranks;
  write_all(file_.get(), trace_header(), path_);
  bytes_written_ = trace_header().size();
  add_own({.kind = EventKind::kRecording, .values = values_of(recording)});
  write_block();
}

void Recorder::write_block() {
  const std::string block = encoder_.take_block();
  try {
    write_all(file_.get(), block, path_);
  } catch (const Error&) {
    reader_.ring().is_closed = true;
    throw;
  }
  bytes_written_ += block.size();
  last_write_ = Clock::now();
}

void Recorder::add(const Event& event) {
  if (encoder_.is_full()) write_block();
  encoder_.add(event);
}

void Recorder::add_own(Event event) {
  event.start = elapsed().count();
  add(event);
}

void Recorder::add_from_job(Event event) {
  if (is_out_of_space()) return;
  // The steady clock is the library's too.
  const uint64_t origin = start_.time_since_epoch().count();
  event.start -= std::min(event.start, origin);
  if (event.kind == EventKind::kProcess) {
    has_seen_job_ = true;
    recorded_programs_[static_cast<pid_t>(event.process)] = event.text;
  }
  add(event);
  ++events_;
}

void Recorder::drain(Duration patience) {
  reader_.drain([this](const Event& event) { add_from_job(event); }, patience);
  const uint64_t lost = reader_.take_lost_events();
  if (lost > 0) add_own({.kind = EventKind::kLost, .values = values_of(Loss{.events = lost})});
  lost_events_ += lost;
}

void Recorder::store_events() {
  // What a recorder that is killed loses at most.
  constexpr std::chrono::milliseconds kLongestUnwritten(100);
  drain(std::chrono::seconds(1));
  if (Clock::now() - last_write_ > kLongestUnwritten) write_block();
}

void Recorder::look_for_unrecorded(pid_t job) {
  std::map<pid_t, std::string> recorded;
  std::map<pid_t, std::string> suspects;
  for (const pid_t process : family_of(job)) {
    const std::string program = program_of(process);
    if (program.empty()) continue;
    if (recorded_programs_[process] == program) {
      recorded[process] = program;
    } else if (suspects_[process] == program) {
      add_own({.kind = EventKind::kUnrecorded, .process = static_cast<uint32_t>(process), .text = program});
      recorded[process] = program;
    } else {
      // It may only just be loading the library.
      suspects[process] = program;
    }
  }
  recorded_programs_ = std::move(recorded);
  suspects_ = std::move(suspects);
}

void Recorder::finish(Ending ending) {
  reader_.ring().is_closed = true;
  // Calls that are under way get a moment to fill their slots.
  sleep_until(Clock::now() + std::chrono::milliseconds(1));
  drain(Duration::zero());
  if (is_out_of_space()) ending = {.reason = static_cast<uint64_t>(EndReason::kNoSpace)};
  add_own({.kind = EventKind::kEnd, .values = values_of(ending)});
  write_block();
  close_file(std::move(file_), path_);
}

}  // namespace feedbench::trace
