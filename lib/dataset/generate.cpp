#include "dataset/generate.hpp"

#include <fmt/format.h>

#include <atomic>
#include <filesystem>
#include <mutex>

#include "base/advice.hpp"
#include "cluster/values.hpp"
#include "file_parts.hpp"
#include "for_each_file.hpp"
#include "foreign_files.hpp"

namespace feedbench {
namespace {

/// Whether a split's files have the same bytes in `old` as in `next`, which extends it. The evaluation files
/// draw their shapes after the training files, so more training files change shapes that vary.
bool files_stay_the_same(const DatasetSpec& old, const DatasetSpec& next, Split split) {
  return split == kTrain || old.kind.record_length_stdev == 0 || old.files[kTrain] == next.files[kTrain];
}

/// One rank's part of the work on a data folder. Of N ranks, each takes every Nth file and subfolder. The
/// methods that take a `DatasetFile` may be called from any thread.
class DataFolder {
 public:
  /// The cluster, the storage and the dataset's table of formats must outlive this object.
  DataFolder(Cluster& cluster, Storage& storage, const Dataset& dataset)
      : cluster_(cluster), storage_(storage), formats_(*dataset.formats), path_(dataset.folder) {}

  /// Collective. Rank 0 writes the manifest.
  void publish_manifest(const Manifest& manifest) const {
    on_rank_zero(cluster_, [&] { write_manifest(storage_, path_, manifest); });
  }

  /// Collective. Asks for each name that the dataset needs, and throws if a foreign file has it.
  void refuse_foreign_names(const Dataset& dataset, const std::vector<DatasetSpec>& recorded) const {
    const ForeignFileCheck foreign(storage_, dataset, recorded);
    for_each_file(cluster_, dataset.spec, [&](const DatasetFile& file) {
      for (const FilePart& part : parts(dataset.spec, file)) {
        if (storage_.size(part.path)) foreign.check_file(file.split, part.path);
      }
    });
  }

  /// Collective. Throws if a file has a name that only the manifest's own dataset has, and is not the file
  /// that datagen writes there.
  void refuse_unproven_files(const Dataset& dataset, const Manifest& manifest) const {
    const DatasetSpec& spec = manifest.spec;
    const ForeignFileCheck of_earlier(storage_, dataset, manifest.earlier);
    for_each_file(cluster_, spec, [&](const DatasetFile& file) {
      for (const FilePart& part : parts(spec, file)) {
        if (of_earlier.is_recorded(file.split, part.path)) continue;
        if (!storage_.size(part.path)) continue;
        const FileImage image = part.encode(spec.content(file.split, file.index, file.shape));
        if (!is_start_of(storage_, part.path, image)) throw foreign_dataset_error(path_, part.path);
      }
    });
  }

  /// Throws unless this rank sees the manifest with that id. Otherwise the rank would write its files where
  /// nobody finds them.
  void check_is_shared(const std::string& id) const {
    if (sees_incomplete_manifest(storage_, path_, id)) return;
    throw failure(fmt::format("{} is not the folder that rank 0 sees at that path", path_),
                  "mount the same storage on every host or, for a copy on each, " +
                      by_program("run datagen", "generate") + " on each host by itself");
  }

  /// Collective. Gives the files of `old` their names in `next`, and removes those that `next` cannot use.
  void reuse_files(const DatasetSpec& old, const DatasetSpec& next) const {
    collectively(cluster_, [&] {
      for (const Split split : kSplits) {
        if (files_stay_the_same(old, next, split)) {
          rename_own_files(old.kind.encoding, file_set(old, split), file_set(next, split),
                           first_own_index(next, split));
        } else {
          remove_own_files(old.kind.encoding, file_set(old, split), first_own_index(next, split));
        }
      }
    });
  }

  /// Collective. Removes all files of the dataset `old`. `next` is the one that follows it, or else `old`
  /// again.
  void remove_files(const DatasetSpec& old, const DatasetSpec& next) const {
    collectively(cluster_, [&] {
      for (const Split split : kSplits)
        remove_own_files(old.kind.encoding, file_set(old, split), first_own_index(next, split));
    });
  }

