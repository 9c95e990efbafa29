// The part of `Checkpoints` that checks the folder before anything is saved there.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "base/ownership.hpp"
#include "bench/space.hpp"
#include "bench/visibility.hpp"
#include "bench/write_trial.hpp"
#include "checkpoint/checkpoints.hpp"
#include "cluster/values.hpp"
#include "os/limits.hpp"
#include "record.hpp"

namespace feedbench {

void Checkpoints::check(const Strings& names) {
  // Storage that forgets its files holds nothing that could be lost.
  if (traits().persistent && !names.empty()) {
    on_rank_zero(cluster_, [&] { check_writable(); });
    // On a mount where a folder goes with its last file, the lease keeps it for the other ranks' trials.
    context_.acquire_lease(kCheckpointFolderKey, "job");
    collectively(cluster_, [&] {
      if (cluster_.rank() != 0 && !own_files_.empty()) check_writable();
    });
    on_rank_zero(cluster_, [&] { check_rename(); });
    refresh_subfolder(context_, kCheckpointFolderKey, records_folder(folder_));
    const double new_checkpoints = check_overwrites(names);
    check_free_space(new_checkpoints);
  }
  context_.passed("the checkpoints can be saved in " + folder_);
}

void Checkpoints::check_writable() {
  if (!traits().persistent) return;
  try {
    try_writes(context_, kCheckpointFolderKey, context_.job().folder(kCheckpointFolderKey).path, storage_);
  } catch (const Error& error) {
    std::string fix = "pass " + as_overrides({"checkpoint.checkpoint_folder=FOLDER"}) +
                      ", with a folder on the storage under test";
    // A direct save also has to cut a file to its size, which not every mount can do.
    if (context_.job().values.get<StorageSettings>().direct_saves())
      fix += ", or save without O_DIRECT: " + as_setting("storage.storage_type=local_fs");
    throw failure(error.code,
                  fmt::format("the checkpoint folder {} cannot be written: {}", folder_, error.cause),
                  error.code == ErrorCode::kUnsupported ? error.fix : fix);
  }
}

void Checkpoints::check_rename() const {
  // A job that only checks has not made the folder.
  if (!own_files_.contains(kMetadataFile) || !traits().mounted || context_.options().checks_only) return;
  const bool can_rename = Activities::Watch(context_.activities(), folder_).during("renaming in", [&] {
    return can_rename_in(folder_);
  });
  if (can_rename) return;
  throw failure(
      ErrorCode::kUnsupported,
      folder_ + " is on a file system without rename, with which PyTorch ends each distributed checkpoint",
      "choose another folder or a URL, or leave out checkpoint.layout");
}

double Checkpoints::check_overwrites(const Strings& names) {
  const ReplaceableCheckpoints replaceable = find_replaceable();
  if (!replaceable.names().empty()) {
    context_.say(fmt::format("note: the saves may replace {} that an earlier run has saved by time in {}",
                             counted(replaceable.names().size(), "checkpoint"), folder_));
  }
  const double as_planned = check_saves_in_turn(names, replaceable);
  if (!settings_.saves_by_time) return as_planned;
  // Saves by time may come at other steps than planned, and then find no checkpoint of their names.
  return std::max(as_planned, check_saves_in_turn(Strings(names.size()), replaceable));
}

double Checkpoints::check_saves_in_turn(const Strings& names, ReplaceableCheckpoints replaceable) {
  std::set<std::string> replaced;
  const auto record_of = [&](const std::string& name) {
    return decided_by_rank_zero(cluster_, [&] { return record_or_empty(name); });
  };

  // The space in use is highest just after a save, before the oldest checkpoint is removed.
  const uint64_t most_stored = settings_.keep_last == 0 ? names.size() : settings_.keep_last + 1;
  // Only rank 0 has the bytes.
  const double checkpoint_bytes = std::max(static_cast<double>(total_bytes(all_files_)), 1.0);
  double replaced_bytes = 0;
  double most_new = 0;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& name = names[i];
    bool is_name_taken = false;
    if (!name.empty() && !replaced.contains(name)) {
      const CheckpointRecord old = record_of(name);
      is_name_taken = !old.files.empty();
      replaced_bytes += check_before_replacing(name, old);
    }
    if (const auto other = replaceable.take_for(name, is_name_taken)) {
      replaced.insert(*other);
      replaced_bytes += check_before_replacing(*other, record_of(*other));
    }
    const auto stored = static_cast<double>(std::min<uint64_t>(i + 1, most_stored));
    most_new = std::max(most_new, stored - (replaced_bytes / checkpoint_bytes));
  }
  return decided_by_rank_zero(cluster_, [&] { return most_new; });
}

