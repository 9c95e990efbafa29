#pragma once

// The gate of `compare --fail-below`. It passes only what it has been able to judge.

#include "base/error.hpp"
#include "base/json_fwd.hpp"
#include "base/text.hpp"

namespace feedbench {

/// What a gate has found.
struct Gate {
  /// Why the gate cannot say that nothing was lost.
  struct Refusal {
    std::string cause;
    std::string fix;
  };

  double threshold = 0;
  Strings losses;  ///< Each figure whose ratio is below the threshold, and beyond the spread.
  std::vector<Refusal> refusals;
  Strings warnings;  ///< On what a pass would not cover.

  /// "tripped" if there is a loss, or else "refused" if there is a refusal, or else "passed".
  [[nodiscard]] std::string_view outcome() const;
  /// The error with which the command must end. Nothing if the gate is passed.
  [[nodiscard]] std::optional<Error> error() const;
  /// A paragraph for the top of a page.
  [[nodiscard]] std::string to_html() const;
  [[nodiscard]] Json to_json() const;
};

/// Warnings about a threshold or `folders` with which any loss would pass. Both can be meant, but are more
/// often slips.
Strings warnings_of_toothless_gate(const Strings& folders, double threshold);

}  // namespace feedbench
