// How sets of runs are told apart, and which setting a sweep recommends.

#include "../../lib/campaign/sweep_result.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

struct SweptThreads {
  double threads = 0;
  std::vector<double> rates;
  bool meets_goal = true;
};

SweepResult judged(const std::vector<SweptThreads>& points) {
  SweepResult sweep{.axes = {"threads"}};
  for (const auto& [threads, rates, meets_goal] : points) {
    PointResult point{.values = {std::to_string(threads)}, .numbers = {threads}};
    for (const double rate : rates) {
      point.summaries.push_back({.figures = {{.key = "rate", .value = rate}},
                                 .rate_figure = "rate",
                                 .goal = Goal(),
                                 .met_goal = meets_goal});
    }
    sweep.points.push_back(point);
  }
  judge_sweep(sweep);
  return sweep;
}

}  // namespace

TEST_CASE("the spread of a ratio is that of Welch's test") {
  // Both variances are 1, so there are 4 degrees of freedom, and the standard error is the root of 2/3.
  const std::vector<double> baseline{99, 100, 101};
  const Ratio ratio = ratio_of(std::vector<double>{91, 92, 93}, baseline, 0.01).value_or(Ratio());
  CHECK(std::abs(ratio.value - 0.92) < 1e-9);
  CHECK(std::abs(ratio.spread.value_or(0) - (2.776 * std::sqrt(2.0 / 3) / 100)) < 1e-6);
  CHECK(ratio.is_beyond_spread());
  CHECK(ratio_of(baseline, baseline, 0.5).value_or(Ratio()).spread == 0.5);
  CHECK(!ratio_of(std::vector<double>{1}, baseline, 0).value_or(Ratio()).is_beyond_spread());
  CHECK(!ratio_of(baseline, std::vector<double>{0, 0}, 0));
}

TEST_CASE("a run that is far out hides no loss that all runs show, and makes none that they do not") {
  const auto differs = [](const std::vector<double>& values, const std::vector<double>& baseline) {
    return ratio_of(values, baseline, 0.01).value_or(Ratio()).is_beyond_spread();
  };
  CHECK(differs({92, 91, 45}, {99, 100, 101}));
  CHECK(differs({1, 1}, {6, 7}));
  CHECK(!differs({99.8, 99.7, 60}, {99.9, 100, 100.1}));
  CHECK(!differs({90, 94}, {98, 102}));
}

TEST_CASE("a sweep recommends the knee, in whatever order it was listed") {
  const SweepResult sweep = judged({{.threads = 32, .rates = {100, 101, 100}},
                                    {.threads = 8, .rates = {98, 99, 98}},
                                    {.threads = 16, .rates = {100, 100, 100}},
                                    {.threads = 4, .rates = {95, 95, 95}}});
  CHECK(sweep.best == 0);
  CHECK(sweep.recommended == 1);
  CHECK(sweep.warnings.empty());
}

TEST_CASE("noise does not make a sweep recommend a setting that is far worse") {
  const SweepResult sweep = judged({{.threads = 1, .rates = {60, 90}}, {.threads = 2, .rates = {90, 110}}});
  CHECK(sweep.recommended == 1);
  CHECK(contains(sweep.warnings.at(0), "uncertain"));
}

TEST_CASE("a sweep recommends no setting that misses the goal while another meets it") {
  const SweepResult sweep = judged({{.threads = 1, .rates = {100, 100}, .meets_goal = false},
                                    {.threads = 2, .rates = {99, 99}},
                                    {.threads = 4, .rates = {120, 120}, .meets_goal = false}});
  CHECK((sweep.best == 1 && sweep.recommended == 1));
}
