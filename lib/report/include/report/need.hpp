#pragma once

// Whether a system feeds the accelerators of `compare --need`.

#include "base/json_fwd.hpp"
#include "base/text.hpp"

namespace feedbench {

/// What is known of the accelerators that one system feeds in one workload.
struct Feeding {
  std::string workload;             ///< As the reader knows it.
  std::optional<uint64_t> maximum;  ///< Nothing if it was not measured.
  uint64_t passed = 0;              ///< The most with which a run has met the target.
  uint64_t too_many =
      0;  ///< The fewest that are known to miss it. Loads between the two have not been tried.
  bool is_storage_limit = false;  ///< The storage is why more would miss the target.
  double capacity = 0;            ///< The maximum before rounding, or 0 if it is not known.
  bool may_be_cached = false;     ///< A cache has served the reads, or could have held most of the data.
  bool is_unequal_work = false;   ///< The systems mean different things by the name, so it has no maximum.
};

/// One system against the need.
struct NeedFinding {
  enum class Outcome : uint8_t { kMet, kNotMet, kNotShown };

  std::string system;
  Outcome outcome = Outcome::kNotShown;
  std::string sentence;
};

/// The need of a comparison, and how each system stands.
struct Need {
  uint64_t accelerators = 0;
  std::vector<NeedFinding> findings;

  /// Judges one more system, which meets the need only if it does so in all of its `workloads`.
  void judge(const std::string& system, const std::vector<Feeding>& workloads);
  /// A sentence on who meets the need, and then each system's.
  [[nodiscard]] Strings sentences() const;
  [[nodiscard]] Json to_json() const;
};

}  // namespace feedbench
