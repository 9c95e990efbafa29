#include "config/workload.hpp"

#include <cmath>
#include <random>

#include "base/files.hpp"

namespace feedbench {

bool Workload::uses_s3() const {
  return (has_files() && is_address(dataset.folder)) ||
         (!simulated() && workflow.checkpoint && is_address(checkpoint.folder));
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
