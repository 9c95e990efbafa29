#pragma once

#include "rank/leftovers.hpp"
#include "results/writer.hpp"

namespace feedbench {

/// Who has started the launcher of this rank.
enum class StartedBy : uint8_t {
  kTypedCommand,  ///< feedbench has, and reads the launcher's output.
  kUser,          ///< The user has, and sees the launcher's output.
};

/// Where a rank's events go. Under the typed command they go into the event stream. Under a user's own
/// launcher, rank 0 gives them to its result writer, and a rank that has no writer prints errors and log
/// records on standard error.
class RankEventSink final : public EventSink {
 public:
  struct Options {
    StartedBy started_by = StartedBy::kTypedCommand;
    bool json = false;  ///< An error that comes before there is a writer is also printed as a JSON document.
  };

  explicit RankEventSink(Options options) : options_(options) {}

  // The main thread calls these three at most once, before the job's threads start.

  /// Gives all later events to `writer`. For rank 0 under a user's own launcher.
  void write_results_with(std::unique_ptr<ResultWriter> writer);
  /// Keeps the list of this rank's leftovers here, for `report_fatal`. A rank under a user's own launcher
  /// must call it before it posts a `Leftover`.
  void keep_leftovers(const Registry& registry, const Job& job);
  /// Sets which log records a rank without a writer prints under a user's own launcher.
  void set_verbosity(Verbosity verbosity) { verbosity_ = verbosity; }

  /// For rank 0's main thread, except that any rank and thread may post a `Leftover` or a `LiveSample`.
  /// It blocks while the reader is behind, and throws if the event cannot be written. A sample is dropped
  /// instead.
  void post(const Event& event) override;
  /// For short events from any rank and thread. They go on standard error, and so never into the middle of
  /// one of rank 0's long events. An event that cannot be written is dropped.
  void post_out_of_band(const Event& event);
  /// For any rank and thread. Returns false, having sent nothing, if the reader of standard error has fallen
  /// behind or has gone, or if this rank's result writer is busy.
  bool try_post(const LogRecord& record);
  /// Reports an error that ends this rank while its other threads may still be running, and removes the
  /// leftovers that are kept here. Any thread may call it, and must then call `_exit`.
  void report_fatal(const Error& error);

  [[nodiscard]] bool is_under_typed_command() const {
    return options_.started_by == StartedBy::kTypedCommand;
  }
  /// The bytes that report `error` when they are written to standard error.
  [[nodiscard]] std::string render(const Error& error) const;
  /// The exit status that the result writer has decided on, after `Ended`. Nothing if this rank has none.
  [[nodiscard]] std::optional<int> exit_status() const;

 private:
  /// Sends an event the way of `post_out_of_band`, but throws if it cannot be written.
  void send_out_of_band(const Event& event);
  /// Under a user's own launcher: gives the event to the writer, or else prints it if the user must see it.
  void write_or_print(const Event& event);

  Options options_;
  Verbosity verbosity_ = Verbosity::kNormal;
  // The watchdog's thread is running before these two objects are made, so it finds them through atomics.
  std::unique_ptr<ResultWriter> owned_writer_;
  std::atomic<ResultWriter*> writer_{nullptr};
  std::unique_ptr<Leftovers> owned_leftovers_;
  std::atomic<Leftovers*> leftovers_{nullptr};
};

/// Sleeps for a second. The first rank to exit makes the launcher end all the others, so a rank calls this
/// before it exits while rank 0 is still reporting.
void give_rank_zero_time_to_report();

}  // namespace feedbench
