#include "folder_cleaner.hpp"

#include <fmt/format.h>

#include "bench/datasets.hpp"
#include "bench/visibility.hpp"
#include "checkpoint/removal.hpp"
#include "cluster/values.hpp"
#include "dataset/removal.hpp"

namespace feedbench {

std::vector<const Removable::Findings*> FolderFindings::parts() const {
  std::vector<const Removable::Findings*> all{&dataset, &checkpoints};
  for (const Removable::Findings& part : of_kinds) all.push_back(&part);
  return all;
}

FileTotals FolderFindings::totals() const {
  FileTotals all = records;
  for (const Removable::Findings* part : parts()) all.add(part->files);
  return all;
}

FolderCleaner::FolderCleaner(RankContext& context, const Registry& registry, CleanTarget target)
    : context_(context),
      registry_(registry),
      target_(std::move(target)),
      folder_(context.job().folder(target_.key).path),
      storage_(context.storage(target_.key)) {}

bool FolderCleaner::exists() const { return !context_.traits(target_.key).mounted || storage_.size(folder_); }

bool FolderCleaner::read_records() {
  Cluster& cluster = context_.cluster();
  if (target_.dataset) {
    const auto await_mark = [this](const Manifest& manifest) {
      await_new_manifest(context_, {.formats = &registry_.formats, .folder = folder_, .folders = {folder_}},
                         manifest);
    };
    dataset_ = removable_dataset(cluster, storage_, registry_.formats, folder_, await_mark);
  }
  if (target_.checkpoints) checkpoints_ = removable_checkpoints(context_, target_.key);
  of_kinds_.clear();
  for (const std::string& kind : target_.kinds)
    of_kinds_.push_back(registry_.kind(kind).own_files.find(context_, target_.key));
  return decided_by_rank_zero(cluster, [&] {
    temporary_ = find_temporary_files(storage_, folder_);
    return std::ranges::any_of(owners(), &Removable::has_records) || !temporary_.probes.empty() ||
           temporary_.leases > 0;
  });
}

std::vector<const Removable*> FolderCleaner::owners() const {
  std::vector<const Removable*> all{dataset_.get(), checkpoints_.get()};
  for (const auto& own_files : of_kinds_) all.push_back(own_files.get());
  std::erase(all, nullptr);
  return all;
}

void FolderCleaner::acquire_lease() {
  try {
    context_.acquire_lease(target_.key, "clean");
  } catch (const AgreedError& error) {
    if (error.code != ErrorCode::kNoSpace) throw;
    // A full file system is a common reason to clean, and no other job can have taken a lease there
    // meanwhile.
    on_rank_zero(context_.cluster(), [&] {
      if (temporary_.leases == 0) return;
      throw failure(ErrorCode::kNoSpace,
                    fmt::format("{} is too full to be reserved, and another job has reserved it", folder_),
                    "free a few KiB there or, if that job has ended, remove its files .feedbench-lease-*");
    });
    context_.say(
        folder_ + " is too full to be reserved, so start no other job there until this one has ended",
        Note::Kind::kWarning);
  }
}

ShareDone FolderCleaner::progress_of(std::string action) const {
  constexpr std::chrono::milliseconds kInterval(400);
  const Instant start = Clock::now();
  return
      [this, action = std::move(action), start, next = start + kInterval, kInterval](double share) mutable {
        if (Clock::now() < next) return;
        next = Clock::now() + kInterval;
        show_share_done(context_, action, share, start);
      };
}

void FolderCleaner::check_all_were_seen(uint64_t listed_files) const {
  uint64_t seen = 0;
  for (const Removable::Findings* found : findings_.parts())
    seen += found->files.files + found->replaced.size();
  if (seen >= listed_files) return;
  throw failure(
      fmt::format("rank 0 lists {} of feedbench's in {}, but the ranks find only {}",
                  counted(listed_files, "file"), folder_, seen),
      "wait for any job that is writing there and check every host's mount, or clean it on one host");
}

void FolderCleaner::examine(bool will_remove) {
  Cluster& cluster = context_.cluster();
  has_own_files_ = read_records();
  if (has_own_files_ && will_remove) {
    acquire_lease();
    // The job that had the folder until now may have changed the records.
    read_records();
  } else {
    findings_.leases = temporary_.leases;
  }

  SortedEntries entries;
  const PathSet foreign = decided_by_rank_zero(cluster, [&] {
    entries = sort_entries(storage_, folder_, owners());
    return entries.foreign;
  });
  if (dataset_) findings_.dataset = dataset_->examine(foreign, progress_of("Counting the dataset"));
  if (checkpoints_)
    findings_.checkpoints = checkpoints_->examine(foreign, progress_of("Counting checkpoints"));
  for (const auto& own_files : of_kinds_)
    findings_.of_kinds.push_back(own_files->examine(foreign, progress_of("Counting files")));

  on_rank_zero(cluster, [&] {
    check_all_were_seen(entries.claimed_files);
    findings_.left = std::move(entries.left);
    findings_.records = measure_files(storage_, temporary_.probes, {});
    for (const Removable::Findings* found : findings_.parts()) {
      findings_.records.add(found->records);
      for (const std::string& path : found->replaced)
        findings_.left.add(path, "a file without the first bytes that feedbench wrote");
    }
    if (findings_.totals().files == 0) findings_.other_folders = find_folders_with_records(storage_, folder_);
    if (storage_.can_list(folder_)) return;
    context_.events().say(
        folder_ +
            " may not be listed, so what stays there is unknown, and only the checkpoints of "
            "a first epoch with at most 100 steps between them are found",
        Note::Kind::kWarning);
  });
}

void FolderCleaner::remove() {
  if (!has_own_files_) return;
  on_rank_zero(context_.cluster(), [&] { remove_files(storage_, temporary_.probes, {}); });
  if (dataset_) dataset_->remove(progress_of("Removing the dataset"));
  if (checkpoints_) checkpoints_->remove(progress_of("Removing checkpoints"));
  for (const auto& own_files : of_kinds_) own_files->remove(progress_of("Removing files"));
}

}  // namespace feedbench
