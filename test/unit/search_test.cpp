// find-max and --runs. No job is launched: a formula stands in for the storage, and gives each job its AU.

#include <cmath>

#include "campaign/campaign.hpp"
#include "config/parse.hpp"
#include "job_support.hpp"
#include "mlperf/dlio_summary.hpp"

using namespace feedbench;

namespace {

/// What a job was launched with.
struct Launched {
  double ranks = 0;
  double threads = 0;
  double steps = 0;  ///< The limit on the steps of an epoch, or -1 for none.

  [[nodiscard]] bool is_full_run() const { return steps == -1; }
};

/// The AU that passes in the workload of these tests, in percent.
constexpr double kTargetAu = 90;

Outcome outcome_with_ceiling(double accelerators) {
  return {.summary = {.figures = {{.key = kCeilingRateFigure, .value = 3000 * accelerators},
                                  {.key = kCeilingAcceleratorsFigure, .value = accelerators}}}};
}

/// Storage whose behaviour is a formula.
struct Formula {
  /// The AU of a job, in percent. A negative value makes the job fail.
  std::function<double(const Launched&)> au;
  std::function<bool(const Launched&)> steady = [](const Launched&) { return true; };
  std::string advice = "Raise reader.read_threads.";  ///< Of every job's verdict.
  /// The accelerators that so many ranks could feed flat out. Without it, such a job gives no ceiling.
  std::function<double(double ranks)> ceiling;
  std::vector<Launched> launches;  ///< Every paced job so far, in order.

  /// Runs find-max for unet3d on this storage; on one host, unless `options` name others.
  Search search(const std::string& overrides = "", SearchOptions options = {}) {
    const Launch launch = [&](const JobRequest& request, const WriterOptions&) {
      const Values values = request.settings.values("/");
      const auto number = [&](const char* key) {
        return parse_number(values.text(key), Unit::kNone, -1, 1e12);
      };
      const Launched job{.ranks = static_cast<double>(request.options.ranks),
                         .threads = number("reader.read_threads"),
                         .steps = number("train.total_training_steps")};
      if (values.get<FlatOutSettings>().is_on)
        return ceiling ? outcome_with_ceiling(ceiling(job.ranks)) : Outcome();
      launches.push_back(job);
      const double value = std::min(au(job), 100.0);
      if (value < 0) return Outcome{.status = kExitFailed};
      return Outcome{
          .summary = {.figures = {{.key = kAuFigure, .value = value}},
                      .verdict = {.bottleneck = "storage", .more_in_flight_helps = true, .advice = advice},
                      .steady = steady(job),
                      .met_goal = value >= kTargetAu,
                      .ranks = request.options.ranks}};
    };
    if (options.hosts.empty()) options.hosts = {"a"};
    const JobRequest request{.kind = kTrainKind,
                             .settings = settings_of("unet3d", "dataset.num_files_train=1e6 " + overrides)};
    return find_max(builtin_registry(), request, options, launch, [](const std::string&) {});
  }
};

/// Storage that can feed that number of accelerators at 100% AU.
Formula feeding(double accelerators) {
  return {.au = [accelerators](const Launched& job) { return 100 * accelerators / job.ranks; }};
}

Maximum maximum_of(const Search& found) {
  REQUIRE(found.record.maximum);
  return found.record.maximum.value_or(Maximum());
}

}  // namespace

TEST_CASE("the search lands on the arithmetic, in few trials, and a full run confirms it") {
  for (const double capacity : {0.5, 1.0, 3.3, 9.5, 64.0, 700.7}) {
    Formula storage = feeding(capacity);
    const Search found = storage.search();
    const auto most = static_cast<uint64_t>(capacity / 0.9);
    INFO(capacity);
    CHECK(maximum_of(found).ranks == most);
    CHECK(maximum_of(found).limited_by == "storage");
    // Growth by four to the first trial that shows the limit, and then one on each side of it.
    CHECK(found.record.trials.size() <= 3 + std::ceil(std::log(capacity + 1) / std::log(4)));
    CHECK(found.record.confirmations.size() == (most > 0 ? 1 : 0));
    CHECK(storage.launches.back().is_full_run() == (most > 0));
  }
}

TEST_CASE("the search adds ranks flat out until they read no more, and then starts at the ceiling") {
  for (const double capacity : {1.5, 7.5, 64.0, 700.7}) {
    Formula storage = feeding(capacity);
    storage.ceiling = [capacity](double ranks) { return std::min(1.6 * ranks, capacity); };
    const Search found = storage.search();
    const auto most = static_cast<uint64_t>(capacity / 0.9);
    INFO(capacity);
    CHECK(found.record.ceiling.value_or(Ceiling()).accelerators == capacity);
    CHECK(maximum_of(found).ranks == most);
    REQUIRE(found.record.trials.size() == 2);
    CHECK(found.record.trials[0].ranks == most);
  }
}

TEST_CASE("a ceiling that is wrong costs the search only trials") {
  for (const double ceiling : {0.1, 3.0, 1e5}) {
    Formula storage = feeding(18);
    storage.ceiling = [ceiling](double) { return ceiling; };
    CHECK(maximum_of(storage.search()).ranks == 20);
    CHECK(std::ranges::max(storage.launches, {}, &Launched::ranks).ranks <= 64);
  }
}

TEST_CASE("a ceiling that is still rising at the user's cap is not called reached") {
  Formula storage = feeding(1e6);
  storage.ceiling = [](double ranks) { return 2 * ranks; };
  const Ceiling found = storage.search("", {.most = 10}).record.ceiling.value_or(Ceiling());
  CHECK((found.ranks == 10 && !found.is_reached));
}

