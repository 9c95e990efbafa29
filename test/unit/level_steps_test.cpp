#include "report/level_steps.hpp"

#include <random>

#include "base/random.hpp"
#include "catch.hpp"

using namespace feedbench;

namespace {

/// Of 500 histories with that noise around `levels`, how many have their steps at exactly the `wanted`
/// nights.
int histories_with_steps_at(const std::vector<size_t>& wanted, const std::vector<double>& levels,
                            double noise, size_t runs = 1) {
  Random random(21);
  std::normal_distribution<double> factor(1, noise);
  int right = 0;
  for (int history = 0; history < 500; ++history) {
    std::vector<std::vector<double>> nights;
    for (const double level : levels) {
      nights.emplace_back(runs);
      for (double& value : nights.back()) value = level * factor(random);
    }
    std::vector<size_t> found;
    for (const LevelStep& step : find_level_steps(nights, 0.03)) found.push_back(step.night);
    if (found == wanted) ++right;
  }
  return right;
}

/// Thirty nights, of which those from `begin` up to `end` are 8% lower.
std::vector<double> month_with_loss(size_t begin, size_t end) {
  std::vector<double> levels(30, 100);
  for (size_t night = begin; night < end; ++night) levels[night] = 92;
  return levels;
}

}  // namespace

TEST_CASE("noise alone marks no step in a history") {
  for (const double noise : {0.01, 0.03, 0.1}) {
    CHECK(histories_with_steps_at({}, month_with_loss(0, 0), noise) >= 490);
    CHECK(histories_with_steps_at({}, std::vector<double>(5, 100), noise, 3) >= 490);
  }
}

TEST_CASE("a step of 8% is marked at its night") {
  CHECK(histories_with_steps_at({20}, month_with_loss(20, 30), 0.01) >= 485);
  CHECK(histories_with_steps_at({29}, month_with_loss(29, 30), 0.01) >= 485);
  CHECK(histories_with_steps_at({10, 20}, month_with_loss(10, 20), 0.01) >= 485);
  CHECK(histories_with_steps_at({15, 16}, month_with_loss(15, 16), 0.01) >= 450);
  CHECK(histories_with_steps_at({2}, {100, 100, 92}, 0.005, 3) >= 485);
}

TEST_CASE("a history that is too short, flat or zero has no step") {
  CHECK(find_level_steps({}, 0.03).empty());
  CHECK(find_level_steps({{100}, {100}, {50}}, 0.03).empty());
  CHECK(find_level_steps(std::vector<std::vector<double>>(30, {7}), 0.03).empty());
  CHECK(find_level_steps(std::vector<std::vector<double>>(30, {0}), 0.03).empty());
}
