#include "../../lib/suite/carried_load.hpp"
#include "../../lib/suite/flat_out_limit.hpp"
#include "../../lib/suite/plan.hpp"
#include "catch.hpp"

using namespace feedbench;

namespace {

using Certainty = CarriedLoad::Certainty;

Goal goal_of_ranks() {
  return {.label = "AU", .unit = "%", .threshold = 90, .load = {.noun = "accelerator"}};
}

Goal goal_of_rate() {
  return {.label = "p99",
          .unit = "s",
          .threshold = 0.1,
          .direction = Goal::Direction::kAtMost,
          .load = {.noun = "query per second", .key = "rate"}};
}

Search search_so_far(uint64_t passed, std::optional<uint64_t> failed) {
  return {.highest_passed = passed, .lowest_failed = failed};
}

Search complete_search(uint64_t passed, std::optional<uint64_t> failed) {
  Search search = search_so_far(passed, failed);
  search.record.maximum = Maximum{.load = passed};
  return search;
}

void check_load(const CarriedLoad& load, uint64_t maximum, Certainty certainty) {
  CHECK(load.maximum == maximum);
  CHECK(name_of(load.certainty) == name_of(certainty));
}

/// Files of 1 MiB, of which it needs ten.
class MiBFiles final : public SuiteGuide {
 public:
  explicit MiBFiles(FlatOutWork work = {}) : work_(work) {}
  [[nodiscard]] uint64_t ranks(uint64_t /*boost*/) const override { return 1; }
  [[nodiscard]] SizedWorkload with_size(double bytes) const override {
    const auto files = std::max<uint64_t>(static_cast<uint64_t>(std::round(bytes / kMiB)), 10);
    return {.bytes = static_cast<double>(files * kMiB), .files = files};
  }
  [[nodiscard]] FlatOutWork flat_out_work() const override { return work_; }
  [[nodiscard]] Strings flat_out(double /*seconds*/, uint64_t /*boost*/) const override { return {}; }
  [[nodiscard]] Throughput throughput(const Summary& /*summary*/) const override { return {}; }

 private:
  FlatOutWork work_;
};

}  // namespace

TEST_CASE("a suite calls a number of accelerators no more certain than its runs make it") {
  const auto load = [](const Capacity& capacity, const std::optional<Search>& search) {
    return carried_load(goal_of_ranks(), 2, capacity, search);
  };
  check_load(load({.load = 8.7}, std::nullopt), 8, Certainty::kEstimated);
  check_load(load({.load = 0.4}, std::nullopt), 0, Certainty::kEstimated);
  check_load(load({.load = 8.7}, search_so_far(8, std::nullopt)), 8, Certainty::kProbed);
  check_load(load({.load = 8.7}, search_so_far(4, 8)), 7, Certainty::kEstimated);
  check_load(load({.load = 8.7}, complete_search(6, 8)), 6, Certainty::kConfirmed);
  // The data allowed no more than 4, which is no limit of the storage.
  check_load(load({.load = 8.7}, complete_search(4, std::nullopt)), 8, Certainty::kEstimated);
  // Under latency more readers get more, although none of them gets enough.
  check_load(load({.load = 6, .first_load = 1.5, .starved_ranks = 2}, std::nullopt), 0,
             Certainty::kEstimated);
  check_load(load({.load = 2.1, .first_load = 1.9, .starved_ranks = 2}, std::nullopt), 1,
             Certainty::kEstimated);

  CHECK(load({.load = 8.7, .may_be_higher = true}, search_so_far(8, std::nullopt)).may_be_higher);
  CHECK_FALSE(load({.load = 8.7, .may_be_higher = true}, search_so_far(6, 8)).may_be_higher);
  // A run has passed well above what the throughput seemed to allow.
  CHECK(load({.load = 8.7}, search_so_far(10, std::nullopt)).may_be_higher);
  CHECK_FALSE(load({.load = 8.7}, search_so_far(8, std::nullopt)).may_be_higher);
}

TEST_CASE("a suite takes a rate for carried only where a run has passed, and counts all hosts") {
  const auto load = [](double capacity, const std::optional<Search>& search) {
    return carried_load(goal_of_rate(), 4, {.load = capacity}, search);
  };
  check_load(load(1000, complete_search(150, 153)), 600, Certainty::kConfirmed);
  check_load(load(1000, search_so_far(137, 206)), 548, Certainty::kProbed);
  check_load(load(1000, search_so_far(0, 137)), 547, Certainty::kUpperBound);
  check_load(load(1000, std::nullopt), 1000, Certainty::kUpperBound);
  check_load(load(1000, complete_search(0, 1)), 0, Certainty::kProbed);
  check_load(load(0.3, std::nullopt), 0, Certainty::kEstimated);
  CHECK(load(1000, search_so_far(137, std::nullopt)).may_be_higher);
}

