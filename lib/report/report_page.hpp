#pragma once

#include "history.hpp"

namespace feedbench {

/// The whole text of mlperf_storage_report.html: a section for each trend, each result and each search,
/// followed by the runs that `tree` lists as left out or set apart.
std::string report_page(const std::vector<Result>& results, const StoredTree& tree,
                        const std::vector<FoundSearch>& searches, const std::vector<Trend>& trends);

}  // namespace feedbench
