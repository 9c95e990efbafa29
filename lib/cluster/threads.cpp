// A cluster of threads, with which a whole benchmark runs inside one process.

#include <future>
#include <vector>

#include "host_barrier.hpp"

namespace feedbench {
namespace {

/// What the ranks of one cluster share: a barrier, and one slot each for the message that they are sending.
struct SharedByThreads {
  explicit SharedByThreads(int ranks) : slots(ranks) {}

  BarrierState state{};
  std::vector<std::string> slots;
};

/// One rank.
class ThreadCluster final : public Cluster {
 public:
  /// `side` is null for a side cluster.
  ThreadCluster(int rank, SharedByThreads& shared, Cluster* side)
      : rank_(rank),
        slots_(shared.slots),
        barrier_(shared.state, shared.slots.size(), rank == 0),
        side_(side) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(slots_.size()); }
  Cluster& side_cluster() override { return *side_; }

  std::string broadcast(std::string message) override {
    exchange(message, [&] { message = slots_[0]; });
    return message;
  }

  void gather(std::string message, const Receiver& receive) override {
    exchange(message, [&] {
      if (rank_ != 0) return;
      for (int sender = 0; sender < size(); ++sender) receive(sender, slots_[sender]);
    });
  }

 private:
  BarrierResult join_barrier(BarrierResult own) override { return barrier_.barrier(own); }

  /// Puts `message` in this rank's slot, and calls `read` once all slots are filled. The second barrier keeps
  /// every rank from filling its slot again while another still reads.
  void exchange(const std::string& message, const std::function<void()>& read) {
    slots_[rank_] = message;
    barrier({}, false);
    read();
    barrier({}, false);
  }

  int rank_;
  std::vector<std::string>& slots_;  ///< By rank.
  HostBarrier barrier_;
  Cluster* side_;
};

}  // namespace

void run_on_threads(int ranks, const std::function<void(Cluster&)>& body) {
  SharedByThreads shared(ranks);
  SharedByThreads shared_on_side(ranks);
  std::vector<std::future<void>> running;
  running.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    running.push_back(std::async(std::launch::async, [&, rank] {
      ThreadCluster side(rank, shared_on_side, nullptr);
      ThreadCluster cluster(rank, shared, &side);
      body(cluster);
    }));
  }
  for (auto& result : running) result.get();
}

}  // namespace feedbench
