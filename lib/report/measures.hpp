#pragma once

// The figures by which comparisons and trends judge a storage system, each with its single values.

#include <span>

#include "report/stored.hpp"

namespace feedbench {

/// The least spread of a rate's ratio, and of a latency's. A few runs in a row may agree more closely than
/// the runs of two days do.
constexpr double kLeastRateSpread = 0.01;
constexpr double kLeastLatencySpread = 0.1;
/// Latencies that are closer than this are within the spread too, since the client's scheduler moves them so.
constexpr double kLeastLatencySpreadSeconds = 1e-4;

/// The key under which a search's answer is compared.
constexpr const char* kMaximumFigure = "max_load";

/// One figure of some runs.
struct Measure {
  /// What the figure says of the storage.
  enum class Role : uint8_t {
    kLimit,      ///< It is the best that the storage can do.
    kUnderLoad,  ///< It is that only if the storage did not carry the load. Otherwise the load has set it.
    kShown,      ///< It follows from another figure, or depends on how requests queue.
    kTail,       ///< The same, and a few requests decide it.
  };

  std::string key;    ///< Its name in JSON and CSV.
  std::string label;  ///< With the unit in which `show` gives it.
  std::string unit;   ///< Of the `values`.
  Role role = Role::kShown;
  bool is_latency = false;  ///< Less is better. For any other figure, more is.
  /// One for each run that has the figure or, where only one run saved or loaded, for each save or load.
  std::vector<double> values;

  [[nodiscard]] double mean() const;
  /// A value in the unit of the `label`.
  [[nodiscard]] double in_shown_unit(double value) const;
  /// The same, to about four digits.
  [[nodiscard]] std::string show(double value) const;
  /// The least spread of a ratio whose divisor is `baseline`.
  [[nodiscard]] double least_spread(double baseline) const;
};
using Measures = std::vector<Measure>;

/// Runs that something else owns.
using RunPointers = std::vector<const StoredRun*>;
RunPointers pointers_to(std::span<const StoredRun> runs);

/// The key of the rate that all `runs` have, which must be at least one: the first run's own, or the derived
/// rate of training if any run has no measured one, as DLIO's have not.
std::string shared_rate_key(const RunPointers& runs);

/// The figures of runs of the same work, most telling first. `rate_key` is from `shared_rate_key`.
Measures measures_of(const RunPointers& runs, const std::string& rate_key);

struct SearchRecord;
/// A search's answer and its ceiling, as far as it has them.
Measures measures_of(const SearchRecord& search);

/// The measure with that key, or null.
const Measure* find_measure(const Measures& measures, std::string_view key);

}  // namespace feedbench
