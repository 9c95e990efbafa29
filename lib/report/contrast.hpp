#pragma once

// Sets one folder against the first of a comparison, figure by figure, and draws the conclusions.

#include "compared_folder.hpp"
#include "measures.hpp"
#include "report/ratio.hpp"

namespace feedbench {

/// One figure of one workload, in the first folder and in another.
struct ContrastRow {
  enum class Finding : uint8_t {
    kWorse,
    kBetter,
    kWithinSpread,
    kSpreadUnknown,
    kBothCarried,  ///< The load has set the figure, and not the storage. So it is with equal maxima.
    kCapped,       ///< The lower of two maxima is that of a search which did not try as far as the other.
    kMissing,      ///< Only the first folder has the figure.
    kNoRatio,      ///< The divisor is 0.
  };

  Measure first;
  Measure own;  ///< It has no values where the figure is missing.
  /// Above 1 is better: the own mean over the first folder's, and for a latency the other way round.
  std::optional<Ratio> ratio;
  Finding finding = Finding::kNoRatio;
  /// Whether the figure shows what the storage can do, so that conclusions and --fail-below go by it.
  bool is_gated = false;

  /// Whether the ratio is known to be worse, better or within the spread.
  [[nodiscard]] bool is_settled() const;
  /// "Lower by 8.0%, beyond the spread."
  [[nodiscard]] std::string conclusion() const;
};

/// "worse", "within_spread" and so on, as JSON has them.
std::string_view name_of(ContrastRow::Finding finding);

/// The same workload at the same load in two folders.
struct ContrastPair {
  const ComparedResult* first;
  const ComparedResult* own;
  Strings unequal_work;  ///< As `work_differences` gives it. Unless it is empty, no row is gated.
  std::vector<ContrastRow> rows;

  /// "Ceiling, MiB/s (92 against 100 in TITLE)".
  [[nodiscard]] std::string describe(const ContrastRow& row) const;
  /// Whether both systems carried the load, or have the same maximum.
  [[nodiscard]] bool is_carried_by_both() const;
};

/// It points into the two folders.
struct Contrast {
  const ComparedFolder* first;
  const ComparedFolder* own;
  std::vector<ContrastPair> pairs;
  std::vector<const ComparedResult*> lacking;  ///< What only the first folder has.
  std::vector<const ComparedResult*> extra;    ///< What only the other has.

  /// Where no gated figure is settled, a clause that says why.
  [[nodiscard]] std::string explain_no_conclusion() const;
  /// A few sentences on all pairs.
  [[nodiscard]] std::string conclusion() const;
};

Contrast contrast_folders(const ComparedFolder& first, const ComparedFolder& own);

/// The ratio of a figure's two sets of values, as `ContrastRow` has it.
std::optional<Ratio> ratio_to_first(const Measure& own, const Measure& first);

}  // namespace feedbench
