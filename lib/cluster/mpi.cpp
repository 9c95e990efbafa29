// The Cluster of a real job, over MPI.
//
// The step barrier has two levels. The ranks of a host use a HostBarrier, whose state lies in
// memory that they share; host_barrier.hpp explains that protocol. The lowest rank of each host is its
// leader. Once all ranks of its host have arrived, the leader joins one MPI_Iallreduce with the other leaders
// (see `combine_hosts`), and then releases its host with the job's result. A job on one host sends no MPI
// message for a barrier.
//
// MPI's blocking calls spin, which takes the CPU from the reader threads. So every message between the start
// and the end of the job is a nonblocking call, which is polled with sleeps in between.

#include "cluster/mpi.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <span>
#include <utility>

#include "host_barrier.hpp"
#include "job_clock.hpp"
#include "os/facts.hpp"
#include "shared_memory.hpp"

namespace feedbench {
namespace {

/// The two messages of `gather`: rank 0's empty request, and the reply that holds a rank's message.
constexpr int kRequestTag = 1;
constexpr int kReplyTag = 2;

/// Calls `is_done` until it returns true. It sleeps between calls, for longer the longer it has waited.
void poll_until(const std::function<bool()>& is_done) {
  // A collective needs a few calls to move on, even when all its messages have arrived.
  constexpr int kPollsPerSleep = 3;
  // A sleep is this fraction of the wait so far, which keeps the added delay in proportion to the wait.
  constexpr int kWaitPerSleep = 8;
  constexpr Duration kShortestSleep = std::chrono::microseconds(30);
  constexpr Duration kLongestSleep = std::chrono::milliseconds(2);

  const Instant began = Clock::now();
  for (int polls = 1; !is_done(); ++polls) {
    if (polls % kPollsPerSleep != 0) continue;
    const Instant now = Clock::now();
    sleep_until(now + std::clamp<Duration>((now - began) / kWaitPerSleep, kShortestSleep, kLongestSleep));
  }
}

/// Has `start` make a nonblocking MPI call, and waits for that call to complete.
void start_and_wait(const std::function<void(MPI_Request*)>& start) {
  MPI_Request request = MPI_REQUEST_NULL;
  start(&request);
  poll_until([&] {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
}

int rank_in(MPI_Comm group) {
  int rank = 0;
  MPI_Comm_rank(group, &rank);
  return rank;
}

int size_of(MPI_Comm group) {
  int size = 0;
  MPI_Comm_size(group, &size);
  return size;
}

/// A message's length as the `int` that MPI takes. Throws for a message that is too long for that.
int byte_count(const std::string& message) {
  if (message.size() > INT_MAX)
    throw failure("one rank's records of an epoch exceed 2 GiB", "limit train.total_training_steps");
  return static_cast<int>(message.size());
}

/// Whether a reply from the rank `sender` is waiting. The call also lets MPI move pending messages along.
bool probe_for_reply(int sender, MPI_Status* status) {
  int found = 0;
  MPI_Iprobe(sender, kReplyTag, MPI_COMM_WORLD, &found, status);
  return found != 0;
}

/// On rank 0: asks `sender` for its message.
void send_request(int sender) {
  start_and_wait([&](MPI_Request* request) {
    MPI_Isend(nullptr, 0, MPI_BYTE, sender, kRequestTag, MPI_COMM_WORLD, request);
  });
}

/// On any other rank: waits until rank 0 asks for the message, and then sends it.
void reply_when_asked(std::string& message) {
  start_and_wait(
      [](MPI_Request* request) { MPI_Irecv(nullptr, 0, MPI_BYTE, 0, kRequestTag, MPI_COMM_WORLD, request); });
  start_and_wait([&](MPI_Request* request) {
    MPI_Isend(message.data(), byte_count(message), MPI_BYTE, 0, kReplyTag, MPI_COMM_WORLD, request);
  });
}

/// On rank 0: waits for the message that `sender` has been asked for.
std::string receive_reply(int sender) {
  MPI_Status status;
  poll_until([&] { return probe_for_reply(sender, &status); });
  int length = 0;
  MPI_Get_count(&status, MPI_BYTE, &length);
  std::string message(length, '\0');
  start_and_wait([&](MPI_Request* request) {
    MPI_Irecv(message.data(), length, MPI_BYTE, sender, kReplyTag, MPI_COMM_WORLD, request);
  });
  return message;
}

/// Tells an MPI that has come with the program where its files are, whatever another has put in the
/// environment.
void direct_mpi_to_own_folder() {
  const std::string folder = mpi_build().own_folder;
  if (folder.empty()) return;
  for (const char* variable : {"OPAL_PREFIX", "PMIX_PREFIX"}) setenv(variable, folder.c_str(), /*replace=*/1);
}

/// One rank's sign of life, in the memory that the ranks of its host share.
struct Heartbeat {
  std::atomic<int> rank;        ///< Its rank in the job.
  std::atomic<uint64_t> count;  ///< How often it has called `pulse`.
};

class Mpi final : public MpiCluster {
 public:
  Mpi() {
    direct_mpi_to_own_folder();
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    rank_ = rank_in(MPI_COMM_WORLD);
    size_ = size_of(MPI_COMM_WORLD);
    share_memory_on_host();
    create_barrier();
    // No rank has work between these rounds, so their messages are fresh and bring the job clocks together.
    constexpr int kClockSyncRounds = 4;
    for (int round = 0; round < kClockSyncRounds; ++round) barrier_->barrier(Clock::now(), false);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  BarrierResult barrier(Instant deadline, bool failed) override {
    return barrier_->barrier(deadline, failed);
  }

  std::string broadcast(std::string message) override {
    uint64_t length = message.size();
    start_and_wait(
        [&](MPI_Request* request) { MPI_Ibcast(&length, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD, request); });
    message.resize(length);
    start_and_wait([&](MPI_Request* request) {
      MPI_Ibcast(message.data(), byte_count(message), MPI_BYTE, 0, MPI_COMM_WORLD, request);
    });
    return message;
  }

  void gather(std::string message, const Receiver& receive) override {
    if (rank_ != 0) {
      reply_when_asked(message);
      return;
    }
    // Ranks send only when asked, a few ahead of their turn, so MPI never buffers all their messages here.
    constexpr int kRanksAskedAhead = 32;
    receive(0, std::move(message));
    int next_to_ask = 1;
    for (int sender = 1; sender < size_; ++sender) {
      const int ask_below = std::min(size_, sender + kRanksAskedAhead);
      for (; next_to_ask < ask_below; ++next_to_ask) send_request(next_to_ask);
      receive(sender, receive_reply(sender));
    }
  }

  std::optional<int> pulse(uint64_t max_silent_calls) override {
    // The ranks of a host form a ring in which each watches the next. So as long as one of them runs, a rank
    // that has stopped is found.
    ++heartbeats_[local_rank_].count;
    const Heartbeat& watched = heartbeats_[(local_rank_ + 1) % heartbeats_.size()];
    const uint64_t count = watched.count;
    silent_calls_ = count == watched_count_ ? silent_calls_ + 1 : 0;
    watched_count_ = count;
    if (silent_calls_ <= max_silent_calls) return std::nullopt;
    return watched.rank.load();
  }

  void finish() override {
    barrier({}, false);
    MPI_Finalize();
  }

 private:
  /// Collective. Finds the ranks of this host, and maps the memory that they share. A rank that is alone on
  /// its host, or cannot map that memory, keeps its private state and counts as a host of its own.
  void share_memory_on_host() {
    const auto host_number = static_cast<int>(std::hash<std::string>()(hostname() + boot_id()) % INT_MAX);
    MPI_Comm neighbours = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, host_number, rank_, &neighbours);
    if (size_of(neighbours) > 1) map_shared_memory(neighbours);
    char* memory = shared_memory_.data();
    MPI_Comm_split(neighbours, memory != nullptr ? 0 : MPI_UNDEFINED, rank_, &host_ranks_);
    if (memory != nullptr) {
      // The memory holds the barrier's state, and then one heartbeat for each rank of the host.
      const size_t members = size_of(host_ranks_);
      barrier_state_ = reinterpret_cast<BarrierState*>(memory);
      heartbeats_ = {reinterpret_cast<Heartbeat*>(memory + sizeof(BarrierState)), members};
    } else {
      host_ranks_ = MPI_COMM_SELF;
    }
    local_rank_ = rank_in(host_ranks_);
    heartbeats_[local_rank_].rank = rank_;
  }

  /// Collective over `neighbours`, the first of which makes the memory.
  void map_shared_memory(MPI_Comm neighbours) {
    const bool is_maker = rank_in(neighbours) == 0;
    SharedMemory::Address address;
    if (is_maker)
      address = shared_memory_.create(sizeof(BarrierState) + (size_of(neighbours) * sizeof(Heartbeat)));
    start_and_wait([&](MPI_Request* request) {
      MPI_Ibcast(&address, sizeof address, MPI_BYTE, 0, neighbours, request);
    });
    if (!is_maker) shared_memory_.attach(address);
  }

  /// Collective. Forms the group of the hosts' leaders, and makes this rank's handle on the barrier.
  void create_barrier() {
    const bool is_leader = rank_in(host_ranks_) == 0;
    MPI_Comm_split(MPI_COMM_WORLD, is_leader ? 0 : MPI_UNDEFINED, rank_, &leaders_);
    const size_t members = heartbeats_.size();
    const bool has_other_hosts = static_cast<int>(members) < size_;
    HostBarrier::Hooks hooks;
    if (has_other_hosts) hooks.combine_hosts = [this](BarrierResult host) { return combine_hosts(host); };
    // A send that has completed may still need MPI calls in this process to push it out.
    hooks.on_long_wait = [] { probe_for_reply(MPI_ANY_SOURCE, MPI_STATUS_IGNORE); };
    barrier_ = std::make_unique<HostBarrier>(*barrier_state_, members, is_leader, std::move(hooks));
  }

  /// Collective over the leaders. Turns this host's result of a round into the job's. One reduction takes the
  /// maximum of three values over all hosts: the latest deadline, the current time, and the failure flag.
  /// Both times travel on the job clock.
  BarrierResult combine_hosts(BarrierResult host) {
    std::array<int64_t, 3> values{};
    auto& [deadline, now, failed] = values;
    deadline = job_clock_.to_job_time(host.latest).count();
    now = job_clock_.to_job_time(Clock::now()).count();
    failed = host.failed ? 1 : 0;
    start_and_wait([&](MPI_Request* request) {
      MPI_Iallreduce(MPI_IN_PLACE, values.data(), values.size(), MPI_INT64_T, MPI_MAX, leaders_, request);
    });
    // The clock is corrected first, so that the deadline is converted with the new origin.
    job_clock_.advance_to(Duration(now));
    return {.latest = job_clock_.to_local(Duration(deadline)), .failed = failed != 0};
  }

  int rank_ = 0;
  int size_ = 0;
  size_t local_rank_ = 0;                ///< This rank's number in `host_ranks_`.
  MPI_Comm host_ranks_ = MPI_COMM_NULL;  ///< The ranks that share memory with this one.
  MPI_Comm leaders_ = MPI_COMM_NULL;     ///< One rank of each host. Null on a rank that is no leader.
  SharedMemory shared_memory_;

  // The two pointers lead into the shared memory, or without any to this rank's private state.
  BarrierState private_barrier_state_{};
  Heartbeat private_heartbeat_{};
  BarrierState* barrier_state_ = &private_barrier_state_;
  std::span<Heartbeat> heartbeats_{&private_heartbeat_, 1};  ///< By local rank.

  std::unique_ptr<HostBarrier> barrier_;
  JobClock job_clock_;  ///< Only a leader uses it.

  // Only the thread that calls `pulse` uses these.
  uint64_t watched_count_ = 0;  ///< The watched rank's count at the previous call.
  uint64_t silent_calls_ = 0;   ///< Calls in a row in which that count has not changed.
};

}  // namespace

std::unique_ptr<MpiCluster> join_mpi() { return std::make_unique<Mpi>(); }

}  // namespace feedbench
