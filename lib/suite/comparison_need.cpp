#include "comparison_need.hpp"

#include <algorithm>

#include "report/limits.hpp"
#include "wording.hpp"

namespace feedbench {
namespace {

/// By the runs where they enclose the limit, and otherwise by the throughput.
uint64_t fewest_too_many(const CarriedLoad& load) {
  const bool is_estimate = load.certainty == CarriedLoad::Certainty::kEstimated;
  if (load.failed && (load.passed > 0 || !is_estimate)) return *load.failed;
  if (!is_estimate) return std::max(load.maximum, static_cast<uint64_t>(load.capacity)) + 1;
  // An estimate may be a tenth too low.
  return std::min(load.maximum + (load.maximum / 10) + 1, load.failed.value_or(UINT64_MAX));
}

Feeding feeding_of(const ComparedSuite& system, const std::string& name,
                   std::span<const ComparedSuite> systems) {
  const PartRecord* part = system.find_part(name);
  if (part == nullptr || !part->load) return {.workload = name};
  const auto does_other_work = [&](const ComparedSuite& other) {
    const PartRecord* namesake = other.find_part(name);
    return namesake != nullptr && !unequal_work_of(*part, *namesake).empty();
  };
  if (std::ranges::any_of(systems, does_other_work)) return {.workload = name, .is_unequal_work = true};

  const CarriedLoad& load = *part->load;
  return {.workload = name,
          .maximum = load.maximum,
          .passed = load.passed,
          .too_many = fewest_too_many(load),
          .is_storage_limit = owner_of_limit(part->bottleneck) == LimitOwner::kStorage && !load.may_be_higher,
          .capacity = load.capacity,
          .may_be_cached = may_be_cached(system.record, *part) || !system.record.storage_cache_bytes};
}

}  // namespace

Need judge_need(std::span<const ComparedSuite> systems, uint64_t accelerators) {
  Strings training_names;
  for (const ComparedSuite& system : systems) {
    for (const PartRecord& part : system.record.parts) {
      if (part.kind == kTrainKind && !has(training_names, part.name)) training_names.push_back(part.name);
    }
  }
  if (training_names.empty())
    throw usage_error("--need counts the accelerators of training, and no suite has such a part",
                      "leave it out");

  Need need{.accelerators = accelerators};
  for (const ComparedSuite& system : systems) {
    std::vector<Feeding> feedings;
    for (const std::string& name : training_names) feedings.push_back(feeding_of(system, name, systems));
    need.judge(system.name, feedings);
  }
  return need;
}

}  // namespace feedbench
