#pragma once

#include "report/result.hpp"
#include "searches.hpp"

namespace feedbench {

/// The top of a report's page: for each storage its name, what it carries and what limits it. Of many results
/// it has the leading ones.
std::string answer_html(const std::vector<Result>& results, const std::vector<FoundSearch>& searches);

}  // namespace feedbench
