#pragma once

// How many of a measured system, and of its clients, a job needs if both scale linearly.

#include "measured.hpp"
#include "needs.hpp"

namespace feedbench {

/// One need of the job, over what the system has delivered.
struct Multiple {
  MeasuredRate measured;
  double factor = 0;

  /// The clients that carry the need, if each carries what it did in the measurement. A whole number.
  [[nodiscard]] double clients() const;
};

/// It has at least one of its two multiples.
struct Multiples {
  std::optional<Multiple> reads;  ///< For an AU of 100%.
  std::optional<Multiple> saves;  ///< For the rate during a save.
  bool is_partial = false;        ///< The job has both reads and saves, and only one of the two was measured.

  /// The one with the larger factor.
  [[nodiscard]] const Multiple& larger() const;
  /// The larger of the two numbers of clients.
  [[nodiscard]] double clients() const;
};

/// Adds to `remarks` what the multiples rest on, and what may make them wrong. Throws a usage error if
/// nothing that the job needs was measured.
Multiples multiples_of(const MeasuredSystem& system, const SizedJob& sized, const StorageNeeds& needs,
                       SizingRemarks& remarks);

/// Lines for people, which end with the answer.
std::string multiples_text(const Multiples& multiples);
/// The same as a JSON object.
Json multiples_json(const Multiples& multiples);

}  // namespace feedbench
