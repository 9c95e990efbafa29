// A rank's life: join the others, get the job, run it, and say how it ended.

#include "rank/main.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/files.hpp"
#include "cluster/values.hpp"
#include "rank/crash.hpp"
#include "rank/event_stream.hpp"
#include "rank/execute.hpp"
#include "rank/handover.hpp"
#include "watchdog.hpp"

namespace feedbench {
namespace {

/// Where a rank's events go: to the command that launched it or, under a user's own launcher, to a result
/// writer in rank 0.
class RankEventSink final : public EventSink {
 public:
  /// With `json`, an error that comes before there is a writer is printed as a document too.
  explicit RankEventSink(bool piped, bool json = false) : piped_(piped), json_(json) {}

  void write_results_with(std::unique_ptr<ResultWriter> writer) {
    owned_ = std::move(writer);
    writer_ = owned_.get();
  }

  /// From rank 0's main thread.
  void post(const Event& event) override { send(event, STDOUT_FILENO); }

  /// From any rank and thread. Standard error keeps it out of the middle of one of rank 0's long events.
  void post_urgently(const Event& event) {
    try {
      send(event, STDERR_FILENO);
    } catch (const Error&) {
      return;  // Nobody is listening any more.
    }
  }

  [[nodiscard]] bool piped() const { return piped_; }
  [[nodiscard]] std::string render(const Error& error) const {
    return piped_ ? encode_event(Ended{error}) : error.text() + "\n";
  }
  [[nodiscard]] std::optional<int> exit_status() const {
    return owned_ ? std::optional(owned_->exit_status()) : std::nullopt;
  }

 private:
  void send(const Event& event, int fd) {
    const auto* ended = std::get_if<Ended>(&event);
    if (piped_) {
      write_all(fd, encode_event(event), "to the launcher");
    } else if (ResultWriter* writer = writer_) {
      writer->post(event);
    } else if (ended != nullptr && ended->error && ended->error->status < kExitSignal) {
      write_all(STDERR_FILENO, render(*ended->error), "to the launcher");
      if (json_) write_all(STDOUT_FILENO, error_document(*ended->error), "to the launcher");
    } else if (ended != nullptr && ended->error) {
      // Rank 0 has had the same signal, and is writing the summary. The first exit would make mpirun kill it.
      sleep(1);
    }
  }

  bool piped_;
  bool json_;
  std::unique_ptr<ResultWriter> owned_;
  std::atomic<ResultWriter*> writer_{nullptr};
};

/// Plain text, since ranks of different versions could not decode each other's values.
void check_same_build(Cluster& cluster) {
  const std::string own = build_identity();
  std::string first_other;
  cluster.gather(hostname() + "\n" + own, [&](int, const std::string& theirs) {
    if (first_other.empty() && !theirs.ends_with("\n" + own)) first_other = theirs;
  });
  const Strings other = split(cluster.broadcast(first_other), "\n");
  if (other.size() == 2) throw AgreedError(build_mismatch(other[0], other[1], hostname()));
}

/// One rank prints the error. The others wait for that, since the first exit makes the launcher end them all.
int refuse(const Launched& launched, RankEventSink& events) {
  const Error error = launcher_mismatch(launched);
  if (launched.rank == 0) events.post_urgently(Ended{error});
  if (launched.rank != 0) sleep(1);
  return error.status;
}

/// Ranks are named in failures of the machine or the data. A fault in the command is the same everywhere.
Error placed(Error error, const Census& census) {
  const bool known = error.rank >= 0 && static_cast<size_t>(error.rank) < census.host_of.size();
  if (known && error.host.empty() && error.status != kExitUsage)
    error.host = census.hostnames[census.host_of[error.rank]];
  return error;
}

int rank_main(const Registry& registry, RankEventSink& events,
              const std::function<Job(const Scale&)>& get_job, double start_timeout) {
  const Launched launched = launched_by().value_or(Launched{"the launcher", 0, 1});
  if (!launched.reachable) return refuse(launched, events);
  Activities activities;
  Watchdog watchdog(activities, launched.rank, [&](const Event& event) { events.post_urgently(event); });
  report_crashes(launched.rank, [&](const Error& error) { return events.render(error); });
  Activities::Watch peers(activities, "the other ranks", network_advice(network_links()));
  watchdog.set({start_timeout});
  const auto cluster = peers.during("connecting to", join_mpi);
  if (cluster->size() != launched.size) return refuse(launched, events);

  Census census;
  Ended ended;
  try {
    peers.during("connecting to", [&] { check_same_build(*cluster); });
    census = take_census(*cluster);
    const Scale scale{.ranks = census.host_of.size(), .hosts = census.hostnames.size()};
    const Job job = decided_by_rank_zero(*cluster, [&] { return get_job(scale); });
    watchdog.set({job.options.stall_timeout, cluster.get(),
                  events.piped() && census.placement(cluster->rank()).speaks_for_host()});
    execute(registry, job, {*cluster, census, activities, events});
  } catch (const AgreedError& error) {
    ended.error = placed(error, census);
  } catch (...) {
    // The other ranks do not know, and are waiting. Leaving without a word to MPI makes the launcher end
    // them.
    Error error = current_error();
    error.rank = cluster->rank();
    error.host = hostname();
    events.post_urgently(Ended{error});
    _exit(error.status);
  }
  if (cluster->rank() == 0) events.post(ended);
  const int status = std::stoi(cluster->broadcast(
      std::to_string(events.exit_status().value_or(ended.error ? ended.error->status : 0))));
  watchdog.set({start_timeout});
  peers.during("parting from", [&] { cluster->finish(); });
  // The command that launched this rank has the verdict, and would only get the launcher's noise on top.
  return events.piped() ? 0 : status;
}

}  // namespace

int serve_as_rank(const Registry& registry) {
  RankEventSink events(true);
  return rank_main(registry, events, [](const Scale&) { return receive_job(STDIN_FILENO); }, 0);
}

int run_as_rank(const Registry& registry, const std::function<Submission()>& submit, double start_timeout,
                bool json) {
  RankEventSink events(false, json && launched_by().value_or(Launched()).rank == 0);
  const auto get_job = [&](const Scale& scale) {
    auto [request, results] = submit();
    Job job = prepare_job(registry, request, scale);
    // Under a launcher, output looks like a terminal even when it ends in a log.
    results.live = false;
    events.write_results_with(std::make_unique<ResultWriter>(registry, job, request.settings, results));
    return job;
  };
  return rank_main(registry, events, get_job, start_timeout);
}

}  // namespace feedbench
