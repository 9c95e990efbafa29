#include "votes.hpp"

namespace feedbench {

BarrierResult wait_and_vote(Cluster& cluster, Instant deadline, const Voter& vote,
                            std::optional<Error> error) {
  for (;;) {
    BarrierFlags own = 0;
    try {
      if (!error) own = vote();
    } catch (...) {
      error = current_error();
    }
    // The last sleep is never a short one, so that it hides the barrier's latency.
    const Instant next_vote = Clock::now() + kVoteInterval;
    const bool is_far = deadline > next_vote + kVoteInterval;
    if (is_far) own |= kBusyVote;

    const BarrierResult result = cluster.barrier(is_far ? next_vote : deadline, error.has_value(), own);
    if (result.failed) throw_agreed(cluster, error);
    if ((result.flags & kBusyVote) == 0 || (result.flags & kStopVote) != 0) return result;
  }
}

}  // namespace feedbench
