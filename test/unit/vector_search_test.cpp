// The model of a search beside DiskANN's measurements, its way through the graph, and whole searches.

#include <numeric>
#include <set>

#include "../../lib/kinds/vector_search/verdict.hpp"
#include "campaign/campaign.hpp"
#include "config/parse.hpp"
#include "job_support.hpp"
#include "kinds/vector_search.hpp"
#include "storage/faulty.hpp"
#include "storage/simulated.hpp"

using namespace feedbench;

namespace {

namespace vs = vector_search;

/// The nodes that one search has read, by round.
using Rounds = std::vector<std::vector<uint32_t>>;

/// Searches of one segment, which is held in memory.
class Searches {
 public:
  Searches(const vs::IndexShape& shape, const vs::SearchSettings& settings)
      : segment(shape, 0), model(shape, settings), file(segment.file_bytes(), '\0'), walk_(segment, model) {
    segment.image().fill(0, file);
  }

  Rounds search(uint64_t seed) {
    Rounds rounds;
    for (walk_.begin(seed); !walk_.nodes().empty();) {
      rounds.emplace_back(walk_.nodes().begin(), walk_.nodes().end());
      std::vector<Bytes> blocks;
      for (const uint32_t node : rounds.back())
        blocks.push_back(Bytes(file).substr(segment.offset_of(node), segment.block_bytes()));
      walk_.advance(blocks);
    }
    return rounds;
  }

  vs::Segment segment;
  vs::SearchModel model;
  std::string file;

 private:
  vs::Walk walk_;
};

/// With 4 dimensions unless it says otherwise, since only the hottest sectors depend on them.
vs::IndexShape graph_of(uint64_t points, uint64_t degree, uint64_t dimension = 4) {
  return {
      .points = points, .dimension = dimension, .element_type = "float32", .degree = degree, .segments = 1};
}

size_t reads_of(const Rounds& rounds) {
  size_t reads = 0;
  for (const auto& round : rounds) reads += round.size();
  return reads;
}

/// What DiskANN 0.7.0 did, as means over 300 queries or more.
struct MeasuredSearch {
  uint64_t points, degree, list, beam, cached;
  double reads, rounds;
};

/// An index of two segments on simulated storage, on which a read may get a fault.
struct SmallIndex {
  explicit SmallIndex(const FaultPlan& faults = nullptr, bool checks_sums = true)
      : index{.segments = vs::segments_of(shape),
              .paths = {"first", "second"},
              .model = vs::SearchModel(shape, {.search_list = 10, .beam_width = 2}),
              .checks_sums = checks_sums},
        storage(simulated_storage({.files = [this](const std::string& path) {
          return index.segments[path == "first" ? 0 : 1].image();
        }})) {
    if (faults) storage = faulty_storage(std::move(storage), faults);
  }

  [[nodiscard]] vs::LoopResult run(const vs::QueryLoad& load) const {
    std::atomic<uint64_t> answered{0};
    const auto queue = storage->open_queue(index.queue_shape(load.concurrency));
    return vs::QueryLoop(index, *queue, load, Clock::now(), answered).run({});
  }

  vs::IndexShape shape{
      .points = 2001, .dimension = 1012, .element_type = "float32", .degree = 8, .segments = 2};
  vs::SearchedIndex index;
  std::unique_ptr<Storage> storage;
};

}  // namespace

TEST_CASE("searches read as much, and in as many rounds, as DiskANN's") {
  const auto measured = GENERATE(values<MeasuredSearch>({
      {10000, 32, 50, 4, 0, 56.9, 15.5},
      {30000, 32, 20, 2, 0, 25.8, 13.6},
      {100000, 32, 10, 1, 0, 15.1, 15.1},
      {100000, 32, 20, 8, 0, 47.1, 7.5},
      {100000, 32, 50, 2, 0, 56.6, 29.0},
      {100000, 32, 100, 4, 0, 111.1, 28.8},
      {100000, 32, 200, 8, 0, 219.7, 28.6},
      {100000, 32, 20, 2, 10000, 16.6, 10.2},
      {100000, 32, 100, 4, 10000, 79.8, 25.2},
      {5000, 64, 50, 4, 0, 55.5, 15.1},
      {100000, 32, 50, 16, 0, 96.8, 7.54},
      {100000, 32, 20, 8, 100, 34.2, 5.34},
      {100000, 32, 20, 8, 10000, 18.2, 4.1},
      {100000, 32, 200, 8, 30000, 103.5, 24.8},
  }));
  CAPTURE(measured.points, measured.list, measured.beam, measured.cached);
  Searches searches(
      graph_of(measured.points, measured.degree),
      {.search_list = measured.list, .beam_width = measured.beam, .cached_nodes = measured.cached});
  constexpr int kQueries = 500;
  double reads = 0;
  double rounds = 0;
  for (int seed = 0; seed < kQueries; ++seed) {
    const Rounds search = searches.search(seed);
    reads += static_cast<double>(reads_of(search)) / kQueries;
    rounds += static_cast<double>(search.size()) / kQueries;
  }
  CHECK(reads == Approx(measured.reads).epsilon(0.08));
  CHECK(rounds == Approx(measured.rounds).epsilon(0.08));
  CHECK(searches.model.mean_reads() == Approx(reads).epsilon(0.03));
}