TEST_CASE("a part's data is sized by whichever binds first") {
  const Speeds speeds{.write = 100 * kMiB, .read = 200 * kMiB};
  const auto check = [&](const MiBFiles& guide, bool is_generated, const Room& room, uint64_t mib,
                         SizeLimit limit) {
    const PartPlan plan = plan_part(guide, is_generated, 100, room, speeds);
    CHECK(plan.obstacle.empty());
    CHECK(plan.sized.files == mib);
    CHECK(static_cast<int>(plan.size_limit) == static_cast<int>(limit));
  };
  const MiBFiles timed;
  constexpr double kPlenty = 1e6 * kMiB;
  check(timed, true, {.wanted_bytes = 2450 * kMiB}, 2450, SizeLimit::kNone);
  // Three probes of 4 s need more than the caches ask for.
  check(timed, true, {.wanted_bytes = 100 * kMiB}, 2400, SizeLimit::kNone);
  check(timed, true, {.wanted_bytes = kPlenty}, 2500, SizeLimit::kTime);
  check(timed, true, {.wanted_bytes = kPlenty, .free_bytes = 1000 * kMiB}, 500, SizeLimit::kSpace);
  check(timed, true, {.wanted_bytes = kPlenty, .free_files = 600}, 300, SizeLimit::kSpace);
  check(timed, true, {.wanted_bytes = kPlenty, .most_bytes = 64 * kMiB}, 64, SizeLimit::kSuiteFile);
  // Three saves and loads in 70 s.
  check(MiBFiles({.is_timed = false, .writes = 1, .reads = 1}), false, {.wanted_bytes = kPlenty}, 1556,
        SizeLimit::kTime);

  CHECK(contains(plan_part(timed, true, 100, {.free_bytes = 18 * kMiB}, speeds).obstacle,
                 "free space is 9.00 MiB"));
  CHECK(contains(plan_part(timed, true, 5, {}, Speeds{.write = kMiB, .read = kMiB}).obstacle,
                 "would take 10.0 s"));
}

TEST_CASE("a flat-out run without a verdict blames the storage only if the clients had room") {
  const auto limit = [](double mib_per_second, double cpu_busy, uint64_t network_bytes,
                        double own_cpu_seconds = 4) {
    HostSummary host{.cpu_busy_percentage = cpu_busy, .links = {{.megabits = 1000}, {.megabits = 100'000}}};
    host.use.bytes_read = kGiB;
    host.use.usage.network_bytes = network_bytes;
    host.use.cpu_seconds = own_cpu_seconds;
    Summary summary{.hosts = {host, host}, .folders = {{.mount = {.type = "nfs4"}}}, .host_count = 2};
    // Each host has had 8 s of CPU time.
    summary.machines.cpus = {4, 4};
    summary.storage[Operation::kRead] = {.bytes = 2 * kGiB, .mib_per_second = 1024};
    return limit_of_flat_out_run(summary, {.mib_per_second = mib_per_second}).bottleneck;
  };
  CHECK(limit(22'000, 40, kGiB) == "client_network");
  CHECK(limit(22'000, 40, 0) == "storage");
  CHECK(limit(12'000, 40, kGiB) == "storage");
  CHECK(limit(12'000, 95, kGiB) == "client_cpu");
  CHECK(limit(12'000, 95, kGiB, 0.5) == "storage");
}

TEST_CASE("each direction of a link has its whole speed") {
  const auto limit = [](double reads, double writes) {
    // 1192 MiB/s.
    HostSummary host{.links = {{.megabits = 10'000}}};
    host.use.usage.network_bytes = kGiB;
    Summary summary{.hosts = {host}, .folders = {{.mount = {.type = "nfs4"}}}, .host_count = 1};
    summary.machines.cpus = {4};
    summary.storage[Operation::kRead].mib_per_second = reads;
    summary.storage[Operation::kWrite].mib_per_second = writes;
    const Rate both{.mib_per_second = reads + writes, .traffic = Rate::Traffic::kReadsAndWrites};
    return limit_of_flat_out_run(summary, both).bottleneck;
  };
  CHECK(limit(1120, 200) == "client_network");
  CHECK(limit(200, 1120) == "client_network");
  CHECK(limit(930, 170) == "storage");
}

TEST_CASE("saves and loads are each held against the CPUs of their own time") {
  HostSummary busy{.cpu_busy_percentage = 95};
  busy.use.cpu_seconds = 3;
  const HostSummary idle{.cpu_busy_percentage = 10};
  const auto limits = [](const HostSummary& in_saves, const HostSummary& in_loads) {
    Summary summary{.hosts = {in_loads}, .hosts_in_saves = {in_saves}, .folders = {{}}, .host_count = 1};
    summary.machines.cpus = {4};
    summary.storage[Operation::kRead] = {.bytes = kGiB, .mib_per_second = 1024};
    summary.storage[Operation::kWrite] = {.bytes = kGiB, .mib_per_second = 512};
    const Rate saves{.mib_per_second = 512, .traffic = Rate::Traffic::kSaves};
    return Strings{limit_of_flat_out_run(summary, saves).bottleneck,
                   limit_of_flat_out_run(summary, {.mib_per_second = 1024}).bottleneck};
  };
  CHECK(limits(idle, busy) == Strings{"storage", "client_cpu"});
  CHECK(limits(busy, idle) == Strings{"client_cpu", "storage"});
}
