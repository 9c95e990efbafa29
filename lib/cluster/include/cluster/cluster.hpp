#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace feedbench {

/// Bits that a rank brings to a barrier, and whose meaning is the caller's.
using BarrierFlags = uint8_t;

/// The outcome of a barrier for the job as a whole.
struct BarrierResult {
  Instant latest;          ///< The latest deadline of any rank, on this host's clock.
  bool failed = false;     ///< Whether any rank passed `failed`.
  BarrierFlags flags = 0;  ///< Each bit that any rank has set.
};

/// The ranks of a job, as one of them sees it. A collective call is one that all ranks must make, in the same
/// order, each from one thread. Waiting in such a call costs next to no CPU, and has no time limit.
class Cluster {
 public:
  /// Takes the message of one rank in `gather`.
  using Receiver = std::function<void(int rank, std::string message)>;

  virtual ~Cluster() = default;
  /// This rank's number, from 0 to `size() - 1`.
  [[nodiscard]] virtual int rank() const = 0;
  /// The number of ranks in the job.
  [[nodiscard]] virtual int size() const = 0;

  /// Collective. The step barrier: announces the `deadline` at which this rank's step ends, and returns once
  /// all ranks have arrived and the latest of their deadlines has passed. A deadline in the past makes it a
  /// plain barrier. If any rank passes `failed`, all learn of that, and may return before the deadlines.
  BarrierResult barrier(Instant deadline, bool failed, BarrierFlags flags = 0) {
    return join_barrier({.latest = deadline, .failed = failed, .flags = flags});
  }
  /// Collective. Returns rank 0's message on every rank; the other ranks' messages are ignored. Over MPI, all
  /// ranks throw for a message of 2 GiB or more.
  virtual std::string broadcast(std::string message) = 0;
  /// Collective. On rank 0, calls `receive` with every rank's message, one at a time and in rank order.
  /// `receive` must not throw. Other ranks may return before rank 0 has finished. Over MPI, a rank that has
  /// to send 2 GiB or more throws, and it alone.
  virtual void gather(std::string message, const Receiver& receive) = 0;

  /// Collective. A barrier that returns whether `flag` is set on any rank.
  bool any(bool flag) { return barrier({}, flag).failed; }

  /// Collective. The same ranks as a second cluster, on which another thread of each rank can make collective
  /// calls while this one is in use. Every call returns the same object, which lives as long as this one and
  /// has no side cluster of its own.
  virtual Cluster& side_cluster() = 0;

 private:
  /// `barrier`, with this rank's arguments in the form of a result.
  virtual BarrierResult join_barrier(BarrierResult own) = 0;
};

/// An Error that every rank has thrown alike, so that the job can end in order and one rank can report it.
struct AgreedError : Error {
  /// Copies the error that the ranks have agreed on.
  explicit AgreedError(const Error& error) : Error(error) {}
};

/// Collective. Throws the error of the lowest rank that has one, as an AgreedError on every rank. Call it
/// after a barrier whose result is `failed`, with this rank's `own` error if it has one; at least one rank
/// must. An error that names no rank and no host gets the number of the rank that had it.
[[noreturn]] void throw_agreed(Cluster& cluster, const std::optional<Error>& own);
/// Collective. Runs `work` on this rank, and then waits for all ranks. If `work` threw on any rank, every
/// rank throws the same AgreedError. `work` must make no collective call.
void collectively(Cluster& cluster, const std::function<void()>& work);
/// Collective. Runs `work` on rank 0 while the other ranks wait. If `work` throws, every rank throws the same
/// AgreedError. `work` must make no collective call.
void on_rank_zero(Cluster& cluster, const std::function<void()>& work);

/// Runs `body` on `ranks` new threads that form a cluster without MPI, and waits for all of them. Rethrows
/// the exception of the lowest rank that threw. A rank that throws alone leaves the others waiting for ever
/// in their next collective call.
void run_on_threads(int ranks, const std::function<void(Cluster&)>& body);

}  // namespace feedbench
