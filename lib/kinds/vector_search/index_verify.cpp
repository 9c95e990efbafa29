// The kind `index_verify`.

#include <fmt/format.h>

#include <mutex>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/ledger.hpp"
#include "bench/preparation.hpp"
#include "bench/registry.hpp"
#include "cluster/values.hpp"
#include "index_damage.hpp"
#include "kinds/vector_search.hpp"
#include "settings.hpp"
#include "storage/alignment.hpp"
#include "stored_index.hpp"

namespace feedbench::vector_search {
namespace {

constexpr uint64_t kVerifyingThreads = 8;

/// The index in a folder, as rank 0 has found it. The workload's shape plays no part.
struct IndexToVerify {
  IndexRecord record;
  std::vector<std::optional<uint64_t>> sizes;  ///< Of each segment's file. Nothing for a missing one.

  static IndexToVerify in(Storage& storage, const std::string& folder) {
    IndexToVerify found{.record = read_complete_index_record(storage, folder)};
    for (const Segment& segment : segments_of(found.record.shape))
      found.sizes.push_back(storage.size(join_path(folder, segment.name())));
    return found;
  }
  void serialize(auto& archive) { archive(record, sizes); }
};

class IndexVerify final : public Benchmark {
 public:
  IndexVerify(const Job& job, const Registry& registry)
      : folder_(job.folder(kDataFolderKey).path), traits_(registry.measured_backend(job).traits) {}

  [[nodiscard]] Plan plan(const Scale& /*scale*/) const override {
    if (!traits_.persistent)
      throw usage_error("simulated storage keeps no index to verify", "name a folder on real storage");
    const StorageLoad load{.readers = kVerifyingThreads};
    return {.needs = {.threads = kVerifyingThreads + 1, .loads = {{kDataFolderKey, load}}}};
  }

  [[nodiscard]] std::string describe(const Scale& scale) const override {
    return fmt::format("Verify:    the index in {}, on {}\n", folder_, counted(scale.ranks, "rank"));
  }

  void check(RankContext& context) override {
    require_one_copy(context, "the index");
    Storage& storage = context.storage(kDataFolderKey);
    found_ = decided_by_rank_zero(context.cluster(), [&] { return IndexToVerify::in(storage, folder_); });
    segments_ = segments_of(found_.record.shape);
    require_seen_on_each_host(context, [&]() -> std::optional<std::string> {
      for (uint64_t number = 0; number < segments_.size(); ++number) {
        if (storage.size(path_of(number)) != found_.sizes[number]) return path_of(number);
      }
      return std::nullopt;
    });
  }

  void run(RankContext& context) override {
    MeteredStorage& storage = context.storage(kDataFolderKey);
    const FileRanges stored = stored_ranges();
    collectively(context.cluster(), [&] {
      if (!context.placement().is_host_leader()) return;
      for (const uint64_t number : segments_in(stored)) storage.evict(path_of(number));
    });
    IndexDamage own;
    Phase phase = context.measure_collective(kVerifyPhase, storage,
                                             [&](Measurement&) { own = read_own_share(context, stored); });
    IndexDamage damage;  // Of all ranks, on rank 0.
    gather_each(context.cluster(), own,
                [&](int /*rank*/, const IndexDamage& of_rank) { damage.merge(of_rank, segments_); });
    const FileRanges to_repair =
        decided_by_rank_zero(context.cluster(), [&] { return ranges_to_repair(damage); });

    const auto bytes = static_cast<double>(bytes_in(stored));
    phase.counters = {{"files", static_cast<double>(segments_.size())},
                      {"bytes", bytes},
                      {"bad_files", static_cast<double>(segments_in(to_repair).size())}};
    context.check_ledger(
        phase, [&] { return std::vector{bytes_read_entry(phase, bytes, LedgerEntry::Rule::kAtLeast)}; });
    context.post(phase);
    on_rank_zero(context.cluster(), [&] { report(context.events(), damage, phase); });
    // What was noted as bad may have been restored since.
    const bool is_noted = to_repair == found_.record.to_write || note_in_record(context, to_repair);
    if (to_repair.empty()) return;
    on_rank_zero(context.cluster(), [&] { throw damage_error(storage, segments_in(to_repair), is_noted); });
  }

  [[nodiscard]] Summary summarize(const Run& run) const override { return summarize_verification(run); }

 private:
  [[nodiscard]] std::string path_of(uint64_t segment) const {
    return join_path(folder_, segments_[segment].name());
  }

  /// Where the last whole sector ends that a file has, and should have.
  [[nodiscard]] uint64_t stored_end(uint64_t segment) const {
    return align_down(std::min(found_.sizes[segment].value_or(0), segments_[segment].file_bytes()),
                      kSectorBytes);
  }

