// The part of `Checkpoints` that finds and loads checkpoints.

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/cache_settings.hpp"
#include "bench/ledger.hpp"
#include "bench/visibility.hpp"
#include "checkpoint/checkpoints.hpp"
#include "checkpoint/history.hpp"
#include "cluster/values.hpp"
#include "content.hpp"
#include "os/limits.hpp"
#include "record.hpp"

namespace feedbench {
namespace {

/// The counter of a load that has the bytes of all ranks' ranges.
constexpr const char* kRangeBytesCounter = "range_bytes";

Error incomplete_checkpoint_error(const std::string& path) {
  return failure(ErrorCode::kDamaged, path + " is incomplete: its save was cut short", "save it again");
}

std::string how_to_save(const Job& job) {
  if (job.kind == kTrainKind) return "a run that has " + as_setting("checkpoint.restart=false");
  return by_program("--num-checkpoints-write", "++workload.checkpoint.num_checkpoints_write=N");
}

}  // namespace

Strings Checkpoints::list_complete_in_folder() const {
  Strings complete;
  Strings incomplete;
  if (!storage_.can_list(folder_)) {
    context_.events().say(
        fmt::format("note: without a listing, only checkpoints of the first epoch are found, and none after "
                    "a gap of {} steps",
                    kLongestProbedGap));
  }
  for (const std::string& name : list_recorded_checkpoints(storage_, folder_)) {
    if (record_or_empty(name).complete) {
      complete.push_back(name);
    } else {
      incomplete.push_back(name);
    }
  }
  if (complete.empty()) {
    if (!incomplete.empty()) throw incomplete_checkpoint_error(path_of(incomplete.front()));
    throw missing_data(folder_ + " holds no checkpoint that feedbench has saved",
                       "save some first, with " + how_to_save(context_.job()));
  }
  for (const std::string& name : incomplete) {
    context_.events().say(
        fmt::format("note: {} is passed over, since its save was cut short", path_of(name)));
  }
  return complete;
}

Strings Checkpoints::list_loadable() {
  if (!kept_.empty()) return {kept_.begin(), kept_.end()};
  return decided_by_rank_zero(cluster_, [&] { return list_complete_in_folder(); });
}

CheckpointLayout Checkpoints::layout_of_saver(const CheckpointRecord& record) const {
  const bool can_reshard = settings_.layout == CheckpointSettings::Layout::kPyTorch &&
                           settings_.mode == CheckpointSettings::Mode::kDefault &&
                           record.ranks % settings_.model.ranks_per_copy() == 0;
  if (!can_reshard || record.ranks == layout_.ranks()) return layout_;
  CheckpointSettings with_any_copies = settings_;
  with_any_copies.model.data_parallelism = 0;
  return {with_any_copies, record.ranks};
}

CheckpointRecord Checkpoints::read_record_to_load(const std::string& name) const {
  CheckpointRecord record = record_or_empty(name);
  if (!record.complete) throw incomplete_checkpoint_error(path_of(name));

  const bool is_of_pytorch = record.layout == CheckpointSettings::Layout::kPyTorch;
  if (record.layout != settings_.layout) {
    throw usage_error(
        path_of(name) + " was saved in another layout than this workload has",
        "pass " + as_overrides({is_of_pytorch ? "checkpoint.layout=dcp" : "checkpoint.layout=deepspeed"}));
  }
  const CheckpointLayout expected = layout_of_saver(record);
  if (record.files != expected.all_files()) {
    const char* ranks = expected.ranks() == layout_.ranks() ? "these ranks" : "the ranks that saved it";
    throw usage_error(
        fmt::format("{} has {} bytes in {}, but this model on {} has {}", path_of(name),
                    total_bytes(record.files), counted(record.files.size(), "file"), ranks,
                    expected.describe()),
        is_of_pytorch
            ? "load with the model.* keys that saved it, those of model.parallelism too, and its "
              "checkpoint.mode"
            : "load with the workload and the number of ranks that saved it; only what was saved with " +
                  as_setting("checkpoint.layout=dcp") + " loads on another number");
  }
  if (record.reduction != settings_.reduction) {
    throw usage_error(
        path_of(name) +
            " was saved with other payload keys than this workload has, so its figures would be false",
        "pass " + as_overrides(record.reduction.settings()));
  }
  record.files.clear();
  return record;
}

void Checkpoints::check_loadable(const std::string& name) const {
  on_rank_zero(cluster_, [&] { static_cast<void>(read_record_to_load(name)); });
}

ClearingMethod Checkpoints::clear_cache_of(const std::string& name, const std::vector<FileReads>& reads) {
  await_files(context_, kCheckpointFolderKey, [&]() -> std::optional<std::string> {
    for (const FileReads& of_file : reads) {
      if (!storage_.size(path_of(name, of_file.file))) return path_of(name, of_file.file);
    }
    return std::nullopt;
  });
  if (context_.job().values.get<CacheSettings>().keeps_caches) return ClearingMethod::kNone;
  collectively(cluster_, [&] {
    for (const FileReads& of_file : reads) storage_.evict(path_of(name, of_file.file));
  });

  // In a mix, the whole cache is also that of the other jobs, which are being measured.
  const JobOptions& options = context_.options();
  const bool clears_whole_cache = options.clear_caches != CacheClearing::kNever && !options.waits_for_start &&
                                  context_.placement().is_host_leader() && traits().mounted;
  if (!clears_whole_cache) return ClearingMethod::kFileByFile;
  const bool dropped = drop_kernel_caches();
  return dropped ? ClearingMethod::kKernel : ClearingMethod::kFileByFile;
}

void Checkpoints::load(const std::string& name, uint64_t role) {
  const CheckpointRecord record = decided_by_rank_zero(cluster_, [&] { return read_record_to_load(name); });
  const CheckpointLayout saved = layout_of_saver(record);
  const std::vector<FileReads> reads = layout_.reads_of(role, saved);
  const ClearingMethod cache_clearing = clear_cache_of(name, reads);

  const bool verify = context_.job().values.get<StorageSettings>().checksums;
  Phase phase = context_.measure(kLoadPhase, storage_, [&](Measurement& measurement) {
    measurement.use.cache_clearing = cache_clearing;
    for (const FileReads& of_file : reads) {
      content_of(record.seed, name, of_file.file, of_file.size)
          .read(storage_, path_of(name, of_file.file), of_file.ranges, verify);
      measurement.use.shared_bytes += of_file.shared_bytes;
      for (const ByteRange& range : of_file.ranges)
        measurement.counters[kRangeBytesCounter] += static_cast<double>(range.length);
    }
  });
  phase.subject = name;
  if (saved.ranks() != layout_.ranks())
    phase.counters[kSavedRanksCounter] = static_cast<double>(saved.ranks());

  context_.check_ledger(phase, [&] {
    return std::vector{
        bytes_read_entry(phase, phase.counter(kRangeBytesCounter), LedgerEntry::Rule::kAtLeast)};
  });
  on_rank_zero(cluster_, [&] { post_transfer(phase, saved); });
}

}  // namespace feedbench
