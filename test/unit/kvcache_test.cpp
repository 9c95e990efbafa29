// The parts of the KV cache that decide its load, and whole jobs on storage with faults.

#include "kinds/kvcache.hpp"
#include "../../lib/kinds/kvcache/block_index.hpp"
#include "../../lib/kinds/kvcache/block_verdict.hpp"
#include "../../lib/kinds/kvcache/prompts.hpp"
#include "../../lib/kinds/kvcache/trial.hpp"
#include "job_support.hpp"
#include "storage/faulty.hpp"
#include "storage/forwarding.hpp"

using namespace feedbench;

namespace {

/// Simulated storage that notes each file that is read or written, as "read SIZE" or "write SIZE".
class NotingStorage final : public ForwardingStorage {
 public:
  NotingStorage() : ForwardingStorage(simulated_storage({})) {}

  std::unique_ptr<Input> open(const std::string& path, Access access) override {
    auto input = ForwardingStorage::open(path, access);
    notes.push_back("read " + std::to_string(input->size()));
    return input;
  }
  std::unique_ptr<Output> create(const std::string& path, const NewFile& file) override {
    notes.push_back("write " + std::to_string(file.size));
    return ForwardingStorage::create(path, file);
  }
  void remove(const std::string& path) override {
    notes.push_back("remove " + std::to_string(size(path).value_or(0)));
    ForwardingStorage::remove(path);
  }

  Strings notes;
};

struct NotedTiers {
  NotedTiers(const std::string& overrides, const kvcache::TierLimits& limits)
      : tiers(files, {.folder = "/kv"},
              job_of("kvcache-mlperf", overrides).values.get<kvcache::CommonSettings>(), limits) {}

  Strings take_notes() { return std::exchange(storage.notes, {}); }

  NotingStorage storage;
  kvcache::CacheFiles files{storage, kvcache::entry_calls(/*verifies=*/false)};
  kvcache::Tiers tiers;
  Window window{Clock::now(), 0};
};

/// A job of each load whose files have a few KiB, and that ends after some requests.
JobRequest small_kvcache_job(const Registry& registry, bool has_blocks) {
  const std::string own =
      has_blocks ? "kvcache.preset=sglang kvcache.speedup=0 kvcache.turn_tokens=128 "
                   "kvcache.system_prompt_tokens=128 "
                   "kvcache.think_time=0 kvcache.capacity_blocks=70 kvcache.max_requests=16"
                 : "kvcache.num_users=40 kvcache.cpu_mem_gb=0.00002 kvcache.storage_capacity_gb=0.00003 "
                   "kvcache.generation_mode=none kvcache.max_concurrent_allocs=3 kvcache.max_requests=20";
  return {.kind = kKvCacheKind,
          .settings = settings_of(has_blocks ? "kvcache-blocks" : "kvcache-mlperf",
                                  "kvcache.cache_dir=/kv kvcache.bytes_per_token=2 " + own, registry)};
}

}  // namespace

TEST_CASE("MLPerf's users are those that Python draws from the seed 42") {
  using Classes = std::array<uint64_t, kvcache::kServiceClasses>;
  const auto [count, context_tokens, classes, offered] =
      GENERATE(table<uint64_t, uint64_t, Classes, long>({{200, 1866025, {25, 78, 97}, 483},
                                                         {100, 838307, {14, 35, 51}, 242},
                                                         {70, 579311, {11, 23, 36}, 175}}));
  kvcache::PythonRandom random(42);
  const std::vector<kvcache::User> users = draw_users(count, random);
  CHECK(users[0].service_class == 0);
  CHECK(users[0].context_tokens == 16245);
  CHECK(users[0].generated_tokens == 481);
  CHECK(users[0].think_seconds == Approx(0.59387).margin(5e-6));
  const auto sums = kvcache::Population::of(users);
  CHECK(sums.context_tokens == context_tokens);
  CHECK(sums.users_by_class == classes);
  CHECK(std::lround(sums.requests_per_second) == offered);
}

TEST_CASE("users queue turns at their own pace, and only the latest conversations are remembered") {
  kvcache::RequestQueue queue({.users = 200, .multi_turn = true, .prefix_caching = true}, 42);
  while (queue.next_arrival() < 30) queue.admit_next();
  const auto requests = static_cast<double>(queue.admitted());
  CHECK(requests / 30 == Approx(483).epsilon(0.02));

  double first_turns = 0;
  double shortened = 0;
  int returns_to_the_start = 0;
  double last_arrival = 0;
  std::set<uint64_t> remembered;
  while (!queue.is_empty()) {
    const kvcache::Request request = queue.take();
    if (request.turn == 1) ++first_turns;
    if (request.prefix_tokens > 0) ++shortened;
    if (request.arrival < last_arrival) ++returns_to_the_start;
    if (queue.turns_of(request.conversation) >= request.turn) remembered.insert(request.conversation);
    last_arrival = request.arrival;
  }
  CHECK(first_turns / requests == Approx(0.21).margin(0.015));
  CHECK(shortened / requests == Approx(0.2).margin(0.015));
  CHECK(returns_to_the_start == kvcache::kServiceClasses - 1);
  CHECK(remembered.size() == 1000);
}

