#pragma once

#include <optional>

#include "config/settings.hpp"
#include "rules/edition.hpp"

namespace feedbench {

struct RuleCheck {
  std::string name;
  std::optional<bool> passed;  ///< Nothing when it cannot be told.
  std::string detail;

  void serialize(auto& archive) { archive(name, passed, detail); }
};

/// The clients of a run, as far as the rules care.
struct Clients {
  uint64_t accelerators = 0;
  std::vector<uint64_t> accelerators_by_host;  ///< Empty when it is not known.
  double memory_gib = 0;                       ///< Of all hosts together.
  std::string memory_source;                   ///< "stated" or "measured"
};

/// What the rules say of a run before it starts.
struct Assessment {
  std::string edition;
  std::string division;  ///< "closed", "open" or "none"
  std::vector<RuleCheck> checks;
  double memory_gib = 0;
  std::string memory_source;

  /// The checks that fail, in one sentence. Empty when none does.
  [[nodiscard]] std::string objections() const;

  void serialize(auto& archive) { archive(edition, division, checks, memory_gib, memory_source); }
};

/// Judges the values of the settings, however they came about, against the built-in workload of their name.
Assessment assess(const Edition& edition, const Settings& settings, const Clients& clients);

/// Throws a usage error when the settings go beyond what "closed" or "open" allows.
void check_category(const Edition& edition, const Settings& settings, std::string_view category);

/// Whether a key says only where or how a run was carried out, and nothing of the work or its tuning.
bool is_incidental(std::string_view key);

}  // namespace feedbench