TEST_CASE("the hottest sectors get the shares of the reads that DiskANN's get, and no query repeats") {
  Searches searches(graph_of(100000, 32, 128), {.search_list = 100, .beam_width = 4});
  std::vector<double> reads(searches.file.size() / vs::kSectorBytes);
  std::set<Rounds> seen;
  for (int seed = 0; seed < 3000; ++seed) {
    const Rounds search = searches.search(seed);
    seen.insert(search);
    for (const auto& round : search) {
      for (const uint32_t node : round) ++reads[searches.segment.offset_of(node) / vs::kSectorBytes];
    }
  }
  CHECK(seen.size() == 3000);
  std::ranges::sort(reads, std::greater());
  const auto percentage_of_hottest = [&](std::ptrdiff_t sectors) {
    return 100 * std::reduce(reads.begin(), reads.begin() + sectors) /
           std::reduce(reads.begin(), reads.end());
  };
  CHECK(percentage_of_hottest(17) == Approx(3.7).epsilon(0.2));
  CHECK(percentage_of_hottest(167) == Approx(7.3).epsilon(0.2));
  CHECK(percentage_of_hottest(1667) == Approx(21).epsilon(0.2));
}

TEST_CASE("a search begins at the entry, and takes each round's nodes from the bytes of the round before") {
  Searches searches(graph_of(1000, 8), {.search_list = 30, .beam_width = 4});
  // Each node gets the eight numbers after its own as its neighbours, which the generator knows nothing of.
  for (uint32_t node = 0; node < 1000; ++node) {
    constexpr uint64_t kNodeBytes = 52;
    const uint64_t place =
        searches.segment.offset_of(node) + (node % (vs::kSectorBytes / kNodeBytes) * kNodeBytes);
    for (uint32_t position = 0; position < 8; ++position) {
      const uint32_t neighbour = (node + 1 + position) % 1000;
      std::memcpy(&searches.file[place + 20 + (sizeof(neighbour) * position)], &neighbour, sizeof(neighbour));
    }
  }
  const Rounds search = searches.search(1);
  CHECK(search.front() == std::vector{searches.segment.entry_node()});
  for (size_t round = 1; round < search.size(); ++round) {
    CHECK(search[round].size() <= 4);
    for (const uint32_t node : search[round])
      CHECK(std::ranges::any_of(search[round - 1],
                                [&](uint32_t parent) { return (node + 999 - parent) % 1000 < 8; }));
  }
}

TEST_CASE("a search reads no node twice, and with a cache none near the entry") {
  const uint64_t cached = GENERATE(0, 33);
  Searches searches(graph_of(5000, 32), {.search_list = 100, .beam_width = 8, .cached_nodes = cached});
  size_t reads_of_first_neighbour = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const Rounds search = searches.search(seed);
    std::set<uint32_t> nodes;
    for (const auto& round : search) nodes.insert(round.begin(), round.end());
    CHECK(nodes.size() == reads_of(search));
    CHECK(nodes.contains(searches.segment.entry_node()) == (cached == 0));
    reads_of_first_neighbour += nodes.count(searches.segment.neighbour(searches.segment.entry_node(), 0));
  }
  CHECK((reads_of_first_neighbour > 40) == (cached == 0));
}

TEST_CASE("searches end at the limits of their settings") {
  const auto extreme = GENERATE(values<MeasuredSearch>({{3, 2, 1, 1, 0, 0, 0},
                                                        {3, 2, 3, 2, 2, 0, 0},
                                                        {33, 32, 33, 32, 0, 0, 0},
                                                        {200, 128, 128, 128, 180, 0, 0},
                                                        {1000, 2, 1, 1, 1, 0, 0}}));
  CAPTURE(extreme.points, extreme.list, extreme.cached);
  Searches searches(
      graph_of(extreme.points, extreme.degree),
      {.search_list = extreme.list, .beam_width = extreme.beam, .cached_nodes = extreme.cached});
  for (int seed = 0; seed < 100; ++seed) {
    const Rounds search = searches.search(seed);
    CHECK(reads_of(search) <= extreme.points);
    CHECK(std::ranges::all_of(search, [&](const auto& round) { return round.size() <= extreme.beam; }));
  }
}

