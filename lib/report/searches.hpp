#pragma once

// What reports and comparisons say of the records of `find-max`.

#include "report/html.hpp"
#include "report/stored.hpp"
#include "results/search_record.hpp"

namespace feedbench {

/// The lowest load above the answer that was tried and failed, if one was.
std::optional<uint64_t> lowest_failure_above_maximum(const SearchRecord& search);

/// Whether a greater load than the answer was tried and failed. If not, the search is unfinished, or ended at
/// its cap: the highest load that it may try.
bool found_limit(const SearchRecord& search);

/// "at most 6 accelerators", "at least 8 accelerators" or "an unfinished search".
std::string describe_answer(const SearchRecord& search);

/// A chart of the goal's figure over the load, with the goal as its target and no lines yet.
html::Chart empty_search_chart(const SearchRecord& search);
/// Where such a chart draws a value of the goal's figure at that load.
html::Point search_point(const Goal& goal, uint64_t load, double value);

/// A `StoredSearch` that has been read.
struct FoundSearch {
  std::string name;
  std::string path;
  SearchRecord record;
};

/// Reads the tree's search records from disk, and adds each damaged one to `tree.left_out`.
std::vector<FoundSearch> read_searches(StoredTree& tree);

}  // namespace feedbench
