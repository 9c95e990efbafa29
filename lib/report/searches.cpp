#include "searches.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace feedbench {
namespace {

/// A latency has no bound under overload, and one such point would flatten the rest of the curve.
constexpr int kMostTargetsDrawn = 4;

bool is_unbounded(const Goal& goal) { return goal.direction == Goal::Direction::kAtMost; }

}  // namespace

std::optional<uint64_t> lowest_failure_above_maximum(const SearchRecord& search) {
  std::optional<uint64_t> lowest;
  for (const auto* runs : {&search.trials, &search.confirmations}) {
    for (const SearchRun& run : *runs) {
      if (!run.passed && run.load > search.maximum.value_or(Maximum()).load)
        lowest = std::min(run.load, lowest.value_or(run.load));
    }
  }
  return lowest;
}

bool found_limit(const SearchRecord& search) {
  if (!search.maximum) return false;
  const Maximum& maximum = *search.maximum;
  if (has({"max_accelerators", "dataset_size", "free_space"}, maximum.limited_by)) return false;
  return lowest_failure_above_maximum(search).has_value();
}

std::string describe_answer(const SearchRecord& search) {
  std::string answer = "an unfinished search";
  if (search.maximum) {
    answer = found_limit(search) ? "at most " : "at least ";
    answer += counted(search.maximum->load, search.goal.load.noun) + search.load_spacing_note();
  }
  if (search.simulated) answer += ", on simulated storage";
  return answer;
}

html::Chart empty_search_chart(const SearchRecord& search) {
  const Goal& goal = search.goal;
  std::string y_label = goal.label + ", " + goal.unit;
  if (is_unbounded(goal)) y_label += ", drawn up to " + goal.show(kMostTargetsDrawn * goal.threshold);
  return {.x_label = plural(goal.load.noun),
          .y_label = y_label,
          .target = goal.threshold,
          .percent = goal.unit == "%"};
}

html::Point search_point(const Goal& goal, uint64_t load, double value) {
  return {.x = static_cast<double>(load),
          .y = is_unbounded(goal) ? std::min(value, kMostTargetsDrawn * goal.threshold) : value};
}

std::vector<FoundSearch> read_searches(StoredTree& tree) {
  std::vector<FoundSearch> searches;
  for (const auto& [name, path] : tree.searches) {
    try {
      searches.push_back({.name = name, .path = path, .record = read_search(path)});
    } catch (const Error& error) {
      tree.left_out.push_back({.name = name, .reason = error.cause});
    }
  }
  return searches;
}

}  // namespace feedbench
