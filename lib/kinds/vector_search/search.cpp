// The kind `vector_search`.

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "bench/cache_settings.hpp"
#include "bench/duration.hpp"
#include "bench/hook.hpp"
#include "bench/ledger.hpp"
#include "bench/registry.hpp"
#include "bench/window.hpp"
#include "cluster/values.hpp"
#include "kinds/vector_search.hpp"
#include "rate_guide.hpp"
#include "storage/posix.hpp"
#include "stored_index.hpp"
#include "suite_guide.hpp"
#include "summary.hpp"
#include "verdict.hpp"

namespace feedbench::vector_search {
namespace {

SearchSettings settings_of(const Job& job) {
  auto settings = job.values.get<SearchSettings>();
  if (job.ignores_count(kMaxQueriesKey)) settings.max_queries = 0;
  return settings;
}

SearchedIndex index_of(const Job& job, const IndexShape& shape, const SearchSettings& settings) {
  SearchedIndex index{.segments = segments_of(shape),
                      .model = SearchModel(shape, settings),
                      .checks_sums = job.values.get<StorageSettings>().checksums};
  for (const Segment& segment : index.segments)
    index.paths.push_back(join_path(job.folder(kDataFolderKey).path, segment.name()));
  return index;
}

class VectorSearch final : public Benchmark {
 public:
  VectorSearch(const Job& job, const Registry& registry)
      : folder_(job.folder(kDataFolderKey).path),
        traits_(registry.measured_backend(job).traits),
        shape_(shape_in(job.values)),
        settings_(settings_of(job)),
        index_(index_of(job, shape_, settings_)),
        seconds_(job.values.get<DurationSettings>().seconds) {}

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    const QueueShape all = index_.queue_shape(settings_.concurrency);
    Plan plan{.needs = {.threads = settings_.threads,
                        .open_files = settings_.threads * (shape_.segments + 1),
                        .buffer_bytes = uint64_t{all.slots} * all.read_bytes,
                        .cpus = settings_.threads,
                        .how_to_lower = "lower vector.concurrency, vector.beam_width or vector.threads"},
              .goal = goal_of(settings_)};
    if (traits_.request_per_range) {
      plan.needs.threads += all.slots;
      plan.needs.open_files = all.slots * traits_.descriptors_per_file;
      plan.needs.loads = {{kDataFolderKey, {.readers = all.slots}}};
    }
    if (seconds_ > 0) plan.seconds = seconds_;
    return plan;
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    std::string lines = fmt::format(
        "Index:     {}: {} in {}\n"
        "Search:    a list of {}, a beam of {}, and {} cached\n"
        "Query:     {}\n"
        "           {}\n"
        "Load:      {}\n",
        shape_.describe(), format_bytes(static_cast<double>(bytes_of(index_.segments))), folder_,
        settings_.search_list, settings_.beam_width, counted(settings_.cached_nodes, "node"),
        describe_query(), model_caveat(shape_), describe_load(scale.ranks));
    if (const std::optional<Goal> goal = goal_of(settings_))
      lines += fmt::format("Target:    a {} of {}\n", goal->label, goal->show_threshold());
    return lines;
  }

  void check(RankContext& context) override {
    context.storage(kDataFolderKey, traits_.persistent ? StorageUse() : with_generated_files());
    if (traits_.persistent) check_stored_index(context, shape_);
    context.passed(fmt::format("{} holds an index of {}", folder_, shape_.describe()));
    if (traits_.mounted) warn_without_io_uring(context);
  }

  void run(RankContext& context) override {
    context.say(
        fmt::format("Searching {}\nLoad: {}", shape_.describe(), describe_load(context.cluster().size())));
    run_hook(context);
    clear_caches(context);
    const uint64_t seed = derive_seed(context.facts().run_seed, context.cluster().rank());
    Phase phase = measure_queries(context, kSearchPhase, index_, loads_of_rank(settings_, seconds_, seed));
    context.check_ledger(phase, [&] { return std::vector{bytes_entry(phase)}; });
    context.post(phase);
    throw_if_stopped(context);

    // In a mix, the storage is not idle.
    const bool is_probed = decided_by_rank_zero(context.cluster(), [&] {
      const bool is_asked = context.options().explain && !settings_.has_arrivals();
      return (is_asked || falls_short(SearchOutcome::of(phase), settings_)) &&
             !context.options().waits_for_start;
    });
    if (is_probed) probe_idle_storage(context, mix(seed));
  }

  [[nodiscard]] Summary summarize(const Run& run) const override {
    return summarize_search(run, shape_, settings_);
  }

  /// What `datasize` prints.
  [[nodiscard]] Answer size(const Scale& scale) const {
    const uint64_t bytes = bytes_of(index_.segments);
    return {.text = describe(scale) + fmt::format("Space:     {}, for any number of ranks\n",
                                                  format_bytes(static_cast<double>(bytes))),
            .json = text_of({{"bytes_on_disk", bytes},
                             {"files", shape_.segments},
                             {"points", shape_.points},
                             {"read_bytes", block_bytes()},
                             {"reads_per_query", mean_reads()}})};
  }

