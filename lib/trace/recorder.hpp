#pragma once

#include <map>

#include "trace/ring_reader.hpp"

namespace feedbench::trace {

/// Moves a job's events from its ring to a trace. One thread at a time may use it.
class Recorder {
 public:
  /// `file` is empty, and `path` is its name for messages. Writes the trace's start, and throws if it cannot.
  Recorder(Descriptor file, std::string path, const Recording& recording);

  /// As `RingReader::address`.
  [[nodiscard]] std::string ring_address() const { return reader_.address(); }
  /// Stores what the job has noted. Call it every few milliseconds. After it has thrown the error of a write,
  /// the trace is as long as it will get, and the job notes nothing more.
  void store_events();
  /// Notes the programs that run below `job` without the library. It takes two calls to find one.
  void look_for_unrecorded(pid_t job);
  /// Stops the job's noting, stores the rest and closes the trace. Throws the error of a write.
  void finish(Ending ending);

  /// Whether the trace has taken half of the space that was free. The rest is left to the job.
  [[nodiscard]] bool is_out_of_space() const { return bytes_written_ > most_bytes_; }
  [[nodiscard]] uint64_t bytes_written() const { return bytes_written_; }
  [[nodiscard]] uint64_t events() const { return events_; }
  [[nodiscard]] uint64_t lost_events() const { return lost_events_; }
  /// Whether any process has loaded the library.
  [[nodiscard]] bool has_seen_job() const { return has_seen_job_; }
  /// Since the recording began.
  [[nodiscard]] Duration elapsed() const { return Clock::now() - start_; }

 private:
  void drain(Duration patience);
  void add_from_job(Event event);
  /// Adds an event of the recorder's own, with the present time.
  void add_own(Event event);
  void add(const Event& event);
  void write_block();

  RingReader reader_;
  Descriptor file_;
  std::string path_;
  Instant start_ = Clock::now();
  Instant last_write_ = start_;
  BlockEncoder encoder_;
  uint64_t most_bytes_ = UINT64_MAX;
  uint64_t bytes_written_ = 0;
  uint64_t events_ = 0;
  uint64_t lost_events_ = 0;
  bool has_seen_job_ = false;
  std::map<pid_t, std::string> recorded_programs_;  ///< By process, as the library has named them.
  std::map<pid_t, std::string> suspects_;           ///< Those that ran another program at the last look.
};

}  // namespace feedbench::trace
