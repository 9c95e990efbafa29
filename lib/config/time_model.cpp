#include "config/time_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

using Distribution = TimeModel::Distribution;

EnumSpellings<Distribution> distribution_spellings() {
  return {{"normal", Distribution::kNormal},
          {"uniform", Distribution::kUniform},
          {"gamma", Distribution::kGamma},
          {"exponential", Distribution::kExponential},
          {"poisson", Distribution::kPoisson}};
}

std::string distribution_name(Distribution type) {
  const auto spellings = distribution_spellings();
  return std::ranges::find(spellings, type, &EnumSpelling<Distribution>::value)->word;
}

}  // namespace

Keys TimeModel::keys(const std::string& name, const std::string& help) {
  constexpr double kSecondsInADay = 86400;
  const auto seconds = [](double& field) { return number(field, 0, kSecondsInADay, Unit::kSeconds); };
  // The parameters have no help of their own, which keeps them off the reference page.
  return {{name, "0", help + "; seconds or a distribution", seconds(mean), {name + ".mean"}},
          {name + ".stdev", "0", "", seconds(stdev), {name + "_stdev"}},
          {name + ".type", "normal", "", choice_of_enum(type, distribution_spellings())},
          {name + ".min", "0", "", seconds(min)},
          {name + ".max", "0", "", seconds(max)},
          {name + ".shape", "0", "", seconds(shape)},
          {name + ".scale", "0", "", seconds(scale)},
          {name + ".lam", "0", "", seconds(lam)}};
}

void TimeModel::check(std::string_view name) const {
  const auto require = [&](bool holds, std::string_view parameters) {
    if (holds) return;
    throw usage_error(
        fmt::format("{} is of type {}, which needs {}", name, distribution_name(type), parameters),
        "correct the distribution");
  };
  switch (type) {
    case Distribution::kNormal:
      require(min == 0 && max == 0 && shape == 0 && scale == 0 && lam == 0, "a mean and a stdev only");
      break;
    case Distribution::kUniform:
      require(max > 0 && min <= max, "a min and a max that is no lower");
      break;
    case Distribution::kGamma:
      require(shape > 0 && scale > 0, "a shape and a scale above 0");
      break;
    case Distribution::kExponential:
      require(scale > 0, "a scale above 0");
      break;
    case Distribution::kPoisson:
      require(lam > 0, "a lam above 0");
      break;
  }
}

double TimeModel::draw(Random& random) const {
  switch (type) {
    case Distribution::kUniform:
      return std::uniform_real_distribution(min, max)(random);
    case Distribution::kGamma:
      return std::gamma_distribution(shape, scale)(random);
    case Distribution::kExponential:
      return std::exponential_distribution(1 / scale)(random);
    case Distribution::kPoisson:
      return static_cast<double>(std::poisson_distribution<uint64_t>(lam)(random));
    case Distribution::kNormal:
      break;
  }
  if (stdev == 0) return mean;
  const double drawn = std::normal_distribution(mean, stdev)(random);
  return std::abs(drawn);
}

double TimeModel::expected() const {
  switch (type) {
    case Distribution::kUniform:
      return (min + max) / 2;
    case Distribution::kGamma:
      return shape * scale;
    case Distribution::kExponential:
      return scale;
    case Distribution::kPoisson:
      return lam;
    case Distribution::kNormal:
      break;
  }
  return mean;
}

}  // namespace feedbench