TEST_CASE("the search goes in steps of one accelerator a host") {
  Formula storage = feeding(18);
  CHECK(maximum_of(storage.search("", {.hosts = {"a", "b", "c"}})).ranks == 18);
  for (const Launched& job : storage.launches) CHECK(std::fmod(job.ranks, 3) == 0);
  check_error([&] { storage.search("", {.hosts = {"a", "b", "c"}, .most = 2}); },
              "below the number of hosts");
}

TEST_CASE("the search ends soon where AU does not fall in proportion") {
  for (const double above : {0.0, 89.9}) {
    Formula cliff{.au = [above](const Launched& job) { return job.ranks <= 333 ? 100 : above; }};
    const Search found = cliff.search();
    CHECK(maximum_of(found).ranks == 333);
    CHECK(found.record.trials.size() <= 30);
  }
}

TEST_CASE("the search says when the user's cap or the dataset was the limit") {
  Formula storage = feeding(1e6);
  const Maximum capped = maximum_of(storage.search("", {.most = 10}));
  CHECK((capped.ranks == 10 && capped.limited_by == "max_accelerators"));
  // Four read threads and two batches of prefetch need 24 steps of 7 samples.
  const Maximum small = maximum_of(storage.search("dataset.num_files_train=1000"));
  CHECK((small.ranks == 5 && small.limited_by == "dataset_size"));
  check_error([&] { storage.search("dataset.num_files_train=100"); }, "each accelerator needs 24 steps");
  check_error([&] { storage.search("train.computation_time=0"); }, "no AU to meet");
  check_error([&] { storage.search("dataset.keep_files=false"); }, "reads the dataset many times");
}

TEST_CASE("the search begins below the ranks that the workload's checkpoints need") {
  CHECK(maximum_of(feeding(1e6).search("model.parallelism.tensor=2", {.most = 8})).ranks == 8);
}

TEST_CASE("the search for goodput climbs past a trial that has not saved") {
  const Launch launch = [](const JobRequest& request, const WriterOptions&) {
    const uint64_t ranks = request.options.ranks;
    const bool has_saved = ranks > 1;
    const double goodput = ranks == 2 ? 90 : 99;
    return Outcome{.summary = {.figures = {{.key = kGoodputFigure, .value = goodput}},
                               .goal_earned = has_saved,
                               .met_goal = has_saved && goodput >= 95,
                               .ranks = ranks}};
  };
  const JobRequest request{
      .kind = kTrainKind,
      .settings = settings_of("unet3d", "dataset.num_files_train=1e6 metric.goodput=0.95")};
  const Search found =
      find_max(builtin_registry(), request, {.hosts = {"a"}, .most = 4}, launch, [](const std::string&) {});
  CHECK(maximum_of(found).ranks == 4);
}

TEST_CASE("a full run that fails lowers the answer") {
  Formula storage{.au = [](const Launched& job) { return 100 * (job.is_full_run() ? 9 : 18) / job.ranks; }};
  const Search found = storage.search();
  CHECK(maximum_of(found).ranks == 10);
  REQUIRE(found.record.confirmations.size() == 2);
  CHECK(found.record.confirmations[0].ranks == 20);
}

TEST_CASE("a trial that is not steady is doubled, three times at most") {
  Formula storage = feeding(1e6);
  storage.steady = [](const Launched& job) { return job.steps >= 96; };
  CHECK(storage.search("", {.most = 1}).record.trials.at(0).steady);
  // Trials of 24, 48 and 96 steps, and the full run.
  CHECK(storage.launches.size() == 3 + 1);
  CHECK(storage.launches[2].steps == 96);
  storage.launches.clear();
  storage.steady = [](const Launched&) { return false; };
  CHECK(!storage.search("", {.most = 1}).record.trials.at(0).steady);
  CHECK(storage.launches.size() == 4 + 1);
}

TEST_CASE("the search doubles the read threads only while that helps") {
  Formula latency{
      .au = [](const Launched& job) { return std::min(job.threads * 6.25, 100 * 9.5 / job.ranks); }};
  CHECK(maximum_of(latency.search()).ranks == 0);
  const Maximum tuned = maximum_of(latency.search("", {.tune = true}));
  CHECK(tuned.ranks == 10);
  CHECK(tuned.tuned_value == 16);
  CHECK(latency.launches.back().threads == 16);
  const auto promises_help = [](const Search& found) {
    return found.record.verdict.value_or(Verdict()).more_in_flight_helps == true;
  };
  CHECK(promises_help(feeding(9.5).search()));
  CHECK(!promises_help(feeding(9.5).search("", {.tune = true})));
  Formula untried = feeding(9.5);
  untried.advice = "Raise reader.prefetch_size.";
  CHECK(promises_help(untried.search("", {.tune = true})));
}

TEST_CASE("a job that fails ends the search with no answer") {
  Formula storage{.au = [](const Launched& job) { return job.ranks < 16 ? 100 : -1; }};
  const Search found = storage.search();
  CHECK(found.status == kExitFailed);
  CHECK(found.record.status == Status::kFailed);
  CHECK(!found.record.maximum);
  CHECK(found.record.trials.size() == 2);
}

TEST_CASE("a job fails that finds other storage than the first of its series") {
  std::string type = "nfs4";
  const Launch launch = [&](const JobRequest&, const WriterOptions&) {
    return Outcome{.summary = {.folders = {{.path = "/mnt/saved", .mount = {.type = type}}}}};
  };
  const JobRequest request{.kind = kTrainKind, .settings = settings_of("unet3d", "")};
  CampaignLaunch launch_next({}, launch);
  CHECK(launch_next(request, {}).status == 0);
  CHECK(launch_next(request, {}).status == 0);
  type = "ext4";
  CHECK(launch_next(request, {}).status == kExitFailed);
}