TEST_CASE("a third turn reads the two before it, writes its own, and reads that five times") {
  NotedTiers cache("", {});
  cache.tiers.add({.turn = 1}, 3000, cache.window);
  cache.tiers.add({.turn = 2}, 2000, cache.window);
  cache.take_notes();
  serve({.context_tokens = 4000, .generated_tokens = 100, .turn = 3}, 3, /*decodes=*/true, cache.tiers,
        cache.window);
  Strings expected{"read 393216128", "read 262144128", "write 524288128"};
  expected.insert(expected.end(), 5, "read 524288128");
  CHECK(cache.take_notes() == expected);
}

TEST_CASE("a long request is not read back, and a turn that is only queued is a miss") {
  NotedTiers cache("kvcache.bytes_per_token=2", {});
  cache.tiers.add({.turn = 3}, 100, cache.window);
  serve({.context_tokens = 10000, .generated_tokens = 100, .turn = 2, .prefix_tokens = 9}, 4,
        /*decodes=*/true, cache.tiers, cache.window);
  CHECK(cache.take_notes() == Strings{"write 328", "read 328", "write 20110"});
  const kvcache::TierCounts counts = cache.tiers.take_counts();
  CHECK(counts.hits == 1);
  CHECK(counts.misses == 2);
}

TEST_CASE("the CPU tier demotes and storage evicts the least recently used") {
  NotedTiers cache("kvcache.bytes_per_token=2", {.cpu_bytes = 1000, .storage_bytes = 1400});
  const auto add = [&](uint64_t turn, uint64_t bytes) {
    cache.tiers.add({.turn = turn}, bytes / 2, cache.window);
  };
  add(1, 400);
  add(2, 300);
  add(3, 100);
  CHECK(cache.tiers.read({.turn = 1}, cache.window) == Duration());
  CHECK(cache.take_notes().empty());
  add(4, 302);
  CHECK(cache.take_notes() == Strings{"write 428", "write 228"});
  add(5, 952);
  CHECK(cache.take_notes() == Strings{"write 1080"});
  cache.tiers.read({.turn = 2}, cache.window);
  add(6, 1000);
  CHECK(cache.take_notes() == Strings{"read 428", "remove 228", "remove 1080", "write 1128"});
  CHECK_FALSE(cache.tiers.read({.turn = 5}, cache.window));
}

TEST_CASE("generated conversations are steady from the start, and fit their default capacity") {
  const std::string overrides =
      GENERATE("", "kvcache.preset=lmcache kvcache.system_prompt_tokens=700 kvcache.turn_tokens=300",
               "kvcache.system_prompt_tokens=700 kvcache.turn_tokens=300 kvcache.turns=3");
  const Values values = job_of("kvcache-blocks", overrides).values;
  const kvcache::Conversations conversations(values.get<kvcache::ConversationSettings>(),
                                             kvcache::BlockLayout(values), 3);
  const auto hits_by_round = [&](uint64_t capacity) {
    kvcache::BlockIndex index(capacity);
    const auto hits_of = [&](const kvcache::Prompt& prompt) {
      return std::ranges::count_if(prompt.keys, [&](uint64_t key) { return index.touch(key).is_hit; });
    };
    const kvcache::Prompts history = conversations.history();
    while (const auto prompt = history()) hits_of(*prompt);
    const kvcache::Prompts requests = conversations.requests(1, 1, 60);
    std::vector<int64_t> hits(20);
    for (uint64_t request = 0; request < hits.size() * conversations.count(); ++request)
      hits[request / conversations.count()] += hits_of(requests().value_or(kvcache::Prompt()));
    return hits;
  };
  const std::vector<int64_t> unlimited = hits_by_round(0);
  CHECK(std::ranges::min(unlimited) == std::ranges::max(unlimited));
  CHECK(hits_by_round(conversations.ample_capacity()) == unlimited);
  CHECK(hits_by_round(conversations.ample_capacity() / 3).back() < unlimited.back());
}

