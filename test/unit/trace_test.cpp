#include <thread>

#include "base/random.hpp"
#include "catch.hpp"
#include "fit/step_time.hpp"
#include "trace/ring_reader.hpp"

namespace feedbench {
namespace {

using trace::EventKind;

/// An event's numbers and its text, which outlasts it.
using KeptEvent =
    std::tuple<EventKind, uint32_t, uint32_t, uint64_t, uint64_t, trace::EventValues, std::string>;

KeptEvent keep(const trace::Event& event) {
  return {event.kind,     event.process, event.thread,           event.start,
          event.duration, event.values,  std::string(event.text)};
}

TEST_CASE("a block gives back any events, and no start of it passes for more") {
  Random random(1);
  const auto any_number = [&] { return random() >> (random() % 64); };
  trace::BlockEncoder encoder;
  std::vector<KeptEvent> added;
  while (added.size() < 300) {
    const std::string text = std::string(random() % 3 * 20, 'a') + std::string(random() % 2, '\0');
    const trace::Event event{.kind = static_cast<EventKind>(random() % trace::kEventKinds),
                             .process = static_cast<uint32_t>(any_number()),
                             .start = any_number(),
                             .values = {any_number(), 0, UINT64_MAX, any_number()},
                             .text = text};
    encoder.add(event);
    added.push_back(keep(event));
  }
  const std::string payload = encoder.take_block().substr(8);
  for (size_t length = payload.size() % 37; length <= payload.size(); length += 37) {
    std::vector<KeptEvent> found;
    trace::decode_block(Bytes(payload).substr(0, length),
                        [&](const trace::Event& event) { found.push_back(keep(event)); });
    REQUIRE((found.size() == added.size()) == (length == payload.size()));
    REQUIRE(std::equal(found.begin(), found.end(), added.begin()));
  }
}

TEST_CASE("a ring delivers each thread's events in order, or counts them as lost") {
  constexpr uint32_t kThreads = 3;
  constexpr uint64_t kEvents = 40'000;  // With their texts they go around the ring.
  trace::RingReader reader;
  std::vector<std::jthread> writers;
  writers.reserve(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    writers.emplace_back([&reader, thread] {
      for (uint64_t number = 1; number <= kEvents; ++number) {
        const std::string text(number % 500, static_cast<char>('a' + thread));
        reader.ring().add({.kind = EventKind::kStat, .thread = thread, .start = number, .text = text});
      }
    });
  }
  std::array<uint64_t, kThreads> latest{};
  uint64_t accounted = 0;
  uint64_t wrong = 0;
  const auto check = [&](const trace::Event& event) {
    const std::string text(event.start % 500, static_cast<char>('a' + event.thread));
    if (event.start <= latest.at(event.thread) || event.text != text) ++wrong;
    latest.at(event.thread) = event.start;
    ++accounted;
  };
  while (accounted < kThreads * kEvents) {
    reader.drain(check, std::chrono::hours(1));
    accounted += reader.take_lost_events();
  }
  CHECK(accounted == kThreads * kEvents);
  CHECK(wrong == 0);
}

TEST_CASE("a slot whose writer was killed holds up the ring only for a while") {
  trace::RingReader reader;
  ++reader.ring().reserved;
  reader.ring().add({.kind = EventKind::kClose});
  int delivered = 0;
  reader.drain([&](const trace::Event&) { ++delivered; }, std::chrono::hours(1));
  CHECK(delivered == 0);
  reader.drain([&](const trace::Event&) { ++delivered; }, Duration::zero());
  CHECK(delivered == 1);
  CHECK(reader.take_lost_events() == 1);
}

constexpr double kStep = 0.1;
constexpr double kHandover = 0.001;
constexpr double kLaunch = 0.0002;

/// A training loop whose accelerator may have `queue` unfinished steps when the loop goes on. `burst` batches
/// become ready at once, and one every `batch_period` on average.
std::vector<fit::LoopTurn> simulate_loop(size_t queue, size_t burst, double batch_period) {
  std::vector<fit::LoopTurn> turns;
  std::vector<double> step_ends;
  double now = 0;
  for (size_t step = 0; step < 80; ++step) {
    const size_t made = (step / burst + 1) * burst;
    const double ready = static_cast<double>(made) * batch_period;
    const double received = std::max(now, ready) + kHandover;
    step_ends.push_back(std::max(received, step_ends.empty() ? 0 : step_ends.back()) + kStep);
    const double goes_on = std::max(received + kLaunch, step >= queue ? step_ends[step - queue] : 0);
    turns.push_back({.wait = received - now,
                     .work = goes_on - received,
                     .begins_stretch = step == 0,
                     .begins_pass = step == 0,
                     .was_ready = ready < now});
    now = goes_on;
  }
  return turns;
}

TEST_CASE("a step's time is found whether or not the accelerator has a queue") {
  using Source = fit::StepTime::Source;
  const size_t queue = GENERATE(0, 1, 2);
  CAPTURE(queue);
  const fit::StepTime fed = fit::estimate_step_time(simulate_loop(queue, 4, 0.01));
  CHECK(fed.source == Source::kFedSteps);
  CHECK(fed.is_queued == (queue > 0));
  CHECK(std::abs(fed.mean - kStep) < 1e-6);
  CHECK(std::abs(fed.handover - (queue > 0 ? 0 : kHandover)) < 1e-6);

  const fit::StepTime starved = fit::estimate_step_time(simulate_loop(queue, 4, 0.25));
  CHECK(starved.source == Source::kSomeFed);
  CHECK(std::abs(starved.mean - kStep) < 1e-6);

  const fit::StepTime always_starved = fit::estimate_step_time(simulate_loop(queue, 1, 0.25));
  CHECK(always_starved.source == Source::kLowerBound);
  CHECK(std::abs(always_starved.mean - (queue > 0 ? kLaunch : kStep)) < 1e-6);
  CHECK(always_starved.upper_bound > kStep);
}

}  // namespace
}  // namespace feedbench