TEST_CASE("a query searches every segment, and its rounds are those of its longest search") {
  const SmallIndex small;
  const vs::QueryTally tally = small.run({.concurrency = 3, .queries = 200}).tally;
  CHECK(tally.queries == 200);
  CHECK(static_cast<double>(tally.reads) / 200 == Approx(2 * small.index.model.mean_reads()).epsilon(0.03));
  CHECK(static_cast<double>(tally.rounds) / 200 == Approx(small.index.model.mean_rounds()).epsilon(0.12));
  CHECK(tally.waiting_seconds == 0);
}

TEST_CASE("any wrong byte of a sector, or a short read, fails the search and names the offset") {
  // Which call is the third depends on the threads, and one at the end of a range has no bytes to lose.
  const auto fails_later_reads = [](const Fault& fault) {
    return [fault, reads = std::make_shared<std::atomic<int>>()](const StorageCall& call) {
      return call.kind == CallKind::kNext && ++*reads >= 3 ? std::optional(fault) : std::nullopt;
    };
  };
  // The checksum, the vector, the count, a neighbour and the padding.
  for (const uint64_t position : {0, 3, 2000, 4048, 4055, 4095}) {
    const auto flips_each_read = [position](const StorageCall& call) {
      return call.kind == CallKind::kNext ? std::optional<Fault>(FlippedByte{position}) : std::nullopt;
    };
    const auto search = [&](bool checks_sums) {
      return SmallIndex(flips_each_read, checks_sums).run({.queries = 1});
    };
    CAPTURE(position);
    CHECK_THAT(error_of([&] { search(true); }),
               Catch::Matches(R"(.*: the sector at offset \d+ has wrong bytes[^]*)"));
    const bool is_in_neighbours = position == 4048 || position == 4055;
    CHECK(code_of([&] { search(false); }).has_value() == is_in_neighbours);
  }
  CHECK(code_of([&] { return SmallIndex(fails_later_reads(ShortRead())).run({.queries = 9}); }) ==
        ErrorCode::kDamaged);
}

TEST_CASE("a sound sector from another place or another segment has the wrong checksum") {
  const SmallIndex small;
  std::string block(vs::kSectorBytes, '\0');
  small.index.segments[0].image().fill(8192, block);
  CHECK(small.index.segments[0].has_right_checksum(block, 8192));
  CHECK(!small.index.segments[0].has_right_checksum(block, 4096));
  CHECK(!small.index.segments[1].has_right_checksum(block, 8192));
}

TEST_CASE("a rank's threads divide its queries, and all arrive within the run") {
  const std::vector<vs::QueryLoad> loads =
      vs::loads_of_rank({.concurrency = 8, .threads = 3, .query_rate = 10}, 10, 1);
  REQUIRE(loads.size() == 3);
  CHECK(loads[0].concurrency + loads[1].concurrency + loads[2].concurrency == 8);
  CHECK(loads[0].queries + loads[1].queries + loads[2].queries == 100);
  CHECK(loads[0].seed != loads[1].seed);

  const Instant start = Clock::now();
  vs::QuerySource source(loads[0], start);
  CHECK(!source.next_arrival(start + std::chrono::seconds(11)));
  CHECK(source.waiting_at(start) == 0);
  CHECK(source.waiting_at(start + std::chrono::seconds(5)) > 10);
  std::set<uint64_t> seeds;
  while (const auto arrival = source.next_arrival(start)) {
    CHECK(*arrival > start);
    CHECK(*arrival < start + std::chrono::seconds(10));
    seeds.insert(source.take());
  }
  CHECK(seeds.size() == 34);
  CHECK(source.waiting() == 0);
}

TEST_CASE("a latency that grows through the run is no rate that was kept up with") {
  const auto outcome = [](double earlier_mean, double later_mean) {
    return vs::SearchOutcome{.seconds = 10,
                             .tally = {.queries = 200,
                                       .seconds = 100 * (earlier_mean + later_mean),
                                       .later_queries = 100,
                                       .later_seconds = 100 * later_mean}};
  };
  CHECK(outcome(0.01, 0.05).has_kept_up());
  CHECK(outcome(2, 2.2).has_kept_up());
  // 5% too many queries.
  CHECK(!outcome(0.135, 0.385).has_kept_up());
  CHECK(!vs::SearchOutcome{.unanswered = 1}.has_kept_up());
}