 private:
  [[nodiscard]] uint64_t block_bytes() const { return index_.segments.front().block_bytes(); }
  [[nodiscard]] double mean_reads() const {
    return index_.model.mean_reads() * static_cast<double>(shape_.segments);
  }

  [[nodiscard]] std::string describe_query() const {
    return fmt::format("about {:.0f} reads of {} in {:.0f} rounds, and {} of compute", mean_reads(),
                       format_bytes(static_cast<double>(block_bytes())), index_.model.mean_rounds(),
                       format_duration(index_.model.mean_compute_seconds()));
  }

  [[nodiscard]] std::string describe_load(uint64_t ranks) const {
    std::string text =
        settings_.has_arrivals()
            ? fmt::format("{} {} a second, with up to {} in flight,", settings_.query_rate,
                          settings_.query_rate == 1 ? "query" : "queries", settings_.concurrency)
            : counted(settings_.concurrency, "query") + " in flight";
    text += ranks == 1 ? " on 1 rank" : fmt::format(" on each of {} ranks", ranks);
    if (seconds_ > 0) text += ", for " + format_duration(seconds_);
    if (settings_.max_queries > 0) text += ", ending after " + counted(settings_.max_queries, "query");
    return text;
  }

  /// For storage that is not persistent: the files that datagen would have written.
  [[nodiscard]] StorageUse with_generated_files() const {
    const auto file_at = [paths = index_.paths, segments = index_.segments](const std::string& path) {
      const auto number = static_cast<size_t>(std::ranges::find(paths, path) - paths.begin());
      return number < paths.size() ? std::optional(segments[number].image()) : std::nullopt;
    };
    return {.initial_files = file_at};
  }

  /// Collective.
  static void warn_without_io_uring(const RankContext& context) {
    if (!context.cluster().any(!io_uring_allowed())) return;
    context.say(
        "a client forbids io_uring, or its Linux is older than 5.6. So each of its reads in flight is a "
        "plain read on a thread, which takes more CPU time",
        Note::Kind::kWarning);
  }

  /// Collective. It matters only where the reads are not direct.
  void clear_caches(RankContext& context) const {
    const bool is_asked = context.options().clear_caches != CacheClearing::kNever &&
                          !context.job().values.get<CacheSettings>().keeps_caches;
    if (!is_asked || !traits_.mounted) return;
    collectively(context.cluster(), [&] {
      if (!context.placement().is_host_leader()) return;
      for (const std::string& path : index_.paths) context.storage(kDataFolderKey).evict(path);
    });
  }

  /// A run that is stopped has also read for queries that did not end.
  [[nodiscard]] LedgerEntry bytes_entry(const Phase& phase) const {
    const auto asked = static_cast<double>(SearchOutcome::of(phase).tally.reads * block_bytes());
    return bytes_read_entry(phase, asked, LedgerEntry::Rule::kAtLeast);
  }

  /// Collective.
  void probe_idle_storage(RankContext& context, uint64_t seed) const {
    std::vector<QueryLoad> loads;
    if (context.cluster().rank() == 0) loads.push_back({.seed = seed, .queries = 50, .seconds = 0.5});
    context.post(measure_queries(context, kIdlePhase, index_, loads));
    throw_if_stopped(context);
  }

  std::string folder_;
  BackendTraits traits_;
  IndexShape shape_;
  SearchSettings settings_;
  SearchedIndex index_;
  double seconds_;  ///< 0 leaves the end to `SearchSettings::max_queries`.
};

Answer size_of_index(const Job& job, const Registry& registry, const SizeQuestion& question) {
  return VectorSearch(job, registry).size(question.scale);
}

}  // namespace
}  // namespace feedbench::vector_search

namespace feedbench {

Kind vector_search_kind() {
  using namespace vector_search;
  return {.name = kVectorSearchKind,
          .keys = vector_search_keys(),
          .resolve = resolve_search,
          .make = make_benchmark<VectorSearch>,
          .follows_duration = true,
          .stops_in_order = true,
          .generated_by = kIndexDatagenKind,
          .verified_by = kIndexVerifyKind,
          .size = size_of_index,
          .listing = [](const Job&, const Registry&) { return Listing{.cells = {"vector search"}}; },
          .search_guide = make_rate_guide,
          .suite_guide = make_suite_guide,
          .audit = audit_search,
          .own_files = {.folder_key = kDataFolderKey, .find = removable_index},
          // MLPerf Storage's rules are for a real database, so nothing asks for several runs.
          .rules = {.check_result = [](const Figures&) { return RuleChecks(); }}};
}

}  // namespace feedbench
