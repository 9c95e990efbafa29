// Removing all checkpoints of a folder, by their records alone.

#include "checkpoint/removal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/files.hpp"
#include "cluster/values.hpp"
#include "record.hpp"

namespace feedbench {
namespace {

/// The epoch and the step of a checkpoint, by which the oldest sorts first.
using EpochAndStep = std::pair<uint64_t, uint64_t>;

/// Those of the checkpoint whose name `text` begins with, if it does.
std::optional<EpochAndStep> parse_checkpoint_name(std::string_view text) {
  const Strings numbers = split(text, "abcdefghijklmnopqrstuvwxyz_.-");
  if (numbers.size() != 2) return std::nullopt;
  const EpochAndStep found{parse_digits(numbers[0]).value_or(0), parse_digits(numbers[1]).value_or(0)};
  if (!text.starts_with(checkpoint_name(found.first, found.second))) return std::nullopt;
  return found;
}

/// The names that a checkpoint's files may have. A save that was cut short may have left a draft.
Strings possible_files(const CheckpointRecord& record) {
  Strings files;
  std::ranges::copy(std::views::keys(record.files), std::back_inserter(files));
  if (!record.complete && record.files.contains(kMetadataFile)) files.emplace_back(kMetadataDraft);
  return files;
}

class RemovableCheckpoints final : public Removable {
 public:
  RemovableCheckpoints(RankContext& context, const std::string& key)
      : cluster_(context.cluster()), storage_(context.storage(key)), folder_(context.job().folder(key).path) {
    on_rank_zero(cluster_, [&] { read_records(); });
    names_ = decided_by_rank_zero(cluster_, [&] { return names_; });
    choose_share(context, key);
  }

  [[nodiscard]] bool has_records() const override { return has_records_folder_; }

  [[nodiscard]] Claim claim(const std::string& path) const override {
    const auto found = claims_.find(path);
    return found == claims_.end() ? Claim::kNone : found->second;
  }

  Findings examine(const PathSet& foreign, const ShareDone& progress) override {
    foreign_ = foreign;
    Findings findings{.unreadable = unreadable_};
    on_rank_zero(cluster_, [&] { findings.records = measure_files(storage_, record_files_, foreign_); });
    FileTotals own_totals;
    Strings own_replaced;
    for_each_checkpoint(progress, [&](const std::string& name, const CheckpointRecord& record) {
      collectively(cluster_, [&] { own_totals.add(examine_own_share(name, record, own_replaced)); });
    });
    for (const FileTotals& totals : gather_all(cluster_, own_totals)) findings.files.add(totals);
    for (const Strings& paths : gather_all(cluster_, own_replaced))
      std::ranges::copy(paths, std::back_inserter(findings.replaced));
    if (!records_.empty()) describe(findings);
    return findings;
  }

  void remove(const ShareDone& progress) override {
    for_each_checkpoint(progress, [&](const std::string& name, const CheckpointRecord& record) {
      on_rank_zero(cluster_, [&] { mark_as_incomplete(name, record); });
      collectively(cluster_, [&] {
        for (const std::string& path : own_files_[name]) remove_and_check(storage_, path);
      });
      collectively(cluster_, [&] {
        const std::string folder = join_path(folder_, name);
        if (share_ == 0 && !record.in_users_folder && !foreign_.contains(folder))
          storage_.remove_folder(folder);
      });
      on_rank_zero(cluster_,
                   [&] { remove_files(storage_, files_of_record(record_path(folder_, name)), foreign_); });
    });
    on_rank_zero(cluster_, [&] {
      for (const std::string& name : without_record_)
        remove_files(storage_, files_of_record(record_path(folder_, name)), foreign_);
      if (has_records_folder_) storage_.remove_folder(records_folder(folder_));
    });
  }

 private:
  /// For rank 0. The checkpoints that have a record, or only its draft or its copy.
  Strings find_names() {
    if (!storage_.can_list(folder_)) {
      Strings probed = list_recorded_checkpoints(storage_, folder_);
      has_records_folder_ = !probed.empty();
      return probed;
    }
    const std::string folder = records_folder(folder_);
    // On a file system, a link or a file may have the folder's name.
    bool is_real_folder = storage_.commits_atomically();
    storage_.list_non_files(folder_, [&](std::string_view name, bool is_link) {
      if (join_path(folder_, name) == folder) is_real_folder = !is_link && storage_.size(folder + "/.");
    });
    if (!is_real_folder) return {};

    std::set<EpochAndStep> found;
    storage_.list(folder, [&](std::string_view file, bool) {
      if (const auto numbers = parse_checkpoint_name(file)) found.insert(*numbers);
    });
    has_records_folder_ = !found.empty() || !storage_.commits_atomically();
    Strings names;
    for (const auto& [epoch, step] : found) names.push_back(checkpoint_name(epoch, step));
    return names;
  }

  /// For rank 0. The newest comes first in `names_`. It is the one that has filled the disk, if any has, and
  /// where records are found by probing, removing the oldest first could hide the others.
  void read_records() {
    const Strings found = find_names();
    if (!has_records_folder_) return;
    claims_[records_folder(folder_)] = Claim::kOwnFolder;
    const PathSet non_files = non_files_in(storage_, records_folder(folder_));
    for (const std::string& name : std::views::reverse(found)) {
      const std::string path = record_path(folder_, name);
      if (!has_own_record(storage_, files_of_record(path), non_files)) continue;
      try {
        add_checkpoint(name, read_record(storage_, path));
      } catch (const Error& error) {
        if (error.code != ErrorCode::kDamaged && error.code != ErrorCode::kUnsupported) throw;
        unreadable_.push_back(error);
      }
    }
  }

