#pragma once

#include "comparison.hpp"

namespace feedbench {

/// Which of the systems feed so many accelerators in every part that trains. Throws a usage error if none has
/// such a part.
Need judge_need(std::span<const ComparedSuite> systems, uint64_t accelerators);

}  // namespace feedbench
