#pragma once

// A comparison as text, as JSON and as a page.

#include "comparison.hpp"
#include "contrast.hpp"
#include "report/gate.hpp"
#include "report/need.hpp"

namespace feedbench {

/// Everything that `compare` shows. It points into the `ComparedFolder`s.
struct Comparison {
  Strings folders;
  std::vector<Contrast> contrasts;  ///< One for each folder but the first.
  /// For each folder, the result of the first workload that all folders have at the same load, or else its
  /// leading result. Empty if a folder has no result.
  std::vector<Result> systems;
  std::vector<SettingDifference> differences;  ///< Between the `systems`.
  /// A line for each further difference within a pair, such as a setting of another workload.
  Strings further_differences;
  /// The searches of all folders by workload, each with its folder's name.
  std::map<std::string, std::vector<std::pair<std::string, const SearchRecord*>>> searches;
  bool same_work = true;
  std::optional<Gate> gate;
  std::optional<Need> need;
  Strings warnings;
};

std::string comparison_text(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison);
std::string comparison_page(const Comparison& comparison);

}  // namespace feedbench
