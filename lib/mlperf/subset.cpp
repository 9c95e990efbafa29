#include "mlperf/subset.hpp"

#include <map>

namespace feedbench {

Strings subset_overrides(const Settings& settings, uint64_t ranks) {
  constexpr uint64_t kSubsetRanks = 8;
  const std::map<std::string, std::string> data_parallelism{
      {"llama3-70b", "8"}, {"llama3-405b", "2"}, {"llama3-1t", "2"}};
  if (ranks != kSubsetRanks || !settings.is_builtin() || !data_parallelism.contains(settings.name()))
    return {};
  return {"checkpoint.mode=subset", "model.parallelism.data=" + data_parallelism.at(settings.name())};
}

}  // namespace feedbench
