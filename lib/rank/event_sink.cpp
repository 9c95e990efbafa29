#include "event_sink.hpp"

#include <poll.h>
#include <unistd.h>

#include "base/files.hpp"
#include "os/streams.hpp"
#include "rank/event_stream.hpp"

namespace feedbench {
namespace {

/// How long a rank that must exit waits for another thread to leave the result writer.
constexpr std::chrono::seconds kBusyWriterWait(3);

void write_to_launcher(int fd, std::string_view bytes) { write_all(fd, bytes, "to the launcher"); }

/// A pipe that is ready has room for one write of PIPE_BUF bytes, which a log record does not exceed.
bool is_standard_error_ready() {
  pollfd stream{.fd = STDERR_FILENO, .events = POLLOUT};
  return poll(&stream, 1, 0) == 1;
}

/// Live samples must not fill the pipe of a launcher that has fallen behind, since the watchdog would then
/// wait to send its sign of life. The next sample makes up for one that is dropped.
bool has_room_for_live_sample() {
  constexpr size_t kMostUnreadBytes = 16 * kKiB;
  return is_standard_error_ready() && unread_bytes(STDERR_FILENO) < kMostUnreadBytes;
}

}  // namespace

void give_rank_zero_time_to_report() { sleep(1); }

void RankEventSink::write_results_with(std::unique_ptr<ResultWriter> writer) {
  owned_writer_ = std::move(writer);
  writer_ = owned_writer_.get();
}

void RankEventSink::keep_leftovers(const Registry& registry, const Job& job) {
  owned_leftovers_ = std::make_unique<Leftovers>(registry, job);
  leftovers_ = owned_leftovers_.get();
}

void RankEventSink::post(const Event& event) {
  if (std::holds_alternative<LiveSample>(event)) {
    if (has_room_for_live_sample()) post_out_of_band(event);
    return;
  }
  const auto* leftover = std::get_if<Leftover>(&event);
  if (is_under_typed_command()) {
    if (leftover != nullptr) {
      post_out_of_band(event);
    } else {
      encode_event(event, [](std::string_view lines) { write_to_launcher(STDOUT_FILENO, lines); });
    }
  } else if (leftover != nullptr) {
    leftovers_.load()->update(*leftover);
  } else {
    write_or_print(event);
  }
}

void RankEventSink::post_out_of_band(const Event& event) {
  try {
    send_out_of_band(event);
  } catch (const Error&) {
    return;  // Nobody is listening any more.
  }
}

bool RankEventSink::try_post(const LogRecord& record) {
  if (!is_standard_error_ready()) return false;
  try {
    ResultWriter* writer = writer_;
    if (writer != nullptr) return writer->try_post(record);
    send_out_of_band(record);
  } catch (const Error&) {
    return false;
  }
  return true;
}

void RankEventSink::report_fatal(const Error& error) {
  ResultWriter* writer = writer_;
  const bool has_writer = writer != nullptr;
  // The main thread may be stuck inside the writer, on the results folder. Then the error is only printed.
  if (has_writer && !writer->is_free_within(kBusyWriterWait)) writer_ = nullptr;
  post_out_of_band(Ended{.error = error});
  if (is_under_typed_command()) return;

  Leftovers* leftovers = leftovers_;
  if (leftovers != nullptr) {
    const std::optional<std::string> warning = leftovers->remove_all();
    if (warning) Console().message("warning: " + *warning + "\n");
  }
  // Rank 0 has had the same signal, and is writing the summary.
  const bool is_stop_signal = error.status >= kExitSignal;
  if (is_stop_signal && !has_writer) give_rank_zero_time_to_report();
}

std::string RankEventSink::render(const Error& error) const {
  if (is_under_typed_command()) return encode_shared_event(Ended{.error = error});
  return error.text() + "\n";
}

std::optional<int> RankEventSink::exit_status() const {
  if (!owned_writer_) return std::nullopt;
  return owned_writer_->exit_status();
}

void RankEventSink::send_out_of_band(const Event& event) {
  if (is_under_typed_command()) {
    write_to_launcher(STDERR_FILENO, encode_shared_event(event));
  } else {
    write_or_print(event);
  }
}

void RankEventSink::write_or_print(const Event& event) {
  ResultWriter* writer = writer_;
  if (writer != nullptr) {
    writer->post(event);
    return;
  }
  const auto* record = std::get_if<LogRecord>(&event);
  if (record != nullptr && record->level >= terminal_level(verbosity_))
    write_to_launcher(STDERR_FILENO, record->line() + "\n");
  // A stop signal reaches all ranks, and only the writer reports it.
  const auto* ended = std::get_if<Ended>(&event);
  if (ended != nullptr && ended->error && ended->error->status < kExitSignal) {
    write_to_launcher(STDERR_FILENO, render(*ended->error));
    if (options_.json) write_to_launcher(STDOUT_FILENO, error_document(*ended->error));
  }
}

}  // namespace feedbench
