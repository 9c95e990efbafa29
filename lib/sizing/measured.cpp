#include "measured.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/ceiling.hpp"
#include "checkpoint/settings.hpp"
#include "report/identity.hpp"
#include "results/json_input.hpp"
#include "results/search_record.hpp"

namespace feedbench {
namespace {

using Source = MeasuredRate::Source;

constexpr const char* kSimulatedDoubt = "is of simulated storage, and so says nothing of a real system";
constexpr const char* kCachedDoubt =
    "was served by the clients' caches, so the storage itself may be far slower";
constexpr const char* kUnreachedReason = "the ceiling was not reached, and more ranks might have read more";

/// A rate that could stand for the system.
struct Candidate {
  MeasuredRate rate;
  std::optional<Identity> identity;  ///< Of a run. Equal ones are repeats.
  std::string start;                 ///< Local time, or empty.

  /// The lowest is taken.
  [[nodiscard]] auto rank() const {
    const bool is_of_no_storage = has(rate.doubts, kSimulatedDoubt) || has(rate.doubts, kCachedDoubt);
    return std::tuple(is_of_no_storage, rate.doubts.size(), !rate.lower_bound_reason.empty(), rate.source);
  }
};
using Candidates = std::vector<Candidate>;

/// The settings that decide which calls the storage sees. The accelerator is not among them.
Facts read_pattern_of(const Registry& registry, const Job& job) {
  const Dataset dataset = Dataset::of(job.values, registry.formats);
  const auto reader = job.values.get<ReaderSettings>();
  const bool is_stream = dataset.format().cost == Format::Cost::kStream;
  return {{"format", dataset.spec.kind.format},
          {"size of a sample", format_bytes(dataset.sample_bytes())},
          {"samples in a file", std::to_string(dataset.spec.kind.samples_per_file)},
          {"loader", reader.loader},
          {"transfer size", is_stream ? std::to_string(reader.transfer_size) : "none"},
          {"read sizes", join(words_of(reader.read_sizes), ",")},
          {"access", lower(job.values.text("reader.access"))}};
}

/// Gathers the rates in stored results.
class RateFinder {
 public:
  RateFinder(const Registry& registry, const SizedJob& sized, Strings& warnings)
      : registry_(registry), sized_(sized), warnings_(warnings) {}

  /// Throws a usage error if the path gives no rate.
  void add_path(const std::string& path) {
    const size_t found_before = reads.size() + saves.size();
    const StoredTree tree = tree_at(path);
    Strings faults;
    for (const StoredSearch& search : tree.searches) add_search(search.path, tree, faults);
    for (const StoredRun& run : tree.runs) {
      if (run.is_from_mix()) {
        faults.push_back(run.name + ": it is part of a mix");
      } else if (!run.is_from_search() || tree.searches.empty()) {
        add_run(run);
      }
    }
    for (const Remark& remark : tree.left_out) {
      if (remark.reason != kWarmUpReason) faults.push_back(remark.name + ": " + remark.reason);
    }

    if (reads.size() + saves.size() == found_before) {
      throw usage_error(fmt::format("--measured {} has no complete result of reads or saves{}", path,
                                    faults.empty() ? "" : " (" + faults.front() + ")"),
                        "give the results of `run --flat-out`, `find-max` or `checkpoint`");
    }
    if (!faults.empty()) {
      warnings_.push_back(fmt::format("{} in {} cannot be used, such as {}", counted(faults.size(), "result"),
                                      path, faults.front()));
    }
  }

  Candidates reads;
  Candidates saves;

 private:
  /// All results in a folder. A file stands for its own run or search alone.
  [[nodiscard]] StoredTree tree_at(const std::string& path) const {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) return read_tree(registry_, path);
    const std::string name = std::filesystem::path(path).filename();
    if (!path_exists(path) || (name != "summary.json" && name != kSearchFile)) {
      throw usage_error(fmt::format("--measured {} is no folder, summary.json or find-max.json", path),
                        "give the folder that --results-dir named");
    }
    const std::string folder = parent_path(absolute_path(path));
    const auto is_elsewhere = [&](const std::string& other) {
      return !std::filesystem::equivalent(other, folder, ignored);
    };
    StoredTree tree = read_tree(registry_, folder);
    std::erase_if(tree.searches, [&](const StoredSearch& search) {
      return name != kSearchFile || is_elsewhere(parent_path(search.path));
    });
    std::erase_if(tree.runs, [&](const StoredRun& run) {
      return name == kSearchFile ? !run.is_from_search() : is_elsewhere(run.folder);
    });
    return tree;
  }

