#pragma once

// What rules say of a run. The module mlperf has the rules themselves.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedbench {

struct RuleCheck {
  std::string name;
  std::optional<bool> passed;  ///< Nothing when it cannot be told.
  std::string detail;

  void serialize(auto& archive) { archive(name, passed, detail); }
};
using RuleChecks = std::vector<RuleCheck>;

/// The clients of a run, as far as the rules care.
struct Clients {
  uint64_t accelerators = 0;
  std::vector<uint64_t> accelerators_by_host;  ///< Empty when it is not known.
  double memory_gib = 0;                       ///< Of all hosts together.
  std::string memory_source;                   ///< "stated" or "measured"
};

/// The part of an assessment that follows from the settings alone.
struct Division {
  std::string edition;
  std::string name;        ///< "closed", "open" or "none"
  std::string detail;      ///< The name, with why it is not a stricter one.
  std::string workload;    ///< As the built-in ones are spelled.
  bool asked_for = false;  ///< The user has named an edition or a category.
  /// The workload is the edition's, changed only as a division allows, or the user has asked for the rules.
  /// Nobody expects any other run to count, so none is told that it does not.
  bool claimed = false;

  void serialize(auto& archive) { archive(edition, name, detail, workload, asked_for, claimed); }
};

/// What the rules say of a run before it starts.
struct Assessment {
  std::string edition;
  std::string division;  ///< "closed", "open" or "none"
  RuleChecks checks;
  double memory_gib = 0;
  std::string memory_source;
  bool claimed = false;  ///< As in `Division`. False where a summary lacks it.
  void serialize(auto& archive) { archive(edition, division, checks, memory_gib, memory_source, claimed); }
};

}  // namespace feedbench
