#pragma once

// suite.json, the record of a suite. docs/suite.md describes every key. It is written after each part, and is
// all that a suite needs in order to resume, and all that its page and a comparison show.

#include "bench/suite_guide.hpp"
#include "report/identity.hpp"

namespace feedbench {

constexpr const char* kSuiteRecordFile = "suite.json";

/// The highest load that meets a part's goal, and how well that is known. Loads are for all hosts together.
struct CarriedLoad {
  enum class Certainty : uint8_t {
    kConfirmed,   ///< A full run has passed at `maximum`.
    kProbed,      ///< Only short runs have shown it.
    kEstimated,   ///< It follows from the throughput.
    kUpperBound,  ///< The throughput allows no more, but no run has shown that the latency allows so much.
  };

  std::string noun;    ///< In the singular: "accelerator".
  std::string target;  ///< "90% AU"
  uint64_t maximum = 0;
  Certainty certainty = Certainty::kEstimated;
  double capacity = 0;             ///< The load that would use up the throughput.
  uint64_t passed = 0;             ///< The highest load that has passed, or 0.
  std::optional<uint64_t> failed;  ///< The lowest that has failed.
  bool may_be_higher = false;      ///< The test ended before anything showed a limit.
};

/// A rate in each flat-out run.
struct RateSeries {
  std::string key;  ///< As in `Rate`.
  std::string label;
  std::vector<double> values;  ///< MiB/s. At least one.
  std::string bottleneck;      ///< Of those runs, as in `Verdict`.
  std::string cause;

  /// Of the values.
  [[nodiscard]] double mean() const;
  /// Whether the bottleneck is the clients'.
  [[nodiscard]] bool is_set_by_clients() const;
};

/// What has kept a part's data from being larger.
enum class SizeLimit : uint8_t { kNone, kTime, kSpace, kSuiteFile, kWorkload };

struct PartRecord {
  enum class Status : uint8_t { kComplete, kFailed, kSkipped };

  std::string name;
  std::string workload;  ///< Its name, without a folder.
  std::string kind;
  Facts settings;      ///< The workload's keys that are not at their default, before the suite has sized it.
  std::string folder;  ///< Of its runs, inside the suite's results folder.
  Status status = Status::kSkipped;
  std::string reason;  ///< Why it is not complete.
  double seconds = 0;  ///< From its start until its data was removed.

  // Only a complete part has the rest.
  std::vector<RateSeries> rates;  ///< The first is its throughput.
  uint64_t ranks = 0;             ///< Of the runs that measured those.
  double run_seconds = 0;         ///< The mean length of one of those runs.
  /// The first rate, in MiB/s, by each boost that was tried (bench/suite_guide.hpp). Empty for a kind
  /// without.
  std::map<uint64_t, double> rate_by_boost;
  bool is_unfilled = false;              ///< No higher boost could be tried, and it might have got more.
  std::optional<CarriedLoad> load;       ///< For a kind with a goal.
  std::optional<RealTransfer> transfer;  ///< For one without.
  std::string bottleneck;                ///< Of its maximum, or else of its first rate.
  std::string cause;
  double working_set_bytes = 0;
  SizeLimit size_limit = SizeLimit::kNone;
  bool is_served_by_clients = false;  ///< A host's counters show that its cache has served the reads.
  std::string shortcut;               ///< As in `SizedWorkload`.
  Strings warnings;

  [[nodiscard]] bool is_complete() const { return status == Status::kComplete; }
};

struct SuiteRecord {
  std::string name;
  std::string id;    ///< Random. It ends the name of the working folder.
  std::string plan;  ///< A digest of all that was asked for, by which the same command is known.
  std::string version;
  std::string command;
  Labels labels;
  std::string start;   ///< With its offset from UTC.
  double seconds = 0;  ///< That it has run, but for what a kill has lost.
  double budget_seconds = 0;
  std::string folder;   ///< As it was asked for.
  std::string storage;  ///< What lies under that, in words.
  /// The working folder and those above it that did not exist before, which are removed at the end.
  uint64_t folders_made = 0;
  bool has_data_on_storage = false;  ///< Whether the working folder may still exist.
  Strings hosts;
  double client_memory_bytes = 0;  ///< Of all hosts together.
  std::optional<double> storage_cache_bytes;
  std::optional<double> free_bytes;
  std::vector<PartRecord> parts;

  /// The one folder on the storage in which the suite writes.
  [[nodiscard]] std::string working_folder() const;
  /// Whether every part is.
  [[nodiscard]] bool is_complete() const;
  /// The working set that no cache could hold a notable part of.
  [[nodiscard]] double wanted_bytes() const;
};

/// "complete", "failed" or "skipped".
std::string_view name_of(PartRecord::Status status);
/// "confirmed", "probed", "estimated" or "upper_bound".
std::string_view name_of(CarriedLoad::Certainty certainty);

/// The text of the file.
std::string suite_json(const SuiteRecord& suite);
/// Reads the file in a results folder. Throws an Error that names it when it is damaged, has figures that
/// cannot be true, or is from a newer release.
SuiteRecord read_suite(const std::string& results_folder);

}  // namespace feedbench