  /// Collective. Removes the empty subfolders of `old` that feedbench has made, unless `next` needs them.
  /// `next` is null when no dataset follows.
  void remove_subfolders(const DatasetSpec& old, const DatasetSpec* next, const Manifest& manifest) const {
    collectively(cluster_, [&] {
      for_own_subfolders(old, [&](Split split, const std::string& folder) {
        const bool is_needed =
            next != nullptr && uses_subfolder(file_set(*next, split), last_path_component(folder));
        if (!is_needed) remove_empty_folder(folder, manifest);
      });
    });
  }

  /// Removes a folder if it is empty, unless the manifest says that the user made it.
  void remove_empty_folder(const std::string& folder, const Manifest& manifest) const {
    const std::string relative = std::filesystem::path(folder).lexically_relative(path_);
    if (!manifest.users_folders.contains(relative)) storage_.remove_folder(folder);
  }

  /// Makes the names in this rank's subfolders durable, and on rank 0 those in the splits' folders too.
  void sync_names(const DatasetSpec& spec) const {
    for_own_subfolders(spec, [&](Split, const std::string& folder) { storage_.sync_names(folder); });
    if (cluster_.rank() != 0) return;
    for (const Split split : kSplits) {
      if (spec.files[split] > 0) storage_.sync_names(split_folder(path_, split));
    }
  }

  /// Writes a file and its companions, and keeps those that are there already and sound.
  GenerationTotals write_or_keep(const GenerationPlan& plan, const DatasetFile& file) const {
    const DatasetSpec& spec = plan.manifest.spec;
    const bool is_damaged = plan.damaged.contains({file.split, file.index});
    const FileContent content = spec.content(file.split, file.index, file.shape);
    GenerationTotals totals;
    for (const FilePart& part : parts(spec, file)) {
      const Recipe recipe = [encode = part.encode, content] { return encode(content); };
      const FileImage image = recipe();
      if (is_damaged) remove_and_check(storage_, part.path);
      // Files are written from start to end, so a file of the right size is whole.
      const bool is_whole = storage_.size(part.path) == image.size;
      if (is_whole) {
        if (plan.resumes) sync_or_remove(part.path);
        totals.bytes_kept += image.size;
      } else {
        write_file(storage_, part.path, image, /*durable=*/true, recipe);
        totals.bytes_written += image.size;
      }
    }
    if (totals.bytes_written > 0) {
      totals.files_written = 1;
    } else {
      totals.files_kept = 1;
    }
    return totals;
  }

  /// The bytes that storage has of a file and its companions. A missing one counts as 0.
  [[nodiscard]] uint64_t stored_bytes(const DatasetSpec& spec, const DatasetFile& file) const {
    uint64_t bytes = 0;
    for (const FilePart& part : parts(spec, file)) bytes += storage_.size(part.path).value_or(0);
    return bytes;
  }

  /// Throws `kDamaged` when a file or one of its companions is missing, or has the wrong size.
  void check_sizes(const DatasetSpec& spec, const DatasetFile& file) const {
    const FileContent content = spec.content(file.split, file.index, file.shape);
    for (const FilePart& part : parts(spec, file))
      check_stored(storage_, part.path, part.encode(content).size);
  }

 private:
  [[nodiscard]] FileSet file_set(const DatasetSpec& spec, Split split) const {
    return spec.file_set(formats_, path_, split);
  }

  [[nodiscard]] std::vector<FilePart> parts(const DatasetSpec& spec, const DatasetFile& file) const {
    return parts_of(formats_, spec.kind.encoding, file_set(spec, file.split), file.index);
  }

