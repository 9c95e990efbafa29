// The steps that these comments number are listed in host_barrier.hpp.

#include "host_barrier.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "base/atomic.hpp"

namespace feedbench {
namespace {

/// How long a futex wait lasts before `Hooks::on_long_wait` gets a turn: 100 ms.
constexpr timespec kFutexTimeout{.tv_sec = 0, .tv_nsec = 100'000'000};

/// This is the raw system call because std::atomic's wait and notify do not work between processes.
void futex_wake_all(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX); }

}  // namespace

BarrierResult HostBarrier::barrier(BarrierResult own) {
  // Step 1. The round cannot end before this member has arrived, so this is the round that it takes part in.
  const uint32_t round = state_.round;

  // Step 2.
  const bool is_last = arrive(own);

  // Step 3.
  const bool has_other_hosts = static_cast<bool>(hooks_.combine_hosts);
  if (has_other_hosts && is_leader_) {
    wait_for_all_members();
    conclude_round();
  } else if (has_other_hosts && is_last) {
    futex_wake_all(state_.arrived);
  } else if (is_last) {
    conclude_round();
  }

  // Step 4.
  if (state_.round == round) sleep_until(own.latest);
  wait_for_end_of_round(round);

  // Step 5. The result stays as it is until the next round ends, which needs this member to arrive again.
  const BarrierResult result{.latest = Instant(Duration(state_.result_deadline)),
                             .failed = state_.result_failed,
                             .flags = state_.result_flags};
  if (!result.failed) sleep_until(result.latest);
  return result;
}

bool HostBarrier::arrive(BarrierResult own) {
  raise_to<int64_t>(state_.latest_deadline, own.latest.time_since_epoch().count());
  if (own.failed) state_.any_failed = true;
  if (own.flags != 0) state_.flags |= own.flags;
  // The count comes last, so a member that sees the full count also sees every announcement.
  const uint32_t arrived = ++state_.arrived;
  return arrived == members_;
}

// The leader's wake-up cannot be lost. The last member changes `arrived` and then always wakes the leader. If
// the leader is not asleep by then, the kernel finds that `arrived` has changed, and does not put it to
// sleep.
void HostBarrier::wait_for_all_members() const {
  uint32_t arrived = state_.arrived;
  while (arrived != members_) {
    futex_wait(state_.arrived, arrived);
    arrived = state_.arrived;
  }
}

void HostBarrier::conclude_round() {
  // No member announces anything before the round advances, so the announcements can be reset here.
  const int64_t latest_deadline = state_.latest_deadline.exchange(0);
  const bool any_failed = state_.any_failed.exchange(false);
  const BarrierFlags flags = state_.flags.exchange(0);
  BarrierResult result{.latest = Instant(Duration(latest_deadline)), .failed = any_failed, .flags = flags};
  if (hooks_.combine_hosts) result = hooks_.combine_hosts(result);

  // No member still needs the previous result: all have arrived again since they read it.
  state_.result_deadline = result.latest.time_since_epoch().count();
  state_.result_failed = result.failed;
  state_.result_flags = result.flags;
  state_.arrived = 0;
  // This releases the members, so it follows every other write. They may arrive for the next round at once.
  ++state_.round;
  if (state_.sleepers > 0) futex_wake_all(state_.round);
}

// A member's wake-up cannot be lost, although `conclude_round` skips the system call when it sees no
// sleepers. A member raises `sleepers` before the kernel reads `round`, and `conclude_round` advances `round`
// before it reads `sleepers`. So at least one side sees the other's write: either the kernel finds the new
// round and does not put the member to sleep, or `conclude_round` finds the sleeper and wakes it.
void HostBarrier::wait_for_end_of_round(uint32_t round) {
  while (state_.round == round) {
    ++state_.sleepers;
    futex_wait(state_.round, round);
    --state_.sleepers;
  }
}

void HostBarrier::futex_wait(std::atomic<uint32_t>& word, uint32_t expected) const {
  const long status = syscall(SYS_futex, &word, FUTEX_WAIT, expected, &kFutexTimeout);
  const bool timed_out = status != 0 && errno == ETIMEDOUT;
  if (timed_out && hooks_.on_long_wait) hooks_.on_long_wait();
}

}  // namespace feedbench
