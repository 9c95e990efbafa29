#pragma once

#include "report/result.hpp"
#include "results/search_record.hpp"

namespace feedbench {

/// The HTML report.
std::string report_page(const std::vector<Result>& results, const StoredTree& tree,
                        const std::vector<SearchRecord>& searches);

}  // namespace feedbench