  /// The first of a split's files that `for_each_file` gives to this rank. The rank that writes a file is
  /// also the one that frees its name and syncs its folder, since another host's mount may not show such
  /// changes yet.
  [[nodiscard]] uint64_t first_own_index(const DatasetSpec& spec, Split split) const {
    const uint64_t ranks = cluster_.size();
    const uint64_t files_before = split == kTrain ? 0 : spec.files[kTrain];
    return (cluster_.rank() + ranks - (files_before % ranks)) % ranks;
  }

  /// Removes a file whose sync fails. The kernel reports a failed sync only once, so the next datagen would
  /// take the file for a sound one.
  void sync_or_remove(const std::string& path) const {
    try {
      storage_.sync_file(path);
    } catch (const Error&) {
      storage_.remove(path);
      throw;
    }
  }

  /// Removes a file that cannot be renamed, as on a mount without rename. It is then written anew.
  void rename_or_remove(const std::string& from, const std::string& to) const {
    try {
      storage_.rename(from, to);
    } catch (const Error& error) {
      if (error.code != ErrorCode::kUnsupported) throw;
      remove_and_check(storage_, from);
    }
  }

  /// Renames this rank's share of the files. An earlier attempt may have renamed some of them already.
  void rename_own_files(const Encoding& encoding, const FileSet& from, const FileSet& to,
                        uint64_t first_index) const {
    if (from == to) return;
    for (uint64_t index = first_index; index < from.count; index += cluster_.size()) {
      const std::vector<FilePart> old_parts = parts_of(formats_, encoding, from, index);
      const std::vector<FilePart> new_parts = parts_of(formats_, encoding, to, index);
      for (size_t part = 0; part < old_parts.size(); ++part) {
        const bool exists = storage_.size(old_parts[part].path).has_value();
        if (exists) rename_or_remove(old_parts[part].path, new_parts[part].path);
      }
    }
  }

  /// Removes this rank's share of the files. Each removal is checked, since a file that stayed could have the
  /// name and size of a new file, and be kept in its place.
  void remove_own_files(const Encoding& encoding, const FileSet& files, uint64_t first_index) const {
    for (uint64_t index = first_index; index < files.count; index += cluster_.size()) {
      for (const FilePart& part : parts_of(formats_, encoding, files, index))
        remove_and_check(storage_, part.path);
    }
  }

  /// Calls `visit` with the path of each subfolder in this rank's share.
  void for_own_subfolders(const DatasetSpec& spec,
                          const std::function<void(Split, const std::string&)>& visit) const {
    for (const Split split : kSplits) {
      const FileSet files = file_set(spec, split);
      const uint64_t subfolders_used = std::min(files.subfolders, files.count);
      for (uint64_t index = first_own_index(spec, split); index < subfolders_used; index += cluster_.size())
        visit(split, files.folder_of(index));
    }
  }