  /// `job` is that of the result, or null if it is not known.
  void doubt_pattern(const std::string& workload, const Job* job, MeasuredRate& rate) const {
    Strings differences;
    if (job != nullptr) {
      const Facts wanted = read_pattern_of(registry_, sized_.job);
      for (const auto& [name, value] : read_pattern_of(registry_, *job)) {
        if (value != wanted.at(name))
          differences.push_back(fmt::format("{} {}, not {}", name, value, wanted.at(name)));
      }
    } else if (workload != sized_.workload) {
      differences.push_back(fmt::format("workload {}, not {}", workload, sized_.workload));
    }
    if (differences.empty()) return;
    rate.doubts.push_back(
        fmt::format("has another pattern of reads ({}), so its bandwidth may not hold for this job",
                    join(differences, "; ")));
  }

  /// Nothing for a run without a rate of reads.
  static std::optional<MeasuredRate> read_rate_of(const StoredRun& run) {
    const Summary& summary = run.summary;
    if (const auto ceiling = value_of(summary.figures, kCeilingRateFigure)) {
      const Json document = read_json(join_path(run.folder, "summary.json"));
      const bool is_reached = member_text(document, "feedbench/ceiling_reached") != "false";
      return MeasuredRate{.source = Source::kCeiling,
                          .bytes_per_second = *ceiling * kMiB,
                          .lower_bound_reason = is_reached ? "" : kUnreachedReason};
    }
    const auto rate = value_of(summary.figures, run.is_by_feedbench() ? kReadRateFigure : kDerivedRateFigure);
    if (!rate || (run.job && run.job->synthetic)) return std::nullopt;
    std::string reason;
    if (summary.goal && summary.met_goal) {
      reason = "the run met its target, so it took only what it needed";
    } else if (summary.verdict.bottleneck != "storage") {
      reason = "nothing shows that the storage held the run back";
    }
    return MeasuredRate{
        .source = Source::kPacedRun, .bytes_per_second = *rate * kMiB, .lower_bound_reason = reason};
  }

  static void add_candidate(const StoredRun& run, MeasuredRate rate, Candidates& candidates) {
    if (rate.bytes_per_second <= 0) return;
    rate.hosts = std::max<uint64_t>(run.summary.host_count, 1);
    rate.path = std::filesystem::path(run.folder).lexically_normal();
    if (run.summary.simulated) rate.doubts.emplace_back(kSimulatedDoubt);
    candidates.push_back({.rate = std::move(rate), .identity = identity_of(run), .start = run.summary.start});
  }

  void add_run(const StoredRun& run) {
    const Summary& summary = run.summary;
    const bool trains = summary.kind == kTrainKind;
    if (auto rate = trains ? read_rate_of(run) : std::nullopt) {
      const auto is_cached = [](const HostSummary& host) { return host.served_from_cache.value_or(false); };
      if (std::ranges::any_of(summary.hosts, is_cached)) rate->doubts.emplace_back(kCachedDoubt);
      doubt_pattern(run.workload, run.job ? &*run.job : nullptr, *rate);
      add_candidate(run, *rate, reads);
    }
    if (const auto gib_per_second = value_of(summary.figures, kSaveRateFigure)) {
      MeasuredRate rate{.source = trains ? Source::kTrainingSaves : Source::kSaves,
                        .bytes_per_second = *gib_per_second * kGiB};
      const bool may_be_unsynced = run.job && !run.job->values.get<CheckpointSettings>().fsync &&
                                   !registry_.backend(*run.job, kCheckpointFolderKey).traits.always_durable;
      if (may_be_unsynced)
        rate.doubts.emplace_back(
            "saved without checkpoint.fsync, and so perhaps only to the clients' memory");
      add_candidate(run, rate, saves);
    }
  }

