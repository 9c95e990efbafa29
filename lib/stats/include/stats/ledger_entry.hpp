#pragma once

#include <cstdint>
#include <string>

namespace feedbench {

/// An amount on which a phase's figures rest, beside what was counted while the phase ran.
struct LedgerEntry {
  /// What it means when the two differ. bench/ledger.hpp applies it.
  enum class Rule : uint8_t {
    kExact,    ///< Any difference fails the job.
    kAtLeast,  ///< Less fails the job. Headers and alignment may add to what is delivered.
    kMean,     ///< The amount is a stated mean. Clearly less is a warning, and far less cannot pass.
    kRough,    ///< Less may be right, as for compressed data. Clearly less is a warning.
  };

  std::string what;  ///< "bytes read". Scripts rely on it.
  double asked = 0;
  double delivered = 0;
  Rule rule = Rule::kExact;

  void serialize(auto& archive) { archive(what, asked, delivered, rule); }
};

}  // namespace feedbench