  void add_checkpoint(const std::string& name, const std::optional<CheckpointRecord>& record) {
    for (const std::string& path : files_of_record(record_path(folder_, name))) {
      claims_[path] = Claim::kRecord;
      record_files_.push_back(path);
    }
    if (!record) {
      without_record_.push_back(name);
      return;
    }
    const std::string folder = join_path(folder_, name);
    claims_[folder] = record->in_users_folder ? Claim::kUsersFolder : Claim::kOwnFolder;
    for (const std::string& file : possible_files(*record)) claims_[join_path(folder, file)] = Claim::kFile;
    names_.push_back(name);
    records_[name] = *record;
  }

  /// Collective. On shared storage, all ranks divide a checkpoint's files among them. On local disks any
  /// machine may have any file, so each machine's ranks divide all of them.
  void choose_share(const RankContext& context, const std::string& key) {
    const bool is_local = decided_by_rank_zero(cluster_, [&] {
      const Joined& world = context.facts().world;
      const auto folder = std::ranges::find(world.folders, key, &MountedFolder::key) - world.folders.begin();
      const auto has_it_locally = [&](const HostRanks& host) { return host.mounts.at(folder).is_local(); };
      return context.traits(key).mounted && std::ranges::all_of(world.hosts, has_it_locally);
    });
    const Topology& topology = context.topology();
    const std::string& own_machine = topology.boot_ids[context.placement().host];
    for (int rank = 0; rank < cluster_.size(); ++rank) {
      if (is_local && topology.boot_ids[topology.host_of[rank]] != own_machine) continue;
      if (rank == cluster_.rank()) share_ = shares_;
      ++shares_;
    }
  }

  /// Collective. All ranks call `visit`, which may be collective, for one checkpoint after the other.
  void for_each_checkpoint(const ShareDone& progress,
                           const std::function<void(const std::string&, const CheckpointRecord&)>& visit) {
    for (size_t number = 0; number < names_.size(); ++number) {
      const std::string& name = names_[number];
      visit(name, decided_by_rank_zero(cluster_, [&] { return records_.at(name); }));
      if (cluster_.rank() == 0)
        progress(static_cast<double>(number + 1) / static_cast<double>(names_.size()));
    }
  }

  /// Enters each existing file of this rank's share in `own_files_`, or else in `replaced`.
  FileTotals examine_own_share(const std::string& name, const CheckpointRecord& record, Strings& replaced) {
    FileTotals totals;
    const Strings files = possible_files(record);
    for (uint64_t index = share_; index < files.size(); index += shares_) {
      const std::string path = join_path(folder_, name + "/" + files[index]);
      const FileTotals found = measure_files(storage_, {path}, foreign_);
      if (found.files == 0) continue;
      if (is_saved_file(storage_, folder_, name, record, files[index])) {
        own_files_[name].push_back(path);
        totals.add(found);
      } else {
        replaced.push_back(path);
      }
    }
    return totals;
  }

  /// For rank 0, once the files have been counted.
  void describe(Findings& findings) const {
    uint64_t incomplete = 0;
    uint64_t saved_files = 0;
    for (const CheckpointRecord& record : std::views::values(records_)) {
      if (record.complete) {
        saved_files += record.files.size();
      } else {
        ++incomplete;
      }
    }
    findings.description = counted(records_.size(), "checkpoint");
    if (incomplete > 0) findings.description += fmt::format(", {} incomplete", incomplete);
    const uint64_t seen = findings.files.files + findings.replaced.size() + foreign_.size();
    if (seen >= saved_files) return;
    findings.warnings.push_back(
        fmt::format("the checkpoints in {} lack {}. Files on the disk of a host that is not in this job stay",
                    folder_, counted(saved_files - seen, "file")));
  }

  /// For rank 0. On a file system that is full it goes on without the mark, since a load fails in any case
  /// when a file is missing.
  void mark_as_incomplete(const std::string& name, CheckpointRecord record) const {
    if (!record.complete) return;
    record.complete = false;
    try {
      write_record(storage_, record_path(folder_, name), record);
    } catch (const Error& error) {
      if (error.code != ErrorCode::kNoSpace) throw;
    }
  }

  Cluster& cluster_;
  Storage& storage_;
  std::string folder_;
  Strings names_;       ///< Of the checkpoints whose records could be read.
  uint64_t share_ = 0;  ///< Of each `shares_` files, the one that this rank takes.
  uint64_t shares_ = 0;
  PathSet foreign_;
  std::map<std::string, Strings> own_files_;  ///< The paths that this rank removes, by the checkpoint's name.

  // Only rank 0 has these.
  bool has_records_folder_ = false;
  std::map<std::string, CheckpointRecord> records_;  ///< By the checkpoint's name.
  std::map<std::string, Claim> claims_;              ///< By path.
  Strings record_files_;
  Strings without_record_;  ///< The checkpoints whose save ended before their record was published.
  std::vector<Error> unreadable_;
};

}  // namespace

std::unique_ptr<Removable> removable_checkpoints(RankContext& context, const std::string& key) {
  return std::make_unique<RemovableCheckpoints>(context, key);
}

}  // namespace feedbench
