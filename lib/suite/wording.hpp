#pragma once

// The words for a suite's figures, for a reader who knows nothing of feedbench. The terminal, the page and a
// comparison share them.

#include "plan.hpp"

namespace feedbench {

/// A rate in MiB/s, in the unit that suits it: "1.46 GiB/s".
std::string format_throughput(double mib_per_second);

/// What a complete part's storage carries: "about 8 accelerators" or "loads llama3-8b (15.0 GiB) in 9.1 s".
std::string describe_carried(const PartRecord& part);
/// Its rates: "reads at 1.46 GiB/s".
std::string describe_rates(const PartRecord& part);
/// Completes "limited by …", for its maximum or else for each of its rates.
std::string describe_limits(const PartRecord& part);
/// How well its maximum or its throughput is known, in a few words.
std::string describe_certainty(const PartRecord& part);
/// All of that in a line or, for a part that is not complete, why.
std::string describe_part(const PartRecord& part);

/// Whether the storage's own cache could hold half of a complete part's working set, or a client's has served
/// it.
bool may_be_cached(const SuiteRecord& suite, const PartRecord& part);

/// The sentences with which a suite's report begins. The first says what the storage carries.
Strings conclusion_of(const SuiteRecord& suite);
/// A sentence for each reason to doubt the suite's figures, such as what a small budget has cost.
Strings doubts_of(const SuiteRecord& suite);
/// The runs' own warnings, each once, with the parts that had it.
Strings warnings_of(const SuiteRecord& suite);

/// Lines on the storage, the clients and their caches.
Strings describe_setting(const SuiteRecord& suite);
/// The line on the speeds by which the sizes are planned.
std::string describe_speeds(const Speeds& speeds);
/// A working set as a multiple of a cache: "0.25 ×".
std::string describe_multiple(double bytes, std::optional<double> cache_bytes);
/// Completes "Size set by …".
std::string describe_size_limit(SizeLimit limit);

}  // namespace feedbench
