#pragma once

// What the ranks of a training job tell each other at a barrier. A vote holds if any rank casts it.

#include "cluster/cluster.hpp"

namespace feedbench {

constexpr BarrierFlags kStopVote = 1U << 0U;    ///< A signal has asked the job to stop.
constexpr BarrierFlags kTimeUpVote = 1U << 1U;  ///< The job's duration is over when this step ends.
constexpr BarrierFlags kSaveVote = 1U << 2U;    ///< So is the time between two saves.
constexpr BarrierFlags kBusyVote = 1U << 3U;    ///< The rank has not finished what all are waiting for.

/// About how often the ranks vote during a long wait, and so how soon they notice a stop or a failure.
constexpr std::chrono::milliseconds kVoteInterval(150);

/// Gives this rank's votes. What it throws fails all ranks.
using Voter = std::function<BarrierFlags()>;

/// Collective. Waits until `deadline` has passed on all ranks and none votes `kBusyVote`, and returns the
/// last barrier's result. A `kStopVote` ends the wait early, and the result then has `kBusyVote` too. Throws
/// on all ranks if one has an `error`.
BarrierResult wait_and_vote(Cluster& cluster, Instant deadline, const Voter& vote,
                            std::optional<Error> error = {});

}  // namespace feedbench