  [[nodiscard]] FileRanges stored_ranges() const {
    FileRanges ranges;
    for (uint64_t number = 0; number < segments_.size(); ++number) {
      if (stored_end(number) > 0)
        ranges.push_back({.segment = number, .begin = 0, .end = stored_end(number)});
    }
    return ranges;
  }

  /// Collective. Returns the damage in this rank's share of the ranges.
  IndexDamage read_own_share(RankContext& context, const FileRanges& ranges) const {
    const Cluster& cluster = context.cluster();
    Storage& storage = context.storage(kDataFolderKey);
    const Chunks chunks = Chunks::for_threads(ranges, cluster.size() * kVerifyingThreads);
    const Chunks::Share share = chunks.share_of(cluster.rank(), cluster.size());
    std::mutex mutex;
    IndexDamage damage;
    run_with_progress(context, "Verifying", bytes_in(chunks.ranges_of(share)), [&](Progress& progress) {
      run_in_parallel(share.end - share.first, kVerifyingThreads, progress, [&](uint64_t task) {
        const IndexDamage found =
            find_damage(storage, folder_, segments_, chunks.at(share.first + task), progress);
        const std::lock_guard lock(mutex);
        damage.merge(found, segments_);
      });
    });
    return damage;
  }

  /// The bad sectors, what is missing, and all of a file that is too long.
  [[nodiscard]] FileRanges ranges_to_repair(const IndexDamage& damage) const {
    FileRanges ranges = damage.ranges;
    for (uint64_t number = 0; number < segments_.size(); ++number) {
      const uint64_t size = found_.sizes[number].value_or(0);
      const uint64_t full_size = segments_[number].file_bytes();
      if (size != full_size)
        ranges.push_back({.segment = number, .begin = size < full_size ? size : 0, .end = full_size});
    }
    return coarse_ranges(ranges, segments_);
  }

  void report(EventSink& events, const IndexDamage& damage, const Phase& phase) const {
    for (uint64_t number = 0; number < segments_.size(); ++number) {
      const std::string path = printable(path_of(number));
      const std::string fault = fault_in_size(path, found_.sizes[number], segments_[number]);
      if (!fault.empty()) events.say(fault, Note::Kind::kResult);
      if (damage.files.contains(number))
        events.say(fmt::format("{} has {}", path, damage.files.at(number).describe()), Note::Kind::kResult);
    }
    events.say(fmt::format("Verified every byte of {}, {} in {}: {} bad", counted(segments_.size(), "file"),
                           format_bytes(phase.counter("bytes")), format_duration(phase.seconds),
                           phase.counter("bad_files")),
               Note::Kind::kResult);
  }

  /// Collective. Tells the next datagen what to write again. False if the record cannot be changed.
  bool note_in_record(RankContext& context, const FileRanges& to_repair) const {
    return try_to_note_damage(context, [&] {
      Storage& storage = context.storage(kDataFolderKey);
      std::optional<IndexRecord> record = read_index_record(storage, folder_);
      if (!record || record->id != found_.record.id) throw failure("the index has changed meanwhile");
      record->to_write = to_repair;
      publish_index_record(storage, folder_, *record);
    });
  }

  /// The bad files that datagen will not touch, since it cannot show them to be its own.
  [[nodiscard]] Strings unrecognized_files(Storage& storage, const std::vector<uint64_t>& bad) const {
    const PathSet non_files = non_files_in(storage, folder_);
    Strings paths;
    for (const uint64_t number : bad) {
      const std::string path = path_of(number);
      const bool is_strangers =
          non_files.contains(path) ||
          (found_.sizes[number] && !is_generated_file(storage, path, segments_[number], found_.record));
      if (is_strangers) paths.push_back(path);
    }
    return paths;
  }

  /// `is_noted` says whether the record now has the damage in the `bad` segments.
  [[nodiscard]] Error damage_error(Storage& storage, const std::vector<uint64_t>& bad, bool is_noted) const {
    const std::string repeat = "repeat " + generating_command() + ", which writes just the bad ranges again";
    const std::string fix =
        is_noted ? after_removing(unrecognized_files(storage, bad), repeat) : "remove them, then " + repeat;
    return failure(ErrorCode::kDamaged, fmt::format("{} holds {}", folder_, counted(bad.size(), "bad file")),
                   fix);
  }

  std::string folder_;
  BackendTraits traits_;
  // Filled by `check`.
  IndexToVerify found_;
  Segments segments_;
};

}  // namespace
}  // namespace feedbench::vector_search

namespace feedbench {

Kind index_verify_kind() {
  return {.name = kIndexVerifyKind,
          .keys = vector_search::vector_search_keys(),
          .resolve = vector_search::resolve_index_folder,
          .make = make_benchmark<vector_search::IndexVerify>,
          .role = Kind::Role::kPrepares,
          .verified_by = kIndexVerifyKind};
}

}  // namespace feedbench