TEST_CASE(
    "the verdict on a cache of blocks follows where the time went, the probes and the job's own CPU time") {
  struct Case {
    double queued_seconds;  ///< Beside 1 s of loading.
    double awaiting_stores_seconds;
    uint64_t doubled_bytes;  ///< Of the second probe, beside 100 of the first.
    double cpu_seconds;      ///< In 1 s, on a host whose 2 CPUs are always busy.
    std::string expected;
  };
  const Case tried = GENERATE(Case{9, 0, 110, 0.1, "storage bandwidth"}, Case{9, 0, 190, 0.1, "concurrency "},
                              Case{0, 0, 190, 0.1, "storage read_latency"},
                              Case{1, 9, 190, 0.1, "storage writes"}, Case{9, 0, 110, 1.5, "client_cpu "});
  kvcache::ReplayResult result{.seconds = 1,
                               .answered = 100,
                               .blocks_loaded = 100,
                               .seconds_awaiting_stores = tried.awaiting_stores_seconds,
                               .seconds_queued = tried.queued_seconds,
                               .seconds_loading = 1};
  result.first_token.add(std::chrono::seconds(3));
  Measurement measurement;
  record_replay(result, measurement);
  Run run;
  run.world.hosts.push_back({.facts = {.cpus = 2}});
  run.phases = {
      {.name = kvcache::kReplayPhase,
       .seconds = 1,
       .latencies = measurement.latencies,
       .counters = measurement.counters,
       .hosts = {{.cpu_seconds = tried.cpu_seconds, .usage = {.busy_ticks = 200, .all_ticks = 200}}}}};
  for (const uint64_t bytes : {uint64_t{100}, tried.doubled_bytes}) {
    run.phases.push_back({.name = kvcache::kProbePhase, .seconds = 1});
    run.phases.back().io[Operation::kRead].bytes = bytes;
  }
  const Verdict verdict =
      kvcache::judge_replay(run, {.speedup = 1, .prefill_speed = 1e4, .target_seconds = 2}, 4);
  CHECK(verdict.bottleneck + " " + verdict.cause == tried.expected);
}

TEST_CASE("random arrivals have the gaps of a Poisson process, and exactly the rate in each period") {
  constexpr int kPeriods = 20;
  constexpr int kPerPeriod = 1000;
  Arrivals arrivals(Arrivals::Process::kPoisson, 50, 20, 7);
  std::vector<int> by_period(kPeriods);
  double last = 0;
  double above_the_mean = 0;
  for (int arrival = 0; arrival < kPeriods * kPerPeriod; ++arrival) {
    const double next = arrivals.next();
    if (next - last > 1.0 / 50) ++above_the_mean;
    ++by_period.at(static_cast<size_t>(next / 20));
    last = next;
  }
  CHECK(by_period == std::vector(kPeriods, kPerPeriod));
  CHECK(above_the_mean / (kPeriods * kPerPeriod) == Approx(std::exp(-1)).margin(0.01));
}

TEST_CASE("a fault in a KV cache fails the job with its cause, and leaves no file") {
  struct Case {
    CallKind call;
    std::optional<Fault> fault;
    std::string error;
  };
  const bool has_blocks = GENERATE(false, true);
  const Case tried = GENERATE(
      Case{CallKind::kNext, std::nullopt, ""},
      Case{CallKind::kNext, FlippedByte{.position = 100}, "differs from what was stored, at byte"},
      Case{CallKind::kOpen, failure(ErrorCode::kNotFound, "gone"), "was stored and has not been evicted"},
      Case{CallKind::kOpen, ShortRead(), "were stored"},
      Case{CallKind::kAppend, failure(ErrorCode::kNoSpace, "the disk is full"), "the disk is full"});
  const Registry registry(shared_simulation([&](std::unique_ptr<Storage> inner, uint64_t rank) {
    return faulty_storage(std::move(inner), [&tried, rank](const StorageCall& call) {
      return rank == 1 && call.kind == tried.call ? tried.fault : std::nullopt;
    });
  }));
  const Outcome outcome = run_in_process(registry, small_kvcache_job(registry, has_blocks), 2);
  INFO(outcome.summary.error);
  CHECK(outcome.status == (tried.fault ? kExitFailed : 0));
  CHECK(contains(outcome.summary.error, tried.error));
  if (!tried.fault) CHECK(outcome.summary.storage[Operation::kDelete].calls > 0);
  Strings left;
  registry.backends.front()
      .open(Settings(registry.keys()).values("/"), {})
      ->walk(
          "/kv", [&](std::string_view path, uint64_t) { left.emplace_back(path); },
          [](std::string_view) { return true; });
  CHECK(left.empty());
}
