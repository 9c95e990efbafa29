#pragma once

// Sets suites against the first, part by part, and draws the conclusion for the whole. It is pure.

#include "record.hpp"
#include "report/gate.hpp"
#include "report/need.hpp"
#include "report/ratio.hpp"
#include "report/report.hpp"

namespace feedbench {

/// A ratio that must not be passed over, however uncertain it is.
constexpr double kClearLoss = 0.8;

/// The keys in which two parts differ, other than those that only tune the same work.
Strings unequal_work_of(const PartRecord& one, const PartRecord& other);

/// One system of a comparison.
struct ComparedSuite {
  std::string folder;  ///< As it was typed.
  std::string name;    ///< The suite's own, with the folder if another suite has the same.
  SuiteRecord record;

  /// The part of that name, or null.
  [[nodiscard]] const PartRecord* find_part(const std::string& part_name) const;
};

/// One rate of one part, in the first suite and in another.
struct SuiteRow {
  enum class Finding : uint8_t {
    kWorse,
    kBetter,
    kWithinSpread,
    kSpreadUnknown,
    kUnequalWork,
    kHeldBack,  ///< The clients have set the lower of the two throughputs.
    kUnfilled,  ///< The faster leads mostly by having more in flight than the slower could be tried with.
  };

  const ComparedSuite* system = nullptr;
  const PartRecord* first_part = nullptr;
  const PartRecord* own_part = nullptr;
  const RateSeries* first = nullptr;
  const RateSeries* own = nullptr;
  Ratio ratio;  ///< The own throughput over the first suite's.
  Finding finding = Finding::kSpreadUnknown;

  /// Whether it is known to be worse, better or within the spread.
  [[nodiscard]] bool is_judged() const { return finding <= Finding::kWithinSpread; }
  /// The part's name, with the rate's if it has several: "Checkpoints (saves)".
  [[nodiscard]] std::string title() const;
};

/// It points into the suites that it was made from.
struct SuiteComparison {
  std::span<const ComparedSuite> systems;
  Strings part_names;  ///< Of all suites, in the order in which they first come.
  std::vector<SuiteRow> rows;
  Strings conclusion;  ///< Sentences, the first of which is the answer.
  const ComparedSuite* fastest =
      nullptr;          ///< Faster than each other system in some rate, and slower in none.
  Strings differences;  ///< A sentence for each setting that differs, and each part that was scaled down
                        ///< otherwise.
  std::optional<Need> need;
  std::optional<Gate> gate;
  Strings warnings;

  /// The row's finding in words: "Vendor B is 2.01 times as fast".
  [[nodiscard]] std::string describe(const SuiteRow& row) const;
};

/// There must be two or more `systems`.
SuiteComparison compare_suites(std::span<const ComparedSuite> systems, const Questions& questions);

}  // namespace feedbench
