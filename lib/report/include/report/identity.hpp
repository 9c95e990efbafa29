#pragma once

// A run's identity decides which other runs it may be averaged with. It says what was run and on which
// system, and not where the run's files lie. docs/reports.md lists the parts.

#include <compare>
#include <map>

#include "report/stored.hpp"

namespace feedbench {

/// Values as text, by name, such as "hosts": "2".
using Facts = std::map<std::string, std::string>;

/// Runs with equal identities form one result.
struct Identity {
  /// The workload, its scale and the shape of its data. A fact that the run did not record is absent.
  Facts work;
  /// The workload keys that are not at their default, except for keys that do not affect the measurement,
  /// that say where the data lies, or that choose a stage such as saving or loading checkpoints.
  Facts settings;
  /// The storage, the dataset on it and the clients. A fact that the run did not record is absent.
  Facts system;
  Labels labels;
  std::string campaign;  ///< "series ID" or "search ID". Empty for a run that was made alone.
  bool met_goal = true;  ///< Runs that missed their goal are never averaged with runs that met it.

  auto operator<=>(const Identity&) const = default;
};

/// Works out a run's identity from its summary and its keys. The identity of a failed run has fewer facts.
Identity identity_of(const StoredRun& run);

/// The model of the clients' CPUs. Linux on Arm gives no name, so there it is the architecture with the
/// numbers of the maker and the design: "aarch64 (implementer 0x41, part 0xd0c)". Empty if the run recorded
/// neither.
std::string processor_model(const Machines& machines);

/// Whether a workload key says only where the data lies. An identity has the storage and the dataset in place
/// of such keys.
bool is_location_key(std::string_view key);

/// Whether a workload key says what a system was asked to do, and not where, or how it was tuned for that.
bool is_work_key(const std::string& key);

/// Explains why `run` is not in the result of `other`, in a clause such as "it differs in hosts (2, not 1)".
/// Either both runs or neither must come from a search.
std::string explain_difference(const StoredRun& run, const StoredRun& other);

/// The labels and the facts of the system in which `now` differs from `before`, each as in "the label
/// firmware (4.3, not 4.2)".
Strings describe_changes(const Identity& now, const Identity& before);

/// The work and the settings in which `run` differs from `other`, each as in "files (8, not 4)".
Strings describe_other_job(const StoredRun& run, const StoredRun& other);

}  // namespace feedbench
