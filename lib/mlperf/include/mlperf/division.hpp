#pragma once

#include "bench/registry.hpp"
#include "mlperf/edition.hpp"

namespace feedbench {

/// Judges the values of the settings, however they came about, against the built-in workload of their name.
/// `job` is what they resolve to.
Division judge_division(const Edition& edition, const Registry& registry, const Settings& settings,
                        const Job& job);

/// Throws a usage error when the settings go beyond what "closed" or "open" allows.
void check_category(const Edition& edition, const Registry& registry, const Settings& settings,
                    const Job& job, std::string_view category);

/// The same for the number of ranks, where the job names a category.
void check_ranks_of_category(const Division& division, const Registry& registry, const Job& job,
                             uint64_t ranks);

/// The division, with the checks of the job's kind and of its clients.
Assessment assess(const Division& by_settings, const Registry& registry, const Job& job,
                  const Clients& clients);

/// The checks that fail, in one sentence. Empty when none does.
std::string objections(const Assessment& assessment);

/// Whether a key says only where or how a run was carried out, and nothing of the work or its tuning.
bool is_incidental(std::string_view key);

}  // namespace feedbench
