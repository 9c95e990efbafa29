#include "live_sampler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "cluster/values.hpp"

namespace feedbench {
namespace {

/// How long a leader waits for a rank that is late. That rank's bytes then count in the next second.
constexpr std::chrono::milliseconds kLateRankWait(200);
constexpr std::chrono::milliseconds kSlotPollInterval(10);

/// The members of `LiveCounts`, so that each can be an atomic in shared memory.
using CountArray = std::array<uint64_t, sizeof(LiveCounts) / sizeof(uint64_t)>;

}  // namespace

/// One rank's counts, in the memory that the ranks of its host share. It has no lock, which a suspended rank
/// could hold. Each count only rises, so a reader may safely get some of them a second older than the rest.
struct LiveSampler::Slot {
  std::atomic<bool> is_used;
  std::atomic<uint64_t> second;  ///< The latest for which the rank has stored its counts.
  std::array<std::atomic<uint64_t>, std::tuple_size_v<CountArray>> counts;

  void store(const LiveCounts& own) { std::ranges::copy(std::bit_cast<CountArray>(own), counts.begin()); }
  [[nodiscard]] LiveCounts load() const {
    CountArray loaded{};
    std::ranges::copy(counts, loaded.begin());
    return std::bit_cast<LiveCounts>(loaded);
  }
};

LiveSampler::LiveSampler(const Rank& rank) : cluster_(rank.cluster), events_(rank.events) {
  share_slots(rank.topology);
  origin_ = synchronized_start(cluster_);
  try {
    collectively(cluster_, [&] { thread_ = std::thread([this] { sample_every_second(); }); });
  } catch (const Error&) {
    // Another rank could not start its thread.
    stop();
    throw;
  }
}

void LiveSampler::share_slots(const Topology& topology) {
  const Placement placement = topology.placement(cluster_.rank());
  const size_t other_ranks = placement.local_ranks - 1;
  SharedMemory::Address address;
  if (placement.is_host_leader() && other_ranks > 0) address = memory_.create(other_ranks * sizeof(Slot));

  // Hosts are in the order of their leaders, and a leader comes before the other ranks of its host.
  std::vector<SharedMemory::Address> by_host;
  gather_each(cluster_, address, [&](int rank, const SharedMemory::Address& of_rank) {
    if (topology.host_of[rank] == by_host.size()) by_host.push_back(of_rank);
  });
  by_host = decided_by_rank_zero(cluster_, [&] { return by_host; });

  if (!placement.is_host_leader()) memory_.attach(by_host.at(placement.host));
  auto* slots = reinterpret_cast<Slot*>(memory_.data());
  if (slots == nullptr) return;
  if (placement.is_host_leader()) {
    posted_slots_ = {slots, other_ranks};
  } else {
    own_slot_ = &slots[placement.local_rank - 1];
    own_slot_->is_used = true;
  }
}

void LiveSampler::sample_every_second() {
  pthread_setname_np(pthread_self(), "live");
  uint64_t second = 0;
  while (wait_until(origin_ + std::chrono::seconds(second + 1))) {
    // It may be much later, if the process has been suspended.
    second = std::chrono::floor<std::chrono::seconds>(Clock::now() - origin_).count();
    LiveSample sample = publish(second);
    if (own_slot_ != nullptr) continue;
    wait_for_slots(second);
    post_sum(std::move(sample));
  }
}

bool LiveSampler::wait_until(Instant deadline) {
  std::unique_lock lock(mutex_);
  return !stop_asked_.wait_until(lock, deadline, [this] { return is_stopping_; });
}

LiveSample LiveSampler::publish(uint64_t second) {
  LiveSample sample = meter_.sample();
  sample.rank = cluster_.rank();
  sample.seconds = to_seconds(Clock::now() - origin_);
  if (own_slot_ != nullptr) {
    own_slot_->store(sample.counts);
    own_slot_->second = second;
  }
  return sample;
}

void LiveSampler::wait_for_slots(uint64_t second) {
  const Instant deadline = Clock::now() + kLateRankWait;
  const auto is_late = [second](const Slot& slot) { return slot.is_used && slot.second < second; };
  while (std::ranges::any_of(posted_slots_, is_late) && Clock::now() < deadline)
    sleep_until(Clock::now() + kSlotPollInterval);
}

void LiveSampler::post_sum(LiveSample sample) const {
  for (const Slot& slot : posted_slots_) {
    if (!slot.is_used) continue;
    add_counts(sample.counts, slot.load());
    ++sample.ranks;
  }
  events_.post(sample);
}

void LiveSampler::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  stop_asked_.notify_one();
  thread_.join();
}

void LiveSampler::finish() {
  LiveSample sample;
  collectively(cluster_, [&] {
    stop();
    sample = publish(std::numeric_limits<uint64_t>::max());
  });
  if (own_slot_ == nullptr) post_sum(std::move(sample));
}

}  // namespace feedbench
