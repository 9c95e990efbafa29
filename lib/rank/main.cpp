#include "rank/main.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <ranges>

#include "cluster/values.hpp"
#include "event_sink.hpp"
#include "os/command_watch.hpp"
#include "rank/checked_job.hpp"
#include "rank/crash.hpp"
#include "rank/execute.hpp"
#include "rank/handover.hpp"
#include "rank/orders.hpp"
#include "rank/rank_log.hpp"
#include "rank/signs_of_life.hpp"
#include "watchdog.hpp"

namespace feedbench {
namespace {

/// Gives the job, once the ranks have met. Only rank 0 calls it.
using GetJob = std::function<Job(const Topology&)>;

/// Collective. Throws an AgreedError if any rank has another build than rank 0. The messages are two lines of
/// plain text, the host and its build, since ranks of different versions cannot decode each other's values.
void check_same_build(Cluster& cluster) {
  const std::string identity_line = "\n" + build_identity();
  std::string first_mismatch;
  cluster.gather(hostname() + identity_line, [&](int, const std::string& message) {
    if (first_mismatch.empty() && !message.ends_with(identity_line)) first_mismatch = message;
  });
  first_mismatch = cluster.broadcast(first_mismatch);
  const Strings host_and_identity = split(first_mismatch, "\n");
  if (host_and_identity.size() != 2) return;
  throw AgreedError(build_mismatch(host_and_identity[0], host_and_identity[1], hostname()));
}

/// Ends a process that cannot join the others, and returns its exit status. Only rank 0 reports the error,
/// unless the launcher is so little known that there may be no rank 0.
int refuse_launcher(const Launched& launched, RankEventSink& events) {
  const Error error = launcher_mismatch(launched);
  if (launched.rank == 0 || launched.size == 0) {
    events.post_out_of_band(Ended{.error = error});
  } else {
    give_rank_zero_time_to_report();
  }
  return error.status;
}

/// Throws if the ranks are on fewer hosts than planned, as when two names lead to one machine.
void check_host_count(const Topology& topology, uint64_t planned_hosts) {
  if (topology.hostnames.size() >= planned_hosts) return;
  throw failure(fmt::format("the ranks were planned for {} hosts, but have started on only {}: {}",
                            planned_hosts, topology.hostnames.size(), listed(topology.hostnames, "and")),
                "check with `ssh HOST hostname` that each name is another machine, and that the launcher's "
                "settings do not map ranks to hosts");
}

/// Adds the host of the rank that had the error. A usage error gets none, since it is the same everywhere.
Error with_host_of_rank(Error error, const Topology& topology) {
  const bool is_rank_known = error.rank >= 0 && static_cast<size_t>(error.rank) < topology.host_of.size();
  if (is_rank_known && error.host.empty() && error.status != kExitUsage)
    error.host = topology.hostnames[topology.host_of[error.rank]];
  return error;
}

/// On rank 0: sends the first sign of life for each host, so that the typed command knows from whom to expect
/// more. Rank 0's own comes last, and means that all ranks have met.
void announce_hosts(const Topology& topology, RankEventSink& events) {
  std::vector<bool> has_leader(topology.hostnames.size());
  std::vector<int> leaders;
  for (size_t rank = 0; rank < topology.host_of.size(); ++rank) {
    const uint64_t host = topology.host_of[rank];
    if (!has_leader[host]) leaders.push_back(static_cast<int>(rank));
    has_leader[host] = true;
  }
  for (const int leader : std::views::reverse(leaders)) events.post_out_of_band(Alive{.rank = leader});
}

/// The stages of a rank's life. It must be made on the main thread, before any other thread.
class RankProcess {
 public:
  /// Starts the watchdog and the crash reports. `timeouts` hold until the job brings its own.
  RankProcess(const Registry& registry, RankEventSink& events, const Launched& launched,
              const Timeouts& timeouts)
      : registry_(registry),
        events_(events),
        launched_(launched),
        timeouts_(timeouts),
        watchdog_(activities_, launched.rank, events),
        peer_calls_(activities_, "the other ranks", network_advice(network_links())) {
    report_crashes(launched.rank, [&](const Error& error) { return events.render(error); });
  }

  /// Collective. Goes through all stages, and returns the process's exit status.
  int run(const GetJob& get_job) {
    watch_with_start_timeout();
    cluster_ = peer_calls_.during("connecting to", join_mpi);
    if (!launched_.has_formed(cluster_->size())) return refuse_launcher(launched_, events_);

    Ended ended;
    try {
      meet_other_ranks();
      const Job job = share_job(get_job);
      run_job(job);
    } catch (const AgreedError& error) {
      ended.error = with_host_of_rank(error, topology_);
    } catch (...) {
      exit_alone(current_error());
    }
    const int job_status = report_end(ended);
    watch_with_start_timeout();
    peer_calls_.during("parting from", [&] { cluster_->finish(); });
    // The typed command has the job's outcome from `Ended`. Any status but 0 would only make the launcher
    // print an error of its own.
    return events_.is_under_typed_command() ? 0 : job_status;
  }

 private:
  /// For joining and for leaving MPI, when the ranks cannot watch each other.
  void watch_with_start_timeout() {
    watchdog_.configure({.timeout = timeouts_.start, .timeout_setting = Timeouts::start_setting()});
  }

  void meet_other_ranks() {
    peer_calls_.during("connecting to", [&] {
      check_same_build(*cluster_);
      topology_ = discover_topology(*cluster_);
    });
  }

