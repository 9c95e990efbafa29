// The kind `index_datagen`.

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/ledger.hpp"
#include "bench/preparation.hpp"
#include "bench/registry.hpp"
#include "bench/space.hpp"
#include "cluster/values.hpp"
#include "index_writer.hpp"
#include "kinds/vector_search.hpp"
#include "settings.hpp"

namespace feedbench::vector_search {
namespace {

/// The limit of the S3 protocol, at which an upload would fail only after hours.
constexpr uint64_t kLargestObject = 5 * 1024 * kGiB;

class IndexDatagen final : public Benchmark {
 public:
  IndexDatagen(const Job& job, const Registry& registry)
      : folder_(job.folder(kDataFolderKey).path),
        traits_(registry.measured_backend(job).traits),
        shape_(shape_in(job.values)),
        segments_(segments_of(shape_)) {}

  [[nodiscard]] Plan plan(const Scale& scale) const override {
    if (!traits_.persistent)
      throw usage_error("simulated storage keeps no files, and needs no datagen",
                        "go straight to " + feedbench_command("run"));
    const uint64_t largest = segments_.front().file_bytes();
    if (traits_.request_per_range && largest > kLargestObject) throw object_too_large(largest);
    const uint64_t writers = traits_.writes_in_place ? kInPlaceThreads : 1;
    const StorageLoad load{.writers = writers, .one_file_at_a_time = writers == 1, .file_bytes = largest};
    Plan plan{.needs = {.threads = writers + 1, .loads = {{kDataFolderKey, load}}},
              .written_folders = {kDataFolderKey}};
    if (!traits_.writes_in_place && scale.ranks > shape_.segments) {
      plan.warnings.push_back(
          fmt::format("on this storage each rank writes whole files, so only {} of the {} "
                      "ranks can work: raise vector.segments to use more",
                      shape_.segments, scale.ranks));
    }
    return plan;
  }

  [[nodiscard]] std::string describe(const Scale& /*scale*/) const override {
    return fmt::format("Index:     {} in {}\n", describe_index(), folder_);
  }

  void check(RankContext& context) override {
    Storage& storage = context.storage(kDataFolderKey, {.one_file_at_a_time = true});
    reserve_for_datagen(context);
    plan_ = decided_by_rank_zero(context.cluster(), [&] {
      WritingPlan plan =
          plan_writing(storage, folder_, shape_, choose_writing_mode(context), context.options().replace);
      const auto warning = check_space(context, kDataFolderKey, static_cast<double>(plan.more_bytes),
                                       segments_in(plan.to_write).size(), "the index");
      if (warning) context.events().say(*warning, Note::Kind::kWarning);
      return plan;
    });
  }

  void run(RankContext& context) override {
    announce(context);
    const bool changes_folder = plan_.resumes || !plan_.to_write.empty();
    IndexWriter writer(context, shape_, plan_);
    if (changes_folder) writer.begin();
    Phase phase = context.measure_collective(kGeneratePhase, context.storage(kDataFolderKey),
                                             [&](Measurement&) { writer.write(); });
    const auto bytes = static_cast<double>(bytes_in(plan_.to_write));
    context.check_ledger(phase, [&] { return std::vector{bytes_written_entry(phase, bytes)}; });
    if (changes_folder) writer.finish();
    context.release_lease(kDataFolderKey);

    const uint64_t files = segments_in(plan_.to_write).size();
    phase.counters[kFilesWrittenCounter] = static_cast<double>(files);
    phase.counters[kFilesKeptCounter] = static_cast<double>(shape_.segments - files);
    context.post(phase);
    const std::string kept =
        kept_bytes() == 0 ? "" : fmt::format("; kept {} from before", format_bytes(kept_bytes()));
    context.say(
        fmt::format("Generated {}, {} in {} ({}/s, synced){}", counted(files, "file"), format_bytes(bytes),
                    format_duration(phase.seconds), format_bytes(bytes / phase.seconds), kept),
        Note::Kind::kResult);
  }

  [[nodiscard]] Summary summarize(const Run& run) const override { return summarize_generation(run); }

 private:
  [[nodiscard]] Error object_too_large(uint64_t bytes) const {
    return usage_error(
        fmt::format("a segment would have {}, and an object may have at most {}",
                    format_bytes(static_cast<double>(bytes)), format_bytes(kLargestObject)),
        fmt::format("raise vector.segments to {} or more", (bytes_of(segments_) / kLargestObject) + 1));
  }

  [[nodiscard]] std::string describe_index() const {
    return fmt::format("{} ({})", shape_.describe(), format_bytes(static_cast<double>(bytes_of(segments_))));
  }

  /// What the plan leaves as it is.
  [[nodiscard]] double kept_bytes() const {
    return static_cast<double>(bytes_of(segments_) - bytes_in(plan_.to_write));
  }

  /// Collective.
  void announce(const RankContext& context) const {
    context.say(fmt::format("Generating {} in {}", describe_index(), folder_));
    if (plan_.resumes && kept_bytes() > 0)
      context.say(
          fmt::format("Resuming after {} that an earlier datagen has synced", format_bytes(kept_bytes())));
    if (traits_.writes_in_place && plan_.mode == WritingMode::kWholeFiles && !plan_.to_write.empty())
      context.say("note: this mount takes only whole files, so each segment is written by one rank");
  }

  std::string folder_;
  BackendTraits traits_;
  IndexShape shape_;
  Segments segments_;
  WritingPlan plan_;  ///< Filled by `check`.
};

}  // namespace
}  // namespace feedbench::vector_search

namespace feedbench {

Kind index_datagen_kind() {
  return {.name = kIndexDatagenKind,
          .keys = vector_search::vector_search_keys(),
          .resolve = vector_search::resolve_index_folder,
          .make = make_benchmark<vector_search::IndexDatagen>,
          .role = Kind::Role::kPrepares,
          .generated_by = kIndexDatagenKind,
          .verified_by = kIndexVerifyKind};
}

}  // namespace feedbench
