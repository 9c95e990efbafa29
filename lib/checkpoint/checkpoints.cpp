#include "checkpoint/checkpoints.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/ownership.hpp"
#include "bench/ledger.hpp"
#include "checkpoint/history.hpp"
#include "cluster/values.hpp"
#include "content.hpp"
#include "record.hpp"
#include "storage/records.hpp"

namespace feedbench {
namespace {

MeteredStorage& open_checkpoint_storage(RankContext& context) {
  const bool direct_saves = context.job().values.get<StorageSettings>().direct_saves();
  return context.storage(kCheckpointFolderKey, {.direct_writes = direct_saves, .one_file_at_a_time = true});
}

}  // namespace

Checkpoints::Checkpoints(const CheckpointSettings& settings, RankContext& context)
    : settings_(settings),
      context_(context),
      folder_(settings.folder),
      seed_(fmt::format("{:016x}", context.facts().run_seed)),
      cluster_(context.cluster()),
      storage_(open_checkpoint_storage(context)),
      layout_(settings, cluster_.size()),
      own_files_(layout_.files_of(cluster_.rank())),
      all_files_(cluster_.rank() == 0 ? layout_.all_files() : CheckpointFiles()) {}

std::string Checkpoints::path_of(const std::string& name, const std::string& file) const {
  return join_path(folder_, name + "/" + file);
}

CheckpointRecord Checkpoints::record_or_empty(const std::string& name) const {
  return read_record(storage_, record_path(folder_, name)).value_or(CheckpointRecord());
}

CheckpointFileContent Checkpoints::content_of(const std::string& seed, const std::string& name,
                                              const std::string& file, uint64_t size) const {
  return {.seed = seed, .checkpoint = name, .file = file, .size = size, .reduction = settings_.reduction};
}

void Checkpoints::post_transfer(Phase phase, const CheckpointLayout& layout) const {
  phase.counters[kCheckpointBytesCounter] = static_cast<double>(layout.bytes());
  context_.events().post(phase);
  const Run run_without_phases{.world = context_.facts().world,
                               .traits = traits(),
                               .direct = context_.job().values.get<StorageSettings>().direct()};
  context_.events().say(describe_transfer(phase, run_without_phases));
}

void Checkpoints::post(const SavedCheckpoint& saved) const {
  for (const Phase& deletion : saved.deletions) context_.events().post(deletion);
  post_transfer(saved.phase, layout_);
}

void Checkpoints::remove_checkpoint(const std::string& name, Removal reason, std::vector<Phase>& deletions) {
  const std::string record_file = record_path(folder_, name);
  auto old = decided_by_rank_zero(cluster_, [&] { return read_record(storage_, record_file); });
  // Another program may have saved under this name since the job's checks.
  if (reason == Removal::kToReplace) {
    const CheckpointRecord record = old.value_or(CheckpointRecord());
    on_rank_zero(cluster_, [&] { refuse_foreign_files(name, record); });
    refuse_foreign_names(name, record);
  }
  if (!old) return;
  // A removal that is cut short must not leave a checkpoint that seems loadable.
  const bool was_cut_short = !old->complete;
  old->complete = false;
  on_rank_zero(cluster_, [&] { write_record(storage_, record_file, *old); });

  // Each rank removes its own files, which may lie on its host's disk. Rank 0 also removes the files that no
  // rank has in this job, because the old checkpoint had another layout.
  Strings paths_to_remove;
  for (const auto& [file, size] : old->files) {
    const bool removes_as_rank_zero = cluster_.rank() == 0 && !all_files_.contains(file);
    if (own_files_.contains(file) || removes_as_rank_zero) paths_to_remove.push_back(path_of(name, file));
  }
  const bool may_have_draft = cluster_.rank() == 0 && old->files.contains(kMetadataFile) && was_cut_short;
  if (may_have_draft) paths_to_remove.push_back(path_of(name, kMetadataDraft));

  Phase deletion = context_.measure(kDeletePhase, storage_, [&](Measurement&) {
    for (const auto& path : paths_to_remove) storage_.remove(path);
  });
  // Once the record is gone, a file that has stayed would be taken for another program's.
  collectively(cluster_, [&] {
    for (const auto& path : paths_to_remove) check_removed(storage_, path);
  });
  deletion.subject = name;
  deletions.push_back(std::move(deletion));
  on_rank_zero(cluster_, [&] {
    if (!old->in_users_folder) storage_.remove_folder(path_of(name));
    remove_published(storage_, record_file);
  });
}

ReplaceableCheckpoints Checkpoints::find_replaceable() const {
  if (!settings_.saves_by_time || !traits().persistent) return {};
  Strings incomplete;
  Strings complete;
  on_rank_zero(cluster_, [&] {
    for (const std::string& name : list_recorded_checkpoints(storage_, folder_)) {
      const CheckpointRecord record = record_or_empty(name);
      if (!record.saved_by_time) continue;
      Strings& list = record.complete ? complete : incomplete;
      list.push_back(name);
    }
  });
  incomplete = decided_by_rank_zero(cluster_, [&] { return incomplete; });
  complete = decided_by_rank_zero(cluster_, [&] { return complete; });
  return {incomplete, complete};
}

void Checkpoints::make_way_for(const std::string& name, std::vector<Phase>& deletions) {
  if (!replaceable_) replaceable_ = find_replaceable();
  ReplaceableCheckpoints& replaceable = *replaceable_;
  remove_checkpoint(name, Removal::kToReplace, deletions);
  const std::optional<std::string> other = replaceable.take_for(name, /*is_name_taken=*/!deletions.empty());
  if (other) remove_unchecked(*other, deletions);
}

void Checkpoints::remove_unchecked(const std::string& name, std::vector<Phase>& deletions) {
  const CheckpointRecord record = decided_by_rank_zero(cluster_, [&] { return record_or_empty(name); });
  check_before_replacing(name, record);
  remove_checkpoint(name, Removal::kToReplace, deletions);
}

void Checkpoints::remove_earlier_saves() {
  const Strings& names = context_.options().earlier_saves;
  if (names.empty() || !traits().persistent) return;
  context_.acquire_lease(kCheckpointFolderKey, "job");
  std::vector<Phase> unposted;
  for (const std::string& name : names) remove_unchecked(name, unposted);
}

void Checkpoints::verify_save(Phase& phase) {
  collectively(cluster_, [&] {
    for (const auto& [file, size] : own_files_) check_stored(storage_, path_of(phase.subject, file), size);
  });
  double stored_bytes = 0;
  gather_each(cluster_, total_bytes(own_files_),
              [&](int /*rank*/, uint64_t bytes) { stored_bytes += static_cast<double>(bytes); });
  context_.check_ledger(phase, [&] {
    const auto asked = static_cast<double>(total_bytes(all_files_));
    return std::vector<LedgerEntry>{bytes_written_entry(phase, asked),
                                    {.what = "bytes stored", .asked = asked, .delivered = stored_bytes}};
  });
}

void Checkpoints::write_own_files(const std::string& name) {
  for (const auto& [file, size] : own_files_) {
    if (file == kMetadataFile) continue;
    content_of(seed_, name, file, size).write(storage_, path_of(name, file), settings_.fsync, abandoned_);
  }
  if (!settings_.fsync) return;
  // The files' names are entries of the checkpoint's folder, whose own name is an entry of `folder_`.
  if (!own_files_.empty()) storage_.sync_names(path_of(name));
  if (cluster_.rank() == 0) storage_.sync_names(folder_);
}

void Checkpoints::write_metadata(const std::string& name) {
  const CheckpointFileContent content = content_of(seed_, name, kMetadataFile, own_files_.at(kMetadataFile));
  const std::string path = path_of(name, kMetadataFile);
  if (storage_.commits_atomically()) {
    content.write(storage_, path, settings_.fsync, abandoned_);
    return;
  }
  const std::string draft = path_of(name, kMetadataDraft);
  content.write(storage_, draft, settings_.fsync, abandoned_);
  storage_.rename(draft, path);
  if (settings_.fsync) storage_.sync_names(path_of(name));
}

Phase Checkpoints::measure_save(const std::string& name) {
  if (settings_.layout == CheckpointSettings::Layout::kDeepSpeed)
    return context_.measure(kSavePhase, storage_, [&](Measurement&) { write_own_files(name); });

  double own_seconds = 0;
  Phase phase = context_.measure_collective(kSavePhase, storage_, [&](Measurement& measurement) {
    collectively(cluster_, [&] {
      write_own_files(name);
      own_seconds = to_seconds(Clock::now() - measurement.start);
    });
    on_rank_zero(cluster_, [&] { write_metadata(name); });
  });
  // All ranks end the phase together, so the slowest is the one whose own file took longest.
  const std::vector<double> by_rank = gather_all(cluster_, own_seconds);
  phase.slowest_rank = static_cast<int>(std::ranges::max_element(by_rank) - by_rank.begin());
  return phase;
}

SavedCheckpoint Checkpoints::save(const std::string& name) {
  SavedCheckpoint saved;
  const Instant began = Clock::now();
  make_way_for(name, saved.deletions);
  saved.replacing = Clock::now() - began;
  if (!saved.deletions.empty()) std::erase(kept_, name);

  // The record comes before the files, so that the files of a save that is cut short are known to be ours.
  const std::string record_file = record_path(folder_, name);
  CheckpointRecord record{.complete = false,
                          .seed = seed_,
                          .files = all_files_,
                          .reduction = settings_.reduction,
                          .layout = settings_.layout,
                          .ranks = layout_.ranks(),
                          .saved_by_time = settings_.saves_by_time};
  on_rank_zero(cluster_, [&] {
    // A folder that is still there after the removal belongs to the user.
    record.in_users_folder = traits().mounted && storage_.size(path_of(name)).has_value();
    write_record(storage_, record_file, record);
  });

  saved.phase = measure_save(name);
  saved.phase.subject = name;
  verify_save(saved.phase);
  record.complete = true;
  on_rank_zero(cluster_, [&] { write_record(storage_, record_file, record); });
  saved.completed = Clock::now();

  kept_.push_back(name);
  if (settings_.keep_last > 0 && kept_.size() > settings_.keep_last) {
    remove_checkpoint(kept_.front(), Removal::kToFreeSpace, saved.deletions);
    kept_.pop_front();
  }
  return saved;
}

}  // namespace feedbench
