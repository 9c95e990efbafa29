// A rank's life: join the others, get the job, run it, and say how it ended.

#include <fmt/core.h>
#include <unistd.h>

#include "base/version.hpp"
#include "cluster/values.hpp"
#include "crash.hpp"
#include "handover.hpp"
#include "job/execute.hpp"
#include "watchdog.hpp"

namespace feedbench {
namespace {

/// Where a rank's events go: to the command that launched it or, under a user's own launcher, to a recorder
/// in rank 0.
class Outlet final : public EventSink {
 public:
  explicit Outlet(bool piped) : piped_(piped) {}

  void start_recording(const Job& job, const RecorderOptions& options) {
    owned_ = std::make_unique<Recorder>(job.settings, job.workload(), options);
    recorder_ = owned_.get();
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
    } else if (Recorder* recorder = recorder_) {
      recorder->post(event);
    } else if (ended != nullptr && ended->error && ended->error->status < kExitSignal) {
      write_all(STDERR_FILENO, render(*ended->error), "to the launcher");
    } else if (ended != nullptr && ended->error) {
      // Rank 0 has had the same signal, and is writing the summary. The first exit would make mpirun kill it.
      sleep(1);
    }
  }

  bool piped_;
  std::unique_ptr<Recorder> owned_;
  std::atomic<Recorder*> recorder_{nullptr};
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
int refuse(const Launched& launched, Outlet& outlet) {
  const Error error = launcher_mismatch(launched);
  if (launched.rank == 0) outlet.post_urgently(Ended{error});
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

int live(Outlet& outlet, const std::function<Job()>& get_job, double start_timeout) {
  const Launched launched = launched_by().value_or(Launched{"the launcher", 0, 1});
  if (!launched.reachable) return refuse(launched, outlet);
  Activities activities;
  Watchdog watchdog(activities, launched.rank, [&](const Event& event) { outlet.post_urgently(event); });
  report_crashes(launched.rank, [&](const Error& error) { return outlet.render(error); });
  Activities::Watch peers(activities, "the other ranks", network_advice(network_links()));
  watchdog.set({start_timeout});
  const auto cluster = peers.during("connecting to", join_mpi);
  if (cluster->size() != launched.size) return refuse(launched, outlet);

  Census census;
  Ended ended;
  try {
    peers.during("connecting to", [&] { check_same_build(*cluster); });
    census = take_census(*cluster);
    const Job job = decided_by_rank_zero(*cluster, get_job);
    watchdog.set({job.stall_timeout, cluster.get(),
                  outlet.piped() && census.placement(cluster->rank()).local_rank == 0});
    execute(job, {*cluster, census, activities, outlet});
  } catch (const AgreedError& error) {
    ended.error = placed(error, census);
  } catch (...) {
    // The other ranks do not know, and are waiting. Leaving without a word to MPI makes the launcher end
    // them.
    Error error = current_error();
    error.rank = cluster->rank();
    error.host = hostname();
    outlet.post_urgently(Ended{error});
    _exit(error.status);
  }
  if (cluster->rank() == 0) outlet.post(ended);
  const int status = std::stoi(cluster->broadcast(
      std::to_string(outlet.exit_status().value_or(ended.error ? ended.error->status : 0))));
  watchdog.set({start_timeout});
  peers.during("parting from", [&] { cluster->finish(); });
  // The command that launched this rank has the verdict, and would only get the launcher's noise on top.
  return outlet.piped() ? 0 : status;
}

}  // namespace

int serve_as_rank() {
  Outlet outlet(true);
  return live(outlet, [] { return receive_job(STDIN_FILENO); }, 0);
}

int run_as_rank(const std::function<std::pair<Job, RecorderOptions>()>& prepare, double start_timeout) {
  Outlet outlet(false);
  const auto get_job = [&] {
    auto [job, recording] = prepare();
    check_job(job, launched_by().value_or(Launched()).size);
    // Under a launcher, output looks like a terminal even when it ends in a log.
    recording.live = false;
    outlet.start_recording(job, recording);
    return job;
  };
  return live(outlet, get_job, start_timeout);
}

}  // namespace feedbench