  /// Gets the job on rank 0, and returns it on every rank.
  Job share_job(const GetJob& get_job) {
    // The other ranks wait for rank 0 with no limit, since rank 0's own calls on files are watched.
    watchdog_.configure({.timeout = timeouts_.stall,
                         .timeout_setting = Timeouts::stall_setting(),
                         .cluster = cluster_.get()});
    return decided_by_rank_zero(*cluster_, [&] { return get_job(topology_); });
  }

  void run_job(const Job& job) {
    const int rank = cluster_->rank();
    const bool is_under_typed_command = events_.is_under_typed_command();
    if (is_under_typed_command && rank == 0) announce_hosts(topology_, events_);
    if (!is_under_typed_command) events_.keep_leftovers(registry_, job);
    watchdog_.configure(
        {.timeout = job.options.timeouts.stall,
         .timeout_setting = Timeouts::stall_setting(),
         .cluster = cluster_.get(),
         .sends_signs_of_life = is_under_typed_command && topology_.placement(rank).is_host_leader(),
         .defers_stop = !job.kind.empty() && registry_.kind(job.kind).stops_in_order});
    events_.set_verbosity(job.options.verbosity);
    const RankLog::Source source{.rank = rank, .ranks = topology_.host_of.size(), .host = hostname()};
    log_.emplace(source, job.options.verbosity, job.redactor(),
                 [this](const LogRecord& record) { return events_.try_post(record); });
    execute(registry_, job,
            {.cluster = *cluster_,
             .topology = topology_,
             .activities = activities_,
             .events = events_,
             .log = log_->logger(),
             .orders = orders()});
  }

  Orders orders() {
    const bool gets_orders = events_.is_under_typed_command() && cluster_->rank() == 0;
    const auto stop_signal = [this, gets_orders] {
      // The typed command knows which signal it has had, and names that one.
      if (gets_orders && order_reader_.is_stop_ordered()) return SIGTERM;
      return watchdog_.stop_signal();
    };
    return {.stop_signal = stop_signal, .await_start = [this] { order_reader_.await_start(); }};
  }

  /// For an error that the other ranks do not know of. They are waiting for this rank, and an exit without
  /// `finish` makes the launcher end them.
  [[noreturn]] void exit_alone(Error error) {
    error.rank = cluster_->rank();
    error.host = hostname();
    events_.report_fatal(error);
    _exit(error.status);
  }

  /// Posts the job's last events, and returns rank 0's exit status on every rank.
  int report_end(const Ended& ended) {
    if (log_) {
      const std::vector<LogRecord> notices = log_->take_drop_notices();
      for (const LogRecord& notice : notices) events_.post_out_of_band(notice);
    }
    if (cluster_->rank() == 0) events_.post(ended);
    // A result writer knows more, such as whether a goal was missed.
    const int status_without_writer = ended.error ? ended.error->status : 0;
    const int own_status = events_.exit_status().value_or(status_without_writer);
    const std::string rank_zero_status = cluster_->broadcast(std::to_string(own_status));
    return std::stoi(rank_zero_status);
  }

  const Registry& registry_;
  RankEventSink& events_;
  Launched launched_;
  Timeouts timeouts_;
  Activities activities_;
  std::unique_ptr<MpiCluster> cluster_;  ///< It stands before the watchdog, which it must outlive.
  Watchdog watchdog_;
  Activities::Watch peer_calls_;  ///< Shows the watchdog the calls in which this rank waits for MPI.
  Topology topology_;
  OrderReader order_reader_{STDIN_FILENO};
  std::optional<RankLog> log_;  ///< Nothing until this rank has the job.
};

int rank_main(const Registry& registry, RankEventSink& events, const GetJob& get_job,
              const Timeouts& timeouts) {
  const Launched launched =
      launched_by().value_or(Launched{.launcher = "the launcher", .rank = 0, .size = 1});
  if (!launched.reachable) return refuse_launcher(launched, events);
  CommandWatch::hand_over();
  RankProcess process(registry, events, launched, timeouts);
  return process.run(get_job);
}

}  // namespace

int serve_as_rank(const Registry& registry) {
  RankEventSink events({.started_by = StartedBy::kTypedCommand});
  const auto get_job = [](const Topology& topology) {
    Handover handover = receive_handover(STDIN_FILENO);
    check_host_count(topology, handover.planned_hosts);
    return std::move(handover.job);
  };
  // Until the job brings its timeouts, the typed command does the watching.
  const Timeouts no_timeouts;
  return rank_main(registry, events, get_job, no_timeouts);
}

int run_as_rank(const Registry& registry, const std::function<Submission(uint64_t ranks)>& submit,
                const Timeouts& timeouts, bool json) {
  const bool is_rank_zero = launched_by().value_or(Launched()).rank == 0;
  RankEventSink events({.started_by = StartedBy::kUser, .json = json && is_rank_zero});
  const auto get_job = [&](const Topology& topology) {
    const Scale scale{.ranks = topology.host_of.size(), .hosts = topology.hostnames.size()};
    auto [request, results] = submit(scale.ranks);
    Job job = make_checked_job(registry, request, scale);
    sign_in(registry, job);
    // Under a launcher, standard output looks like a terminal even when it ends up in a log file.
    results.redraws_progress = false;
    events.write_results_with(std::make_unique<ResultWriter>(registry, job, request.settings, results));
    return job;
  };
  return rank_main(registry, events, get_job, timeouts);
}

}  // namespace feedbench
