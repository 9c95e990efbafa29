#pragma once

// The two halves of a comparison of systems: how their figures relate, and how their settings differ. Each
// system is given by one of its results.

#include <set>

#include "measures.hpp"
#include "report/result.hpp"

namespace feedbench {

/// The non-empty `values` with semicolons between them, or "unknown" if there are none.
std::string join_distinct(std::set<std::string> values);

/// A table of plain text with a column for each system: its title, its headline figures, and its rate as a
/// multiple of the first system's. The first row has the `names`, one for each system, and `systems` must not
/// be empty.
std::vector<Strings> figure_rows(const Strings& names, const std::vector<Result>& systems);

/// An HTML table with a bar for each system's rate. Empty if the first system has no such rate. `systems`
/// must not be empty.
std::string rate_bars_html(const Strings& names, const std::vector<Result>& systems);

/// A note that the rates say nothing about the storage, if two or more systems met their AU target and so
/// read only as fast as their accelerators asked. Otherwise empty.
std::string note_on_compute_bound_systems(const std::vector<Result>& systems);

/// A workload key, a label or a fact about the clients, that is not the same for all systems.
struct SettingDifference {
  std::string name;
  Strings stated;     ///< For each system, its value, or "default" if it did not set the key.
  Strings effective;  ///< For each system, the value that it ran with, or "not set" or "unknown".
};

/// The workload keys, the labels and the clients' tuning in which the systems differ, in order of name.
std::vector<SettingDifference> setting_differences(const Registry& registry,
                                                   const std::vector<Result>& systems);

/// The facts and keys that say what a run was asked to do. Keys that only tune how it is done are not among
/// them.
Facts work_facts_of(const StoredRun& run);

/// The names of those in which the runs differ. The full runs of searches may differ in their scale, which is
/// the searches' answer.
Strings work_differences(const RunPointers& runs);

}  // namespace feedbench
