#pragma once

#include "result.hpp"

namespace feedbench {

/// The HTML report. `searches` are the contents of find-max.json files.
std::string report_page(const std::vector<Result>& results, const StoredTree& tree,
                        const std::vector<Json>& searches);

/// "Counts under the v1.0 rules, in the closed division", or why not.
std::string standing(const Result& result);

/// mlperf_storage_report.json.
Json report_json(const std::vector<Result>& results, const StoredTree& tree);

}  // namespace feedbench
