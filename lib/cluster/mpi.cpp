// Starts and ends MPI, and finds the ranks that share a host. mpi_group.hpp has the collective calls.

#include "cluster/mpi.hpp"

#include <mpi.h>

#include <array>
#include <climits>
#include <span>
#include <utility>

#include "cluster/shared_memory.hpp"
#include "mpi_group.hpp"
#include "mpi_start.hpp"
#include "os/facts.hpp"

namespace feedbench {
namespace {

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

/// One rank's sign of life, in the memory that the ranks of its host share.
struct Heartbeat {
  std::atomic<int> rank;        ///< Its rank in the job.
  std::atomic<uint64_t> count;  ///< How often it has called `pulse`.
};

class Mpi final : public MpiCluster {
 public:
  Mpi() {
    direct_mpi_to_own_folder();
    spare_mpi_the_devices();
    int provided = 0;
    with_long_naps([&] { MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided); });
    rank_ = rank_in(MPI_COMM_WORLD);
    size_ = size_of(MPI_COMM_WORLD);
    share_memory_on_host();
    create_group();
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  std::string broadcast(std::string message) override { return group_->broadcast(std::move(message)); }
  void gather(std::string message, const Receiver& receive) override {
    group_->gather(std::move(message), receive);
  }
  Cluster& side_cluster() override { return group_->side_cluster(); }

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
    with_long_naps(MPI_Finalize);
  }

 private:
  /// That of the cluster, and that of its side cluster.
  using BarrierStates = std::array<BarrierState, 2>;

  BarrierResult join_barrier(BarrierResult own) override {
    return group_->barrier(own.latest, own.failed, own.flags);
  }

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
      // The memory holds the barriers' states, and then one heartbeat for each rank of the host.
      const size_t members = size_of(host_ranks_);
      barrier_states_ = reinterpret_cast<BarrierStates*>(memory);
      heartbeats_ = {reinterpret_cast<Heartbeat*>(memory + sizeof(BarrierStates)), members};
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
      address = shared_memory_.create(sizeof(BarrierStates) + (size_of(neighbours) * sizeof(Heartbeat)));
    start_and_wait([&](MPI_Request* request) {
      MPI_Ibcast(&address, sizeof address, MPI_BYTE, 0, neighbours, request);
    });
    if (!is_maker) shared_memory_.attach(address);
  }

  /// Collective. Finds the hosts' leaders, and makes the group of all ranks.
  void create_group() {
    MpiGroup::Links links{.all = MPI_COMM_WORLD,
                          .rank = rank_,
                          .size = size_,
                          .host_members = static_cast<uint32_t>(heartbeats_.size()),
                          .state = &barrier_states_->front(),
                          .side_state = &barrier_states_->back()};
    const bool is_leader = rank_in(host_ranks_) == 0;
    MPI_Comm_split(MPI_COMM_WORLD, is_leader ? 0 : MPI_UNDEFINED, rank_, &links.leaders);
    group_ = std::make_unique<MpiGroup>(links);
  }

  int rank_ = 0;
  int size_ = 0;
  size_t local_rank_ = 0;                ///< This rank's number in `host_ranks_`.
  MPI_Comm host_ranks_ = MPI_COMM_NULL;  ///< The ranks that share memory with this one.

  SharedMemory shared_memory_;

  // The two pointers lead into the shared memory, or without any to this rank's private state.
  BarrierStates private_barrier_states_{};
  Heartbeat private_heartbeat_{};
  BarrierStates* barrier_states_ = &private_barrier_states_;
  std::span<Heartbeat> heartbeats_{&private_heartbeat_, 1};  ///< By local rank.

  std::unique_ptr<MpiGroup> group_;

  // Only the thread that calls `pulse` uses these.
  uint64_t watched_count_ = 0;  ///< The watched rank's count at the previous call.
  uint64_t silent_calls_ = 0;   ///< Calls in a row in which that count has not changed.
};

}  // namespace

std::unique_ptr<MpiCluster> join_mpi() { return std::make_unique<Mpi>(); }

}  // namespace feedbench