  Cluster& cluster_;
  Storage& storage_;
  const Formats& formats_;
  std::string path_;
};

}  // namespace

StorageLoad generation_load(const Dataset& dataset) {
  const DatasetKind& kind = dataset.spec.kind;
  const double file_bytes = static_cast<double>(kind.samples_per_file) * kind.record_length;
  return {.writers = kThreadsPerRank, .file_bytes = static_cast<uint64_t>(file_bytes)};
}

void GenerationTotals::add(const GenerationTotals& other) {
  files_written += other.files_written;
  bytes_written += other.bytes_written;
  files_kept += other.files_kept;
  bytes_kept += other.bytes_kept;
}

void begin_generation(Cluster& cluster, Storage& storage, const Dataset& dataset, GenerationPlan& plan,
                      const std::function<void()>& await_mark) {
  const DataFolder folder(cluster, storage, dataset);
  Manifest& manifest = plan.manifest;
  if (plan.unproven) folder.refuse_unproven_files(dataset, *plan.unproven);
  if (plan.checks_names) folder.refuse_foreign_names(dataset, manifest.earlier);
  folder.publish_manifest(manifest);
  // The record of damaged files gets the new manifest's id, so that it still counts if this job is cut short.
  on_rank_zero(cluster, [&] { write_damage(storage, dataset.folder, manifest.id, plan.damaged); });
  await_mark();
  collectively(cluster, [&] { folder.check_is_shared(manifest.id); });
  if (manifest.earlier.empty()) return;

  for (const DatasetSpec& old : manifest.earlier) {
    if (manifest.discard_earlier) {
      folder.remove_files(old, manifest.spec);
    } else {
      folder.reuse_files(old, manifest.spec);
    }
    folder.remove_subfolders(old, &manifest.spec, manifest);
  }
  manifest.earlier.clear();
  folder.publish_manifest(manifest);
}

GenerationTotals generate_files(Cluster& cluster, Storage& storage, const Dataset& dataset,
                                const GenerationPlan& plan, const std::function<void(double)>& progress) {
  const DataFolder folder(cluster, storage, dataset);
  const DatasetSpec& spec = plan.manifest.spec;
  GenerationTotals own_totals;
  std::mutex totals_mutex;
  const auto generate_file = [&](const DatasetFile& file) {
    const GenerationTotals totals = folder.write_or_keep(plan, file);
    const std::lock_guard lock(totals_mutex);
    own_totals.add(totals);
  };
  for_each_file(cluster, spec, generate_file, [&](double share_done) {
    if (cluster.rank() == 0) progress(share_done);
  });
  collectively(cluster, [&] { folder.sync_names(spec); });
  return own_totals;
}

uint64_t measure_stored(Cluster& cluster, Storage& storage, const Dataset& dataset, uint64_t own_bytes) {
  const DataFolder folder(cluster, storage, dataset);
  const DatasetSpec& spec = dataset.spec;
  std::atomic<uint64_t> own_stored{0};
  for_each_file(cluster, spec,
                [&](const DatasetFile& file) { own_stored += folder.stored_bytes(spec, file); });
  // Working out the right size of a compressed file costs as much as making the file. So single files are
  // compared only after a sum has come out wrong, to name a file in the error.
  const bool any_sum_is_wrong = cluster.any(own_stored != own_bytes);
  if (any_sum_is_wrong)
    for_each_file(cluster, spec, [&](const DatasetFile& file) { folder.check_sizes(spec, file); });
  uint64_t all_stored = 0;
  gather_each(cluster, own_stored.load(), [&](int /*rank*/, uint64_t bytes) { all_stored += bytes; });
  return all_stored;
}

void finish_generation(Cluster& cluster, Storage& storage, const Dataset& dataset, const GenerationPlan& plan,
                       const GenerationTotals& totals) {
  Manifest manifest = plan.manifest;
  manifest.bytes = totals.bytes();
  manifest.complete = true;
  manifest.names_unproven = false;
  on_rank_zero(cluster, [&] { write_damage(storage, dataset.folder, manifest.id, {}); });
  DataFolder(cluster, storage, dataset).publish_manifest(manifest);
}

bool remove_dataset(Cluster& cluster, Storage& storage, const Dataset& dataset) {
  auto manifest = decided_by_rank_zero(cluster, [&] { return read_manifest(storage, dataset.folder); });
  if (!manifest) return false;
  const DataFolder folder(cluster, storage, dataset);
  on_rank_zero(cluster, [&] {
    const std::vector recorded{manifest->spec};
    const auto no_link_may_stay = [](Split, uint64_t /*index*/) { return false; };
    ForeignFileCheck(storage, dataset, recorded).check_non_files(no_link_may_stay);
  });
  // If this job is cut short, the manifest must not say that the remaining files are a whole dataset.
  manifest->complete = false;
  folder.publish_manifest(*manifest);
  folder.remove_files(manifest->spec, manifest->spec);
  folder.remove_subfolders(manifest->spec, /*next=*/nullptr, *manifest);
  on_rank_zero(cluster, [&] {
    for (const Split split : kSplits)
      folder.remove_empty_folder(split_folder(dataset.folder, split), *manifest);
    remove_records(storage, dataset.folder);
  });
  return true;
}

}  // namespace feedbench
