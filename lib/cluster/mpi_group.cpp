#include "mpi_group.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <climits>
#include <mutex>

namespace feedbench {
namespace {

/// The two messages of `gather`: rank 0's empty request, and the reply that holds a rank's message.
constexpr int kRequestTag = 1;
constexpr int kReplyTag = 2;

/// Runs `call`, which must not wait, while no other thread is inside MPI.
void in_turn(const std::function<void()>& call) {
  static std::mutex inside_mpi;
  const std::lock_guard lock(inside_mpi);
  call();
}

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

/// A message's length as the `int` that MPI takes. Throws for a message that is too long for that.
int byte_count(const std::string& message) {
  if (message.size() > INT_MAX)
    throw failure("one rank's records of an epoch exceed 2 GiB", "limit train.total_training_steps");
  return static_cast<int>(message.size());
}

/// Collective over `original`, which may be null.
MPI_Comm duplicate_of(MPI_Comm original) {
  MPI_Comm copy = MPI_COMM_NULL;
  if (original != MPI_COMM_NULL)
    start_and_wait([&](MPI_Request* request) { MPI_Comm_idup(original, &copy, request); });
  return copy;
}

}  // namespace

void start_and_wait(const std::function<void(MPI_Request*)>& start) {
  MPI_Request request = MPI_REQUEST_NULL;
  in_turn([&] { start(&request); });
  poll_until([&] {
    int done = 0;
    in_turn([&] { MPI_Test(&request, &done, MPI_STATUS_IGNORE); });
    return done != 0;
  });
}

MpiGroup::MpiGroup(const Links& links)
    : links_(links),
      barrier_(*links.state, links.host_members, links.leaders != MPI_COMM_NULL, barrier_hooks()) {
  // No rank has work between these rounds, so their messages are fresh and bring the job clocks together.
  constexpr int kClockSyncRounds = 4;
  for (int round = 0; round < kClockSyncRounds; ++round) barrier_.barrier({.latest = Clock::now()});
}

std::string MpiGroup::broadcast(std::string message) {
  uint64_t length = message.size();
  start_and_wait([&](MPI_Request* request) { MPI_Ibcast(&length, 1, MPI_UINT64_T, 0, links_.all, request); });
  message.resize(length);
  start_and_wait([&](MPI_Request* request) {
    MPI_Ibcast(message.data(), byte_count(message), MPI_BYTE, 0, links_.all, request);
  });
  return message;
}

void MpiGroup::gather(std::string message, const Receiver& receive) {
  if (rank() != 0) {
    reply_when_asked(message);
    return;
  }
  // Ranks send only when asked, a few ahead of their turn, so MPI never buffers all their messages here.
  constexpr int kRanksAskedAhead = 32;
  receive(0, std::move(message));
  int next_to_ask = 1;
  for (int sender = 1; sender < size(); ++sender) {
    const int ask_below = std::min(size(), sender + kRanksAskedAhead);
    for (; next_to_ask < ask_below; ++next_to_ask) send_request(next_to_ask);
    receive(sender, receive_reply(sender));
  }
}

void MpiGroup::send_request(int sender) const {
  start_and_wait([&](MPI_Request* request) {
    MPI_Isend(nullptr, 0, MPI_BYTE, sender, kRequestTag, links_.all, request);
  });
}

void MpiGroup::reply_when_asked(std::string& message) const {
  start_and_wait(
      [&](MPI_Request* request) { MPI_Irecv(nullptr, 0, MPI_BYTE, 0, kRequestTag, links_.all, request); });
  start_and_wait([&](MPI_Request* request) {
    MPI_Isend(message.data(), byte_count(message), MPI_BYTE, 0, kReplyTag, links_.all, request);
  });
}

std::string MpiGroup::receive_reply(int sender) const {
  MPI_Status status;
  poll_until([&] { return probe_for_reply(sender, &status); });
  int length = 0;
  in_turn([&] { MPI_Get_count(&status, MPI_BYTE, &length); });
  std::string message(length, '\0');
  start_and_wait([&](MPI_Request* request) {
    MPI_Irecv(message.data(), length, MPI_BYTE, sender, kReplyTag, links_.all, request);
  });
  return message;
}

bool MpiGroup::probe_for_reply(int sender, MPI_Status* status) const {
  int found = 0;
  in_turn([&] { MPI_Iprobe(sender, kReplyTag, links_.all, &found, status); });
  return found != 0;
}

Cluster& MpiGroup::side_cluster() {
  if (side_) return *side_;
  int thread_level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&thread_level);
  if (thread_level < MPI_THREAD_SERIALIZED) {
    throw AgreedError(failure(ErrorCode::kUnsupported, "this MPI lets only one thread call it",
                              "use an MPI that provides MPI_THREAD_SERIALIZED"));
  }
  Links links = links_;
  links.all = duplicate_of(links_.all);
  links.leaders = duplicate_of(links_.leaders);
  links.state = links_.side_state;
  links.side_state = nullptr;
  side_ = std::make_unique<MpiGroup>(links);
  return *side_;
}

HostBarrier::Hooks MpiGroup::barrier_hooks() {
  HostBarrier::Hooks hooks;
  const bool has_other_hosts = static_cast<int>(links_.host_members) < links_.size;
  if (has_other_hosts) hooks.combine_hosts = [this](BarrierResult host) { return combine_hosts(host); };
  // A send that has completed may still need MPI calls in this process to push it out.
  hooks.on_long_wait = [this] { probe_for_reply(MPI_ANY_SOURCE, MPI_STATUS_IGNORE); };
  return hooks;
}

// One reduction takes the maximum over all hosts of the latest deadline, the current time, the failure and
// each flag. Both times travel on the job clock.
BarrierResult MpiGroup::combine_hosts(BarrierResult host) {
  enum Place : uint8_t { kDeadline, kNow, kFailed, kFirstFlag };
  constexpr size_t kFlags = sizeof(BarrierFlags) * CHAR_BIT;
  std::bitset<kFlags> flags(host.flags);
  std::array<int64_t, kFirstFlag + kFlags> values{};
  values[kDeadline] = job_clock_.to_job_time(host.latest).count();
  values[kNow] = job_clock_.to_job_time(Clock::now()).count();
  values[kFailed] = host.failed ? 1 : 0;
  for (size_t bit = 0; bit < kFlags; ++bit) values[kFirstFlag + bit] = flags[bit] ? 1 : 0;

  start_and_wait([&](MPI_Request* request) {
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), values.size(), MPI_INT64_T, MPI_MAX, links_.leaders, request);
  });

  for (size_t bit = 0; bit < kFlags; ++bit) flags[bit] = values[kFirstFlag + bit] != 0;
  // The clock is corrected first, so that the deadline is converted with the new origin.
  job_clock_.advance_to(Duration(values[kNow]));
  return {.latest = job_clock_.to_local(Duration(values[kDeadline])),
          .failed = values[kFailed] != 0,
          .flags = static_cast<BarrierFlags>(flags.to_ulong())};
}

}  // namespace feedbench
