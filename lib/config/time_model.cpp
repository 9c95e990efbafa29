#include "config/time_model.hpp"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "base/error.hpp"
#include "config/value_types.hpp"

namespace feedbench {

Keys TimeModel::keys(const std::string& name, const std::string& help) {
  constexpr double kLongest = 86400;
  const auto seconds = [](double& field) { return number(field, 0, kLongest, Unit::kSeconds); };
  return {
      {name, "0", help + "; seconds or a distribution", seconds(mean), {name + ".mean"}},
      {name + ".stdev", "0", "", seconds(stdev), {name + "_stdev"}},
      {name + ".type", "normal", "", choice(type, {"normal", "uniform", "gamma", "exponential", "poisson"})},
      {name + ".min", "0", "", seconds(min)},
      {name + ".max", "0", "", seconds(max)},
      {name + ".shape", "0", "", seconds(shape)},
      {name + ".scale", "0", "", seconds(scale)},
      {name + ".lam", "0", "", seconds(lam)}};
}

void TimeModel::check(std::string_view name) const {
  const auto needs = [&](bool holds, std::string_view what) {
    if (holds) return;
    throw usage_error(fmt::format("{} is of type {}, which needs {}", name, type, what),
                      "correct the distribution");
  };
  if (type == "uniform") needs(max > 0 && min <= max, "a min and a max that is no lower");
  if (type == "gamma") needs(shape > 0 && scale > 0, "a shape and a scale above 0");
  if (type == "exponential") needs(scale > 0, "a scale above 0");
  if (type == "poisson") needs(lam > 0, "a lam above 0");
  if (type == "normal") needs(min + max + shape + scale + lam == 0, "a mean and a stdev only");
}

double TimeModel::draw(Random& random) const {
  if (type == "uniform") return std::uniform_real_distribution(min, max)(random);
  if (type == "gamma") return std::gamma_distribution(shape, scale)(random);
  if (type == "exponential") return std::exponential_distribution(1 / scale)(random);
  if (type == "poisson") return static_cast<double>(std::poisson_distribution<uint64_t>(lam)(random));
  return stdev == 0 ? mean : std::abs(std::normal_distribution(mean, stdev)(random));
}

double TimeModel::expected() const {
  if (type == "uniform") return (min + max) / 2;
  if (type == "gamma") return shape * scale;
  if (type == "exponential") return scale;
  return type == "poisson" ? lam : mean;
}

}  // namespace feedbench