double Checkpoints::check_before_replacing(const std::string& name, const CheckpointRecord& record) const {
  refuse_foreign_names(name, record);
  double bytes = 0;
  collectively(cluster_, [&] {
    // Each host looks, since the folder may be on a disk of its own.
    if (!context_.placement().is_host_leader()) return;
    refuse_foreign_files(name, record);
    if (cluster_.rank() != 0) return;
    for (const auto& [file, size] : record.files)
      bytes += static_cast<double>(storage_.size(path_of(name, file)).value_or(0));
  });
  return bytes;
}

void Checkpoints::check_free_space(double checkpoints) const {
  const Topology& topology = context_.topology();
  const Placement& placement = context_.placement();
  std::optional<std::string> own_warning;
  collectively(cluster_, [&] {
    if (!placement.is_host_leader() || !traits().mounted) return;
    const Mount mount = Activities::Watch(context_.activities(), folder_).during("looking at", [&] {
      return mount_of(folder_);
    });
    // A local disk gets only the files of this machine's ranks. A shared file system gets all files.
    CheckpointFiles files;
    for (size_t rank = 0; rank < topology.host_of.size(); ++rank) {
      const bool is_on_this_machine =
          topology.boot_ids[topology.host_of[rank]] == topology.boot_ids[placement.host];
      if (is_on_this_machine || !mount.is_local()) files.merge(layout_.files_of(rank));
    }
    const double needed_bytes = checkpoints * static_cast<double>(total_bytes(files));
    const uint64_t needed_files = static_cast<uint64_t>(checkpoints) * files.size();
    own_warning = check_space(context_, kCheckpointFolderKey, needed_bytes, needed_files, "the checkpoints");
  });
  // Hosts that share a file system all have the same warning, so only the first is given.
  bool has_warned = false;
  gather_each(cluster_, own_warning, [&](int /*rank*/, const std::optional<std::string>& warning) {
    if (!warning || has_warned) return;
    has_warned = true;
    context_.events().say(*warning, Note::Kind::kWarning);
  });
}

void Checkpoints::refuse_foreign_files(const std::string& name, const CheckpointRecord& record) const {
  const std::string folder = path_of(name);
  if (!record.files.empty()) {
    storage_.list_non_files(folder, [&](std::string_view entry, bool) {
      if (record.files.contains(std::string(entry))) throw not_our_file(join_path(folder, entry));
    });
  }
  if (!storage_.can_list(folder_)) return;
  storage_.list(folder,
                [&](std::string_view entry, bool) { refuse_if_foreign(name, record, std::string(entry)); });
}

void Checkpoints::refuse_foreign_names(const std::string& name, const CheckpointRecord& record) const {
  const bool can_list = decided_by_rank_zero(cluster_, [&] { return storage_.can_list(folder_); });
  if (can_list) return;
  collectively(cluster_, [&] {
    // Rank 0 also removes the recorded files that no rank has in this job.
    CheckpointFiles at_stake = own_files_;
    for (const auto& [file, size] : record.files) {
      if (cluster_.rank() == 0 && !all_files_.contains(file)) at_stake.emplace(file, size);
    }
    for (const auto& [file, size] : at_stake) {
      if (storage_.size(path_of(name, file))) refuse_if_foreign(name, record, file);
    }
  });
}

void Checkpoints::refuse_if_foreign(const std::string& name, const CheckpointRecord& record,
                                    const std::string& file) const {
  const bool is_at_stake =
      is_checkpoint_file(file, settings_.layout) || is_checkpoint_file(file, record.layout);
  if (!is_at_stake || is_saved_file(storage_, folder_, name, record, file)) return;
  throw usage_error(path_of(name) + " holds a checkpoint that feedbench did not write",
                    "choose another checkpoint.checkpoint_folder, or remove that one yourself");
}

}  // namespace feedbench
