#pragma once

#include "stored.hpp"

namespace feedbench {

/// Runs that did the same work with the same settings and the same outcome, and so may be averaged.
struct Result {
  std::vector<StoredRun> runs;
  uint64_t runs_needed = 1;
  Assessment rules;  ///< With the checks that span runs.
  Spread au;
  Spread samples_per_second;
  Spread mib_per_second;
  std::optional<Transfers> saves;
  std::optional<Transfers> loads;

  [[nodiscard]] const StoredRun& first() const { return runs.front(); }
  /// Whether no check of the rules fails.
  [[nodiscard]] bool counts() const;
  /// "resnet50 on 32 h100, 2 hosts"
  [[nodiscard]] std::string title() const;
  /// "3 of 5 runs"
  [[nodiscard]] std::string progress() const;
  /// The figures that lead a report, as labels and values.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> headline() const;
  [[nodiscard]] Strings warnings() const;
};

/// Groups the tree's runs, which it takes. Those that met their target come first, then those with more runs.
/// Throws when there is none.
std::vector<Result> results_of(StoredTree& tree, const std::string& root, const std::string& edition);

/// The published report's keys, and a result's entry in our part of it.
Json published_json(const Result& result);
Json result_json(const Result& result);

}  // namespace feedbench
