#pragma once

// A kind of benchmark, such as train or checkpoint, is the link between a job and the code that runs it:
//
//   JobRequest -> Kind::resolve -> Job -> Kind::make -> Benchmark (bench/benchmark.hpp)
//
// A new kind needs only the first four members of `Kind`. test/toy/kind.cpp is a whole one. The other types
// in this file serve the optional members.

#include <functional>
#include <memory>

#include "bench/benchmark.hpp"
#include "bench/job.hpp"
#include "bench/search_guide.hpp"
#include "bench/suite_guide.hpp"

namespace feedbench {

class Removable;

/// The memory of all clients together, and where that figure comes from.
struct ClientMemory {
  double gib = 0;
  MemorySource source = MemorySource::kMeasured;
  std::string explanation;  ///< Completes "64 GiB, …".
};

/// What the command `datasize` asks of a kind: how much data a job of this scale needs.
struct SizeQuestion {
  Scale scale;
  RunRules rules;                        ///< Of the edition that the answer is for.
  std::function<ClientMemory()> memory;  ///< It may ask the hosts, so call it only if the answer needs it.
};

/// A built-in workload's row in the list of workloads.
struct Listing {
  Strings cells;     ///< The columns after the workload's name.
  std::string json;  ///< The text of a JSON object with more members for the workload's entry, or empty.
};

/// The result of recomputing a stored summary from the records beside it.
struct Audit {
  Strings faults;      ///< One for each thing in the summary that the records do not bear out.
  uint64_t steps = 0;  ///< How many recorded steps were checked.
};

/// What MLPerf Storage's rules ask of one kind, besides what they ask of all. Every member is optional.
struct KindRules {
  Strings free_keys;  ///< Keys whose values `objection` judges, in place of the edition's lists of keys.
  /// Why a job of one of the rules' workloads, on so many ranks, is outside the closed or the open division.
  /// Empty if the job is within it.
  std::string (*objection)(const Job&, const std::string& workload, uint64_t ranks,
                           DivisionName category) = nullptr;
  /// Beginnings of keys. Runs that differ only in such keys are stages of one result, as saves and loads are.
  Strings stage_keys;
  /// The key that changes from run to run of a series, where the edition asks for that.
  std::string seed_key;
  /// The key of the figure that must repeat between runs, where it is not the summary's `rate_figure`.
  std::string repeated_figure;
  /// The kind's own checks of one run, such as that of the dataset's size. They need no measurement.
  RuleChecks (*check_run)(const Job&, const Registry&, const Clients&, const Division&) = nullptr;
  /// Checks of the pooled figures of a result's runs. They replace the usual ones, which ask for several
  /// runs.
  RuleChecks (*check_result)(const Figures&) = nullptr;
};

/// How `clean` finds the files that a kind leaves on storage, if they are no dataset and no checkpoints.
struct KindFiles {
  std::string folder_key;  ///< The key that names their folder, which has `Rooting::kUnderRoot`.
  /// Collective. Reads the kind's records in the folder that `key` names, which need not be `folder_key`. The
  /// context must outlive the result. Null for a kind without such files.
  std::unique_ptr<Removable> (*find)(RankContext& context, const std::string& key) = nullptr;
};

/// An entry of the table of kinds. All its functions but `audit` and that of `own_files` are pure: they
/// touch no storage and no cluster.
struct Kind {
  enum class Role : uint8_t {
    kMeasures,  ///< Its runs are results, which rules judge and reports show.
    kPrepares,  ///< It makes or checks what another kind measures with.
  };

  std::string name;  ///< The value of the workload key `kind` that chooses it.
  Keys keys;         ///< All keys that it reads, except those of the storage, the formats and the loaders.
  /// Declares at least one folder, and settles values that follow from others. Throws a usage error for
  /// settings that cannot be right.
  void (*resolve)(Resolver&) = nullptr;
  /// Makes the benchmark, which may keep references to the job and the registry. Throws a usage error for
  /// settings that cannot be right.
  std::unique_ptr<Benchmark> (*make)(const Job&, const Registry&) = nullptr;

  // The rest is optional.

  Role role = Role::kMeasures;
  /// Whether its benchmark goes on until `RankContext::is_time_up`. Any other kind that measures refuses
  /// --duration.
  bool follows_duration = false;
  /// Whether its benchmark can measure the ceiling (bench/ceiling.hpp). Any other kind that measures refuses
  /// --flat-out, unless its `resolve` turns the key into settings of its own and clears it.
  bool runs_flat_out = false;
  /// Whether its benchmark watches `RankContext::stop_signal`, and then posts what it has measured. The ranks
  /// of any other kind are ended at once.
  bool stops_in_order = false;
  std::string rank_noun = "rank";  ///< What one of its ranks stands for, such as "accelerator".
  std::string generated_by;        ///< The kind that the command `datagen` runs for this kind's workloads.
  std::string verified_by;         ///< The kind that the command `verify` runs for them.
  /// Whether a workload that names no kind, as DLIO's workloads do not, means this one.
  bool (*is_meant_by)(const Values&) = nullptr;
  /// What a command sets when it runs this kind on so many ranks, as KEY=VALUE. The user's overrides win.
  Strings (*overrides)(const Settings&, uint64_t ranks) = nullptr;
  /// What `datasize` prints. Without this function it prints `Benchmark::describe`.
  Answer (*size)(const Job&, const Registry&, const SizeQuestion&) = nullptr;
  /// What the list of workloads says of a built-in workload of this kind.
  Listing (*listing)(const Job&, const Registry&) = nullptr;
  /// Makes the kind's advice to find-max, which may keep a reference to the registry. Throws a usage error
  /// when the job cannot be searched on.
  std::unique_ptr<SearchGuide> (*search_guide)(const Job&, const Registry&) = nullptr;
  /// Makes the kind's advice to `suite`, which takes no kind without it. The guide may keep a reference to
  /// the registry. Throws a usage error for a workload that a suite cannot size.
  std::unique_ptr<SuiteGuide> (*suite_guide)(const Job&, const Registry&, const SuiteClients&) = nullptr;
  /// For `bundle --check`: recomputes the summary in a results folder. May throw for damaged records.
  Audit (*audit)(const Job&, const Registry&, const std::string& folder) = nullptr;
  KindFiles own_files;
  KindRules rules;
};
/// The table of kinds.
using Kinds = std::vector<Kind>;

/// `Kind::make` for a benchmark whose constructor takes the job and the registry.
template <class BenchmarkType>
std::unique_ptr<Benchmark> make_benchmark(const Job& job, const Registry& registry) {
  return std::make_unique<BenchmarkType>(job, registry);
}

}  // namespace feedbench
