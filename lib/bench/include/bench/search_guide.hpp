#pragma once

#include "bench/job.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// What a command prints, for people and for --json.
struct Answer {
  std::string text;
  std::string json;  ///< An object, or empty.
};

/// The most load that a workload can be searched at, whatever the storage.
struct Ceiling {
  uint64_t load = 0;
  std::string name;         ///< As `limited_by` gives it.
  std::string explanation;  ///< A sentence, for a search that has ended here.
  Error too_low;            ///< For one that cannot even begin below it.
};

/// A key that find-max may double, to get more out of each rank.
struct Tuning {
  std::string key;
  std::string noun;  ///< For one of it: "read thread".
  uint64_t value = 0;
  uint64_t most = 0;
  double least_gain = 0;  ///< In the goal's figure, for which another doubling is worth a probe.
};

/// A short run that predicts whether a full one would meet the goal.
struct Trial {
  Strings overrides;
  bool can_be_longer = false;
};

/// Where a search has ended.
struct SearchEnd {
  const JobRequest& request;
  Strings hosts;
  std::optional<uint64_t>
      load;  ///< The highest that passed, or 0. Nothing for a search that is not complete.
  double client_memory_gib = 0;  ///< Of all hosts together.
};

/// What a kind can tell find-max beyond its goal. As it stands, this class serves any kind: each probe is
/// then a full run. All methods are pure.
class SearchGuide {
 public:
  virtual ~SearchGuide() = default;
  [[nodiscard]] virtual std::optional<Ceiling> ceiling() const { return std::nullopt; }
  [[nodiscard]] virtual std::optional<Tuning> tuning() const { return std::nullopt; }
  /// A trial of at least `seconds`, at twice that for each of `doublings`.
  [[nodiscard]] virtual Trial trial(uint64_t /*ranks*/, double /*seconds*/, int /*doublings*/) const {
    return {};
  }
  /// Whether the goal's figure, at a passing value, shows how near the limit is.
  [[nodiscard]] virtual bool shows_limit(double /*passing_value*/) const { return false; }
  /// The key of the rate that is shown beside each probe.
  [[nodiscard]] virtual std::string rate_figure(const Summary& summary) const { return summary.rate_figure; }
  /// Words that follow the goal's figure in a probe's line, and more members for its entry in find-max.json.
  [[nodiscard]] virtual Answer about_probe(const Summary& /*summary*/) const { return {}; }
  /// More lines for the end of a search, and more members for find-max.json. This guide is of the tuned job.
  [[nodiscard]] virtual Answer about_end(const SearchEnd& /*end*/) const { return {}; }
};

}  // namespace feedbench
