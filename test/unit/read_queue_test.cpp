#include "storage/read_queue.hpp"

#include <future>

#include "storage/faulty.hpp"
#include "storage/forwarding.hpp"
#include "storage/metered.hpp"
#include "storage/posix.hpp"
#include "storage/simulated.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

constexpr uint32_t kQueuedBytes = 4096;

/// Waits until so many reads have completed, and returns their bytes by slot.
std::map<uint32_t, std::string> await_reads(ReadQueue& queue, size_t count) {
  std::map<uint32_t, std::string> by_slot;
  while (by_slot.size() < count) {
    for (const FinishedRead& finished : queue.wait(ReadQueue::kNoDeadline)) {
      CHECK(finished.began <= finished.ended);
      REQUIRE(by_slot.emplace(finished.read.slot, finished.bytes).second);
    }
  }
  return by_slot;
}

/// Its queue's reads of offset 0 wait until the future is ready.
class HangingStorage final : public ForwardingStorage {
 public:
  explicit HangingStorage(std::shared_future<void> release)
      : ForwardingStorage(simulated_storage({})), release_(std::move(release)) {}

  std::unique_ptr<ReadQueue> open_queue(const QueueShape& shape) override {
    return threaded_queue(shape, [this](const QueuedRead& read, Buffer out) {
      if (read.offset == 0) release_.wait();
      return out.size();
    });
  }

 private:
  std::shared_future<void> release_;
};

}  // namespace

TEST_CASE("a queue gives each slot its own bytes, and fewer at a file's end, on every storage") {
  const bool simulated = GENERATE(false, true);
  const bool on_threads = GENERATE(false, true);
  CAPTURE(simulated, on_threads);
  const TemporaryFolder folder;
  auto inner = simulated ? simulated_storage({}) : posix_storage();
  if (on_threads) inner = faulty_storage(std::move(inner), [](const StorageCall&) { return std::nullopt; });
  Activities activities;
  MeteredStorage storage(std::move(inner), activities);
  const Strings paths{folder.path + "/first", folder.path + "/second"};
  const std::string a(kQueuedBytes, 'a');
  const std::string b(kQueuedBytes, 'b');
  storage.publish(paths[0], a + b);
  storage.publish(paths[1], b + "end");

  auto queue = storage.open_queue({.paths = paths, .slots = 5, .read_bytes = kQueuedBytes});
  CHECK(queue->wait(Clock::now()).empty());
  for (int turn = 0; turn < 2; ++turn) {
    queue->submit({.slot = 4, .file = 0, .offset = 0});
    queue->submit({.slot = 0, .file = 0, .offset = kQueuedBytes});
    queue->submit({.slot = 1, .file = 1, .offset = 0});
    queue->submit({.slot = 2, .file = 1, .offset = kQueuedBytes});
    queue->submit({.slot = 3, .file = 1, .offset = uint64_t{2} * kQueuedBytes});
    CHECK(await_reads(*queue, 5) ==
          std::map<uint32_t, std::string>{{0, b}, {1, b}, {2, "end"}, {3, ""}, {4, a}});
  }
  // A queue may end with a read that nobody has waited for.
  queue->submit({});
  queue.reset();
  const OperationStats reads = storage.take()[Operation::kRead];
  CHECK(reads.latency.count() == 8);
  CHECK(reads.bytes == 2 * ((3 * kQueuedBytes) + 3));

  CHECK(code_of([&] {
          const auto missing =
              storage.open_queue({.paths = {folder.path + "/none"}, .read_bytes = kQueuedBytes});
          missing->submit({});
          await_reads(*missing, 1);
        }) == ErrorCode::kNotFound);
}

TEST_CASE("a read that fails in a queue names its offset") {
  const TemporaryFolder folder;
  const auto queue = posix_storage()->open_queue({.paths = {folder.path}, .read_bytes = kQueuedBytes});
  queue->submit({.offset = 8192});
  check_error([&] { await_reads(*queue, 1); }, "read at offset 8192 of " + folder.path);
}

TEST_CASE("the watchdog sees a read that hangs in a queue, however many others complete") {
  std::promise<void> release;
  Activities activities;
  MeteredStorage storage(std::make_unique<HangingStorage>(release.get_future().share()), activities);
  const auto queue =
      storage.open_queue({.paths = {"sound", "stuck"}, .slots = 2, .read_bytes = kQueuedBytes});
  queue->submit({.slot = 1, .file = 1, .offset = 0});
  queue->wait(Clock::now());
  const Instant has_begun = Clock::now();

  auto seen = std::async(std::launch::async, [&] {
    std::optional<Activities::Call> call;
    while (!call) call = activities.oldest();
    return *call;
  });
  while (seen.wait_for(Duration::zero()) != std::future_status::ready) {
    queue->submit({.slot = 0, .file = 0, .offset = kQueuedBytes});
    await_reads(*queue, 1);
  }
  release.set_value();
  const Activities::Call call = seen.get();
  CHECK(call.description == "reading stuck");
  CHECK(call.since <= has_begun);
}

TEST_CASE("simulated storage delays the stated share of its reads") {
  constexpr uint32_t kReads = 10000;
  const auto storage = simulated_storage({.tail_share = 0.1, .tail_latency = 0.2});
  storage->publish("file", "bytes");
  Activities activities;
  MeteredStorage meter(std::make_unique<ForwardingStorage>(storage.get()), activities);
  const auto queue = meter.open_queue({.paths = {"file"}, .slots = kReads, .read_bytes = kQueuedBytes});
  for (uint32_t slot = 0; slot < kReads; ++slot) queue->submit({.slot = slot});
  for (size_t done = 0; done < kReads;) done += queue->wait(ReadQueue::kNoDeadline).size();
  // The standard deviation is 30.
  CHECK(static_cast<double>(meter.read_latencies().count_above(0.19)) == Approx(1000).margin(200));
}
