#pragma once

// What a kind of benchmark can tell `suite`, which fits several workloads into one budget of time and space.
// For each, the suite chooses a size, generates the data, measures the throughput in a few flat-out runs, and
// then searches for the highest load (bench/search_guide.hpp).

#include "bench/summary.hpp"

namespace feedbench {

/// The clients of a suite.
struct SuiteClients {
  uint64_t hosts = 1;
  uint64_t cpus = 1;  ///< Of the host that has the fewest.
};

/// A workload that has been made larger or smaller, with the same pattern of calls.
struct SizedWorkload {
  /// As KEY=VALUE. Where the kind has generated data they are for all jobs, and otherwise only for the
  /// flat-out runs.
  Strings overrides;
  double bytes = 0;  ///< The most that it has on storage at a time.
  uint64_t files = 0;
  /// The highest `boost` for which the data suffices. Nothing if the workload says how much is in flight.
  std::optional<uint64_t> most_boost;
  double bytes_before_trial = 0;  ///< What the lightest trial of a search writes before its time begins.
  /// How it differs from the real workload, to complete "it had …". Empty if only the amount of data does.
  std::string shortcut;
};

/// What one flat-out run does, from which the suite works out how much data it has time for.
struct FlatOutWork {
  bool is_timed = true;  ///< It goes on for the seconds that it is given, besides the following.
  double writes = 0;     ///< The bytes that it writes, as a multiple of `SizedWorkload::bytes`.
  double reads = 0;      ///< Likewise for its reads.
  /// It reads through the clients' page caches, and does not clear them by itself.
  bool needs_cleared_caches = false;
};

/// A rate of a flat-out run.
struct Rate {
  enum class Traffic : uint8_t {
    kReads,
    kSaves,           ///< Writes in phases of their own, which `Summary::hosts_in_saves` describes.
    kReadsAndWrites,  ///< The sum of both, at the same time.
  };

  std::string key;    ///< Its name in suite.json, such as "read". Scripts rely on it.
  std::string label;  ///< For people, in lower case: "saves".
  double mib_per_second = 0;
  Traffic traffic = Traffic::kReads;
};

/// What a flat-out run has shown.
struct Throughput {
  std::vector<Rate> rates;  ///< At least one. The first stands for the workload.
  /// For a kind with a goal: the load, over all ranks, that would need this throughput to meet the goal.
  std::optional<double> load;
};

/// The amount that the real workload moves at once, by which a rate becomes a time.
struct RealTransfer {
  std::string what;  ///< Such as "llama3-8b".
  double bytes = 0;
};

/// A kind's advice to `suite` about one workload on one set of clients. All methods are pure.
///
/// Too few requests in flight measure only their own limit, and too many take long to finish on slow storage.
/// So flat-out runs have a `boost`: a multiple of the first run's requests in flight, which rises while the
/// rate does.
class SuiteGuide {
 public:
  virtual ~SuiteGuide() = default;

  /// The ranks of a flat-out run.
  [[nodiscard]] virtual uint64_t ranks(uint64_t boost) const = 0;
  /// The workload with about so many bytes on storage, or the smallest that can be measured if that is more.
  [[nodiscard]] virtual SizedWorkload with_size(double bytes) const = 0;
  [[nodiscard]] virtual FlatOutWork flat_out_work() const { return {}; }
  /// The overrides of a run that asks for as much as the storage gives, for about `seconds` if it is timed.
  [[nodiscard]] virtual Strings flat_out(double seconds, uint64_t boost) const = 0;
  /// Reads the summary of such a run, which must be complete.
  [[nodiscard]] virtual Throughput throughput(const Summary& summary) const = 0;
  /// The goal of the search. Nothing for a kind that has no pass mark.
  [[nodiscard]] virtual std::optional<Goal> goal() const { return std::nullopt; }
  /// Where a higher load stores more: the highest that a search may try with so many bytes of storage.
  [[nodiscard]] virtual std::optional<uint64_t> highest_load_within(double /*bytes*/) const {
    return std::nullopt;
  }
  /// For a kind without a goal.
  [[nodiscard]] virtual std::optional<RealTransfer> transfer() const { return std::nullopt; }
};

}  // namespace feedbench
