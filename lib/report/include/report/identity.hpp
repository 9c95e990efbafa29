#pragma once

// What a run is, as opposed to where its files or its data lie. docs/reports.md lists the parts.

#include <compare>
#include <map>

#include "report/stored.hpp"

namespace feedbench {

/// Values as text, by name.
using Facts = std::map<std::string, std::string>;

/// Equal for the runs of one result, and for no others.
struct Identity {
  /// The workload, its scale and the shape of its data. A part that a run does not state is absent.
  Facts work;
  /// The keys that are not at their default, but for those that only say where or in which stage it ran.
  Facts settings;
  /// The storage, the dataset on it and the clients. A part that a run does not state is absent.
  Facts system;
  std::string campaign;  ///< "series ID" or "search ID". Empty for a run that was made alone.
  bool met_goal = true;

  auto operator<=>(const Identity&) const = default;
};

/// It also serves for a run that has failed, of which less is known.
Identity identity_of(const StoredRun& run);

/// Whether a key says only where the data lies, for which the identity has the storage and the dataset.
bool is_location(std::string_view key);

/// Why a run is not in another's result, as a clause about "it". Both are of a search, or neither is.
std::string why_apart(const StoredRun& run, const StoredRun& other);

}  // namespace feedbench
