// An example of a kind of benchmark. It needs its keys, a `Benchmark`, and a `Kind` for the table.

#include <fmt/format.h>

#include "bench/datasets.hpp"
#include "bench/ledger.hpp"
#include "config/value_types.hpp"
#include "dataset/catalog.hpp"
#include "toy.hpp"

namespace toy {
namespace {

using namespace feedbench;

// `run` and `summarize` are called in different processes. These names are all that connects them.
constexpr const char* kPassPhase = "pass";
constexpr const char* kFilesCounter = "files";
constexpr const char* kFileBytesCounter = "file_bytes";

/// The kind's own keys. Each has a name, a default, a line of help, and a type that fills a field.
struct BrowseSettings {
  uint64_t passes = 0;
  double budget_bytes = 0;
  enum class Raised : uint8_t { kRanks, kPasses };
  Raised raised{};

  Keys keys() {
    constexpr double kMostPasses = 1e6;
    constexpr double kMostBudgetBytes = 1e15;
    return {{"browse.passes", "1", "Times that each rank reads the dataset", whole(passes, 1, kMostPasses)},
            {"browse.budget", "1GiB", "The most that all ranks may read",
             number(budget_bytes, 1, kMostBudgetBytes, Unit::kBytes)},
            {"browse.load", "ranks", "What find-max raises: ranks or passes",
             choice_of_enum(raised, {{"ranks", Raised::kRanks}, {"passes", Raised::kPasses}})}};
  }
};

/// The methods stand in the order in which a job calls them. bench/benchmark.hpp has their contracts.
class Browse final : public Benchmark {
 public:
  Browse(const Job& job, const Registry& registry)
      : settings_(job.values.get<BrowseSettings>()), dataset_(Dataset::of(job.values, registry.formats)) {}

  /// The goal is a threshold on one figure of the summary. `summarize_phases` gives the figure `bytes_read`.
  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    // find-max raises the number of ranks, unless the load names a key.
    const Load load = settings_.raised == BrowseSettings::Raised::kRanks
                          ? Load{.noun = "browser"}
                          : Load{.noun = "round", .key = "browse.passes"};
    return {.goal = Goal{.figure = "bytes_read",
                         .label = "traffic",
                         .unit = "bytes",
                         .threshold = settings_.budget_bytes,
                         .direction = Goal::Direction::kAtMost,
                         .load = load}};
  }

  /// The lines of --dry-run.
  [[nodiscard]] std::string describe(const Scale& scale) const override {
    return dataset_.describe() + fmt::format("Browsing:  {} times\n", scale.ranks * settings_.passes);
  }

  /// Collective. Finds the dataset's files.
  void check(RankContext& context) override {
    // This may fail on one rank only. `collectively` then throws the same error on all ranks.
    collectively(context.cluster(), [&] {
      Storage& storage = dataset_storage(context, dataset_);
      const Catalog catalog = open_catalog(dataset_, storage, /*evaluates=*/false, /*one_pass=*/false);
      files_ = catalog.train;
    });
    context.passed("there is a dataset to browse");
  }

  /// Collective. Measures each pass as a phase, and sends it to the result writer.
  void run(RankContext& context) override {
    MeteredStorage& storage = dataset_storage(context, dataset_);
    const auto one_pass = [&](Measurement& measurement) { read_all_files(storage, measurement); };
    for (uint64_t pass = 0; pass < settings_.passes; ++pass) {
      Phase phase = context.measure(kPassPhase, storage, one_pass);
      // The job fails unless the meter has counted as many bytes as the files have.
      context.check_ledger(phase, [&] {
        const double expected_bytes = phase.counter(kFileBytesCounter);
        return std::vector{bytes_read_entry(phase, expected_bytes, LedgerEntry::Rule::kExact)};
      });
      context.post(phase);
    }
  }

  /// Runs in the result writer, on the phases that `run` has posted. `files_` is empty there.
  [[nodiscard]] Summary summarize(const Run& run) const override {
    const Phases passes = run.named(kPassPhase);
    Summary summary = summarize_phases(run, passes);
    // A job that has failed may have finished no pass.
    if (passes.empty()) return summary;

    // A figure with a label is a headline in reports, and `compare` ranks systems by the rate figure.
    const double files = total_counter(passes, kFilesCounter);
    summary.rate_figure = "files_per_second";
    summary.figures.push_back({.key = summary.rate_figure,
                               .unit = "files/s",
                               .value = files / total_seconds(passes),
                               .label = "Files/s"});
    summary.figures.push_back(
        {.key = "files", .unit = "files", .value = files, .label = "Files browsed", .decimals = 0});

    Series times{.chart = "Time of each pass", .x_label = "pass", .y_label = "s"};
    for (const Phase* pass : passes) times.values.push_back(pass->seconds);
    summary.series.push_back(times);
    return summary;
  }

 private:
  /// One rank's pass. The storage meters each open and read, so this adds only what the meter cannot know.
  void read_all_files(Storage& storage, Measurement& measurement) const {
    LiveHistogram file_times;
    for (uint64_t index = 0; index < dataset_.spec.files[kTrain]; ++index) {
      const Instant start = Clock::now();
      const auto input = storage.open(files_.path(index), Access::kWhole);
      read_range(*input, 0, input->size());
      file_times.add(Clock::now() - start);
      measurement.counters[kFilesCounter] += 1;
      measurement.counters[kFileBytesCounter] += static_cast<double>(input->size());
    }
    // The summary gets figures for this by itself, such as file_latency_p99_seconds.
    measurement.latencies["file"] = file_times.take();
  }

  BrowseSettings settings_;
  Dataset dataset_;
  FileSet files_;  ///< Filled by `check`.
};

}  // namespace

feedbench::Kind browse_kind() {
  return {.name = "browse",
          .keys = keys_of<BrowseSettings>() + dataset_keys(),
          .resolve = resolve_dataset,
          .make = make_benchmark<Browse>,
          .rank_noun = "browser",
          // The built-in kinds can make and check its dataset.
          .generated_by = "datagen",
          .verified_by = "verify"};
}

}  // namespace toy