TEST_CASE("slow reads are not blamed on a queue in the storage after a standstill, or on a starved client") {
  const auto phase_of = [](const char* name, double read_seconds) {
    Phase phase{.name = name, .seconds = 60};
    for (int query = 0; query < 100; ++query) {
      phase.latencies[vs::kQueryLatency].add(from_seconds(30 * read_seconds));
      phase.io[Operation::kRead].latency.add(from_seconds(read_seconds));
    }
    phase.counters["query_seconds"] = 100 * 30 * read_seconds;
    return phase;
  };
  Run run{.phases = {phase_of(vs::kSearchPhase, 0.01), phase_of(vs::kIdlePhase, 0.001)}};
  Phase& search = run.phases.front();
  const auto blamed = [&] {
    const vs::SearchSettings settings{
        .search_list = 20, .beam_width = 4, .query_rate = 2, .target_seconds = 0.1};
    const vs::SearchModel model(
        {.points = 3000, .dimension = 128, .element_type = "float32", .degree = 32, .segments = 1}, settings);
    const Verdict verdict = vs::judge_search(run, settings, model);
    return verdict.bottleneck + " " + verdict.cause;
  };
  CHECK(blamed() == "storage read_rate");
  search.counters["cpu_wait_share"] = 0.2;
  CHECK(blamed() == "storage read_rate");
  search.counters["cpu_wait_share"] = 0.6;
  CHECK(blamed() == "client_cpu ");
  search.io.load.silences = {{.start = 5, .seconds = 3}};
  CHECK(blamed() == "storage outage");
  search.pauses = {{.start = 5, .seconds = 3}};
  CHECK(blamed() == "pause ");
}

SearchRecord search_for_rate(const Launch& launch) {
  const JobRequest request{.kind = kVectorSearchKind,
                           .settings = Settings::load(builtin_registry().keys(), "diskann-1m", "", true)};
  return find_max(builtin_registry(), request, {.hosts = {"a"}}, launch, [](const std::string&) {}).record;
}

TEST_CASE("find-max reaches in few full runs a storage that sustains a third of what its trials get") {
  const Launch launch = [](const JobRequest& request, const WriterOptions& results) {
    const double rate =
        parse_number(request.settings.values("/").text("vector.query_rate"), Unit::kNone, 0, 1e9);
    const double highest = results.is_trial ? 3000 : 1000;
    return Outcome{
        .summary = {.figures = {{.key = "query_latency_p99_seconds", .value = 0.1 * rate / highest},
                                {.key = "queries_per_second", .value = std::min(rate, highest)}},
                    .rate_figure = "queries_per_second",
                    .met_goal = rate <= highest}};
  };
  const SearchRecord found = search_for_rate(launch);
  const uint64_t answer = found.maximum.value_or(Maximum()).load;
  REQUIRE(found.confirmations.size() > 2);
  CHECK(found.confirmations.size() <= 10);
  CHECK((answer > 840 && answer <= 1000));
  const uint64_t failed = found.confirmations[found.confirmations.size() - 2].load;
  CHECK(found.load_spacing_note() == ", to within " + std::to_string(failed - answer));
}

TEST_CASE("find-max comes within 2% of the highest rate in a few trials, whatever the capacity suggests") {
  const double highest = GENERATE(0.5, 7.0, 230.0, 41000.0);
  const double capacity = highest * GENERATE(0.5, 1.05, 4.0);
  // A backlog can grow for the length of a trial without showing in its p99.
  const bool shows_in_p99 = GENERATE(true, false);
  CAPTURE(highest, capacity, shows_in_p99);
  const Launch launch = [&](const JobRequest& request, const WriterOptions&) {
    const double rate =
        parse_number(request.settings.values("/").text("vector.query_rate"), Unit::kNone, 0, 1e9);
    return Outcome{.summary = {.figures = {{.key = "query_latency_p99_seconds",
                                            .value = shows_in_p99 ? 0.1 * rate / highest : 0.01},
                                           {.key = "queries_per_second", .value = std::min(rate, capacity)}},
                               .rate_figure = "queries_per_second",
                               .goal_earned = shows_in_p99 || rate <= highest,
                               .met_goal = rate <= highest}};
  };
  const SearchRecord found = search_for_rate(launch);
  const auto answer = static_cast<double>(found.maximum.value_or(Maximum{.load = UINT64_MAX}).load);
  CHECK(answer <= highest);
  CHECK(answer >= std::floor(highest / 1.02));
  CHECK(found.trials.size() <= 13);
  CHECK(found.confirmations.size() <= 1);
  CHECK(found.load_spacing_note().empty());
}
