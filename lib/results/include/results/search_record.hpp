#pragma once

// find-max.json, the record of a search for the highest load that meets a goal. docs/verdict.md describes
// every key. The file's keys, like the messages, call a trial a "probe".

#include "bench/ceiling.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// The record's name in a search's folder.
constexpr const char* kSearchFile = "find-max.json";

/// One run of a search: a trial, or a full run that confirms the answer.
struct SearchRun {
  uint64_t load = 0;                    ///< In units of the goal's `Load`, such as accelerators.
  uint64_t ranks = 0;                   ///< The same as `load`, unless the load is a key's value.
  std::optional<uint64_t> tuned_value;  ///< Of the key that the search doubles, if it has one.
  double goal_value = 0;                ///< The goal's figure, in the goal's unit.
  double rate = 0;                      ///< In `SearchRecord::rate_unit`.
  bool passed = false;
  bool steady = false;                ///< As in `Summary`.
  bool reread = false;                ///< It is a trial that has read files which an earlier one had read.
  bool cached = false;                ///< A host's counters show that its cache has served the reads.
  std::string bottleneck;             ///< As in `Verdict`.
  std::optional<std::string> folder;  ///< Its results folder. Only a confirming run has one.
  std::string details;  ///< The text of a JSON object of the kind's own, or empty. It is not read back.
};

/// The answer of a complete search.
struct Maximum {
  uint64_t load = 0;   ///< The highest load that passed. 0 when even the lowest was too much.
  uint64_t ranks = 0;  ///< At that load.
  std::optional<uint64_t> tuned_value;
  std::string limited_by;  ///< A bottleneck, the name of the kind's load limit, or "max_accelerators".
};

/// All of find-max.json.
struct SearchRecord {
  Status status = Status::kComplete;
  std::string kind;        ///< The name of a `Kind`.
  std::string workload;    ///< The workload's name.
  uint64_t hosts = 0;      ///< How many the search has used.
  bool simulated = false;  ///< The storage was simulated.
  Labels labels;
  std::string start;  ///< With its offset from UTC. Empty where a stored record lacks it.
  Goal goal;
  std::string tuned_noun;                ///< Such as "read thread". Empty for a kind with nothing to tune.
  std::string rate_unit;                 ///< Such as "MiB/s".
  std::optional<Maximum> maximum;        ///< Nothing for a search that is not complete.
  std::optional<Verdict> verdict;        ///< Of the lowest load that failed, if one did.
  std::optional<std::string> error;      ///< Why the search is not complete.
  std::vector<Ceiling> flat_out_trials;  ///< They come before all others, each on more ranks than the last.
  std::optional<Ceiling> ceiling;        ///< The one of those that stands for the storage.
  std::vector<SearchRun> trials;         ///< In the order in which they ran.
  std::vector<SearchRun> confirmations;
  std::string details;  ///< The text of a JSON object of the kind's own, or empty. It is not read back.

  /// Follows the answer: ", in steps of N" if the search tried only multiples of N, or ", to within N" if
  /// its full runs lowered a rate in large steps. Otherwise empty.
  [[nodiscard]] std::string load_spacing_note() const;
};

/// The text of the file, with all `details` merged in.
std::string search_json(SearchRecord record);
/// Reads the file, as this or an earlier release wrote it. Throws an error that names the file when it is no
/// record of a search, is from a newer release, or has figures that cannot be true.
SearchRecord read_search(const std::string& path);

}  // namespace feedbench
