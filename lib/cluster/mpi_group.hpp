#pragma once

// The collective calls of a cluster, over MPI.
//
// The step barrier has two levels. The ranks of a host use a HostBarrier, whose state lies in
// memory that they share; host_barrier.hpp explains that protocol. The lowest rank of each host is its
// leader. Once all ranks of its host have arrived, the leader joins one MPI_Iallreduce with the other leaders
// (see `combine_hosts`), and then releases its host with the job's result. A job on one host sends no MPI
// message for a barrier.
//
// MPI's blocking calls spin, which takes the CPU from the reader threads. So every message between the start
// and the end of the job is a nonblocking call, which is polled with sleeps in between. That also lets two
// threads take turns in MPI under one mutex, which is all that MPI_THREAD_SERIALIZED asks for.

#include <mpi.h>

#include <memory>

#include "cluster/cluster.hpp"
#include "host_barrier.hpp"
#include "job_clock.hpp"

namespace feedbench {

/// Has `start` make a nonblocking MPI call, and waits for that call to complete. Any thread may call it.
void start_and_wait(const std::function<void(MPI_Request*)>& start);

/// All ranks of the job, on communicators that no other group uses.
class MpiGroup final : public Cluster {
 public:
  /// How one rank reaches the others.
  struct Links {
    MPI_Comm all = MPI_COMM_NULL;
    MPI_Comm leaders = MPI_COMM_NULL;  ///< One rank of each host. Null on a rank that is no leader.
    int rank = 0;                      ///< In `all`.
    int size = 0;                      ///< Of `all`.
    uint32_t host_members = 1;         ///< The ranks that share the two states below with this one.
    BarrierState* state = nullptr;
    BarrierState* side_state = nullptr;  ///< For the side cluster. Null in that cluster itself.
  };

  /// Collective. The states must outlive this object.
  explicit MpiGroup(const Links& links);

  [[nodiscard]] int rank() const override { return links_.rank; }
  [[nodiscard]] int size() const override { return links_.size; }
  std::string broadcast(std::string message) override;
  void gather(std::string message, const Receiver& receive) override;
  Cluster& side_cluster() override;

 private:
  BarrierResult join_barrier(BarrierResult own) override { return barrier_.barrier(own); }
  HostBarrier::Hooks barrier_hooks();
  /// Collective over the leaders. Turns this host's result of a round into the job's.
  BarrierResult combine_hosts(BarrierResult host);

  /// Whether a reply from the rank `sender` is waiting. The call also lets MPI move pending messages along.
  bool probe_for_reply(int sender, MPI_Status* status) const;
  /// On rank 0: asks `sender` for its message.
  void send_request(int sender) const;
  /// On any other rank: waits until rank 0 asks for the message, and then sends it.
  void reply_when_asked(std::string& message) const;
  /// On rank 0: waits for the message that `sender` has been asked for.
  [[nodiscard]] std::string receive_reply(int sender) const;

  Links links_;
  HostBarrier barrier_;
  JobClock job_clock_;              ///< Only a leader uses it.
  std::unique_ptr<MpiGroup> side_;  ///< Null until it is asked for.
};

}  // namespace feedbench
