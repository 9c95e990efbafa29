#pragma once

// The step barrier between the ranks of one host, which are its members. They share a BarrierState, and sleep
// on a futex where MPI_Barrier would spin and take the CPU from the reader threads.
//
// One use of the barrier by all members is a round. In a round, each member takes these steps in order:
//
//  1. It notes the number of the round.
//  2. It announces its deadline, its flags and whether it has failed, and then counts itself as arrived.
//  3. If it is the member that concludes the round, it publishes the result and advances the round's number.
//  4. While the round is open, it sleeps until its own deadline, and then on the futex until the round ends.
//  5. It reads the result, and sleeps until the latest deadline of all ranks, unless a rank has failed.
//
// Exactly one member concludes a round. In a job on one host, that is the last member to arrive. In a job on
// several hosts it is the host's leader, which waits for all members and then exchanges the host's result
// with the other leaders (see `Hooks::combine_hosts`, and job_clock.hpp for how deadlines cross hosts).
//
// A member announces its deadline before it sleeps until that deadline. So the round is usually concluded
// during the emulated compute time, which hides the barrier's latency, and the member needs no futex call.

#include <atomic>
#include <functional>

#include "cluster/cluster.hpp"

namespace feedbench {

/// The memory that the members of a HostBarrier share, which may be processes or threads. It starts as all
/// zeros. Every access is sequentially consistent, and the protocol depends on that. Deadlines are in ticks
/// of `Clock` since its epoch, which the members must have in common.
struct BarrierState {
  std::atomic<uint32_t> arrived;    ///< Members that have arrived in the open round. The leader's futex word.
  std::atomic<uint32_t> round;      ///< Rounds concluded, modulo 2^32. The futex word of all other waits.
  std::atomic<uint32_t> sleepers;   ///< Members that wait on `round`, or are about to.
  std::atomic<bool> any_failed;     ///< Whether a member has announced a failure in the open round.
  std::atomic<BarrierFlags> flags;  ///< Those announced so far in the open round.
  std::atomic<BarrierFlags> result_flags;  ///< Those of all ranks in the last concluded round.
  std::atomic<int64_t> latest_deadline;    ///< The latest deadline announced so far in the open round.
  std::atomic<bool> result_failed;       ///< Whether any rank of the job failed in the last concluded round.
  std::atomic<int64_t> result_deadline;  ///< The job's latest deadline in the last concluded round.
};

/// One member's handle on the barrier. One thread uses it.
class HostBarrier {
 public:
  /// What ties the barrier to the rest of the job. Both functions run on the thread that calls `barrier`.
  struct Hooks {
    /// Turns this host's result into the job's, and blocks until all hosts have arrived. It must be set on
    /// every member when the job has other hosts, and on none otherwise. Only the leader calls it.
    std::function<BarrierResult(BarrierResult)> combine_hosts;
    /// Called each time a futex wait has lasted 100 ms. May be empty.
    std::function<void()> on_long_wait;
  };

  /// `state` must outlive this object. All members pass the same number of `members`, and exactly one of them
  /// is the leader.
  HostBarrier(BarrierState& state, uint32_t members, bool is_leader, Hooks hooks = {})
      : state_(state), members_(members), is_leader_(is_leader), hooks_(std::move(hooks)) {}

  /// Collective. Takes part in one round, with the contract of `Cluster::barrier`. `own` has its arguments.
  BarrierResult barrier(BarrierResult own);

 private:
  /// Step 2. Returns whether this member was the last to arrive.
  bool arrive(BarrierResult own);
  /// The leader's part of step 3 in a job on several hosts.
  void wait_for_all_members() const;
  /// Step 3. All members must have arrived.
  void conclude_round();
  /// The futex wait of step 4.
  void wait_for_end_of_round(uint32_t round);
  /// Sleeps if `word` still equals `expected`. It can return without a change, so callers loop.
  void futex_wait(std::atomic<uint32_t>& word, uint32_t expected) const;

  BarrierState& state_;
  uint32_t members_;
  bool is_leader_;
  Hooks hooks_;
};

}  // namespace feedbench
