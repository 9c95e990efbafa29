#include <algorithm>
#include <random>

#include "base/random.hpp"
#include "base/wire.hpp"
#include "stats/io_stats.hpp"
#include "stats/steps.hpp"
#include "support.hpp"

using namespace feedbench;

TEST_CASE("merged histograms give every percentile within their stated error") {
  Random random(7);
  std::lognormal_distribution<double> nanoseconds(12, 4);
  std::vector<double> all;
  Histogram merged;
  const auto live = std::make_unique<LiveHistogram>();
  for (int rank = 0; rank < 4; ++rank) {
    for (int i = 0; i < 5000; ++i) {
      const Duration latency(static_cast<int64_t>(nanoseconds(random)));
      live->add(latency);
      all.push_back(to_seconds(latency));
    }
    merged.merge(live->take());
  }
  std::ranges::sort(all);
  CHECK(merged.count() == all.size());
  CHECK(merged.max() == all.back());
  for (int thousandths = 1; thousandths <= 1000; ++thousandths) {
    const double share = thousandths / 1000.0;
    const double truth = all[static_cast<size_t>(std::ceil(share * 20000)) - 1];
    REQUIRE(std::abs(merged.percentile(share) - truth) <= truth * Histogram::kRelativeError);
  }
  live->add(Duration::max());
  CHECK(live->take().count() == 1);
}

TEST_CASE("operations have the names that results use") {
  Strings names;
  for (const Operation operation : kOperations) names.emplace_back(name_of(operation));
  CHECK(names == Strings{"open", "read", "write", "sync", "delete"});
}

TEST_CASE("statistics travel between ranks, and merge by operation and by second") {
  const auto live = std::make_unique<LiveHistogram>();
  live->add(std::chrono::seconds(2));
  IoStats one;
  one[Operation::kRead] = {.bytes = 3, .bytes_by_second = {1, 2}, .first_seconds = 0.5};
  one[Operation::kWrite] = {.bytes = 7, .bytes_by_second = {7}, .first_seconds = 0.75};
  IoStats other;
  other[Operation::kRead] = {.bytes = 60, .bytes_by_second = {10, 20, 30}, .first_seconds = 0.25};
  other[Operation::kDelete] = {.latency = live->take(), .first_seconds = 2};

  one.merge(unpack<IoStats>(pack(other)));
  CHECK(one[Operation::kRead].bytes == 63);
  CHECK(one[Operation::kRead].bytes_by_second == std::vector<uint64_t>{11, 22, 30});
  CHECK(one[Operation::kRead].first_seconds == 0.25);
  CHECK(one[Operation::kWrite].bytes == 7);
  CHECK(one[Operation::kWrite].first_seconds == 0.75);
  CHECK(one[Operation::kDelete].latency.max() == 2);
  CHECK(one[Operation::kDelete].first_seconds == 2);
  CHECK(one[Operation::kSync].latency.count() == 0);
}

TEST_CASE("AU leaves out the first step, and throughput does not") {
  const Block block{"block1", 0, 10, {3, 1, 0, 1}, {1, 1, 1, 1}};
  const StepFigures figures = figures_of({&block, 1}, 5, {});
  CHECK(figures.au == Approx(100.0 * 3 / 6));
  CHECK(figures.whole_au == Approx(40));
  CHECK(figures.samples_per_second == Approx(2));
  CHECK(figures.steady_samples_per_second == Approx(15.0 / 6));
  CHECK(figures_of({&block, 1}, 5, {2, 1}).au == Approx(50));
}