  /// The ceiling of a search, or else the rate at its maximum. It is 0 if the search has neither.
  static MeasuredRate rate_of_search(const SearchRecord& search) {
    MeasuredRate rate{.source = Source::kMaximum, .hosts = std::max<uint64_t>(search.hosts, 1)};
    const Maximum maximum = search.maximum.value_or(Maximum());
    bool is_cached = false;
    for (const auto* runs : {&search.trials, &search.confirmations}) {
      for (const SearchRun& run : *runs) {
        if (!run.passed || run.load != maximum.load) continue;
        rate.bytes_per_second = run.rate * kMiB;
        is_cached = run.cached;
      }
    }
    if (search.ceiling) {
      rate.source = Source::kCeiling;
      rate.bytes_per_second = search.ceiling->mib_per_second * kMiB;
      is_cached = search.ceiling->is_cached;
      if (!search.ceiling->is_reached) rate.lower_bound_reason = kUnreachedReason;
    } else if (maximum.limited_by != "storage" || search.goal.label != "AU") {
      rate.lower_bound_reason = "the storage's reads did not limit the search";
    }
    if (is_cached) rate.doubts.emplace_back(kCachedDoubt);
    if (search.simulated) rate.doubts.emplace_back(kSimulatedDoubt);
    return rate;
  }

  void add_search(const std::string& path, const StoredTree& tree, Strings& faults) {
    SearchRecord search;
    try {
      search = read_search(path);
    } catch (const Error& error) {
      faults.push_back(error.cause);
      return;
    }
    MeasuredRate rate = rate_of_search(search);
    rate.path = std::filesystem::path(path).lexically_normal();
    if (search.status != Status::kComplete) {
      faults.push_back(fmt::format("{}: it is {}", rate.path, name_of(search.status)));
      return;
    }
    if (search.kind != kTrainKind || rate.bytes_per_second <= 0) {
      faults.push_back(rate.path + ": it has found no rate of reads");
      return;
    }
    // Only the runs that confirm a search have its settings.
    const auto confirming = std::ranges::find_if(tree.runs, [&](const StoredRun& run) {
      return run.is_from_search() && parent_path(run.folder) == parent_path(path);
    });
    const std::optional<Job> job = confirming == tree.runs.end() ? std::nullopt : confirming->job;
    doubt_pattern(search.workload, job ? &*job : nullptr, rate);
    reads.push_back({.rate = std::move(rate), .start = search.start});
  }

  const Registry& registry_;
  const SizedJob& sized_;
  Strings& warnings_;
};

/// The newest of the candidates that rank first, or the highest of paced runs that are lower bounds, with the
/// mean rate of its repeats. `what` is "reads" or "saves".
std::optional<MeasuredRate> choose_rate(const Candidates& candidates, const char* what, Strings& warnings) {
  if (candidates.empty()) return std::nullopt;
  const Candidate& best = *std::ranges::min_element(candidates, [](const Candidate& a, const Candidate& b) {
    if (a.rank() != b.rank()) return a.rank() < b.rank();
    const bool are_paced_bounds = a.rate.source == Source::kPacedRun && !a.rate.lower_bound_reason.empty();
    return are_paced_bounds ? a.rate.bytes_per_second > b.rate.bytes_per_second : a.start > b.start;
  });
  std::map<std::string, double> repeats{{best.rate.path, best.rate.bytes_per_second}};
  for (const Candidate& other : candidates) {
    if (best.identity && other.identity == best.identity && other.rank() == best.rank())
      repeats[other.rate.path] = other.rate.bytes_per_second;
  }
  MeasuredRate rate = best.rate;
  rate.runs = repeats.size();
  rate.bytes_per_second = 0;
  for (const auto& [path, each] : repeats) rate.bytes_per_second += each / static_cast<double>(rate.runs);

  const auto others = static_cast<uint64_t>(std::ranges::count_if(
      candidates, [&](const Candidate& other) { return !repeats.contains(other.rate.path); }));
  if (others > 0) {
    warnings.push_back(
        fmt::format("{} stands for the {}, and {} passed over; give one result's folder to choose", rate.path,
                    what, counted(others, "other result") + (others == 1 ? " is" : " are")));
  }
  return rate;
}

}  // namespace

MeasuredSystem read_measured(const Registry& registry, const Strings& paths, const SizedJob& sized,
                             Strings& warnings) {
  RateFinder finder(registry, sized, warnings);
  for (const std::string& path : paths) finder.add_path(path);
  MeasuredSystem system;
  if (sized.demand.reads) system.reads = choose_rate(finder.reads, "reads", warnings);
  if (sized.demand.saves) system.saves = choose_rate(finder.saves, "saves", warnings);
  return system;
}

}  // namespace feedbench
