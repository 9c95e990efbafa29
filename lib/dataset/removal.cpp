// Removing a dataset from a folder that may hold anything else, even under the dataset's own names.

#include "dataset/removal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/files.hpp"
#include "cluster/values.hpp"
#include "file_parts.hpp"
#include "for_each_file.hpp"
#include "foreign_files.hpp"

namespace feedbench {
namespace {

/// This reaches past the header that another program's file of the format may share with ours.
constexpr uint64_t kComparedBytes = 4 * kKiB;

class RemovableDataset final : public Removable {
 public:
  RemovableDataset(Cluster& cluster, Storage& storage, const Formats& formats, std::string folder,
                   std::function<void(const Manifest&)> await_mark)
      : cluster_(cluster),
        storage_(storage),
        formats_(formats),
        folder_(std::move(folder)),
        await_mark_(std::move(await_mark)) {
    std::optional<Manifest> manifest = decided_by_rank_zero(cluster_, [&] { return read_own_manifest(); });
    if (!manifest) return;
    manifest_ = std::move(*manifest);
    specs_ = manifest_.earlier;
    specs_.push_back(manifest_.spec);
  }

  [[nodiscard]] bool has_records() const override { return has_records_; }

  [[nodiscard]] Claim claim(const std::string& path) const override {
    if (!unreadable_.empty()) return Claim::kNone;
    if (count_owners(path, specs_.size()) > 0) return Claim::kFile;
    if (has(record_files_, path)) return Claim::kRecord;
    const bool is_folder =
        std::ranges::any_of(specs_, [&](const DatasetSpec& spec) { return is_folder_of(spec, path); });
    if (!is_folder) return Claim::kNone;
    return is_users_folder(path) ? Claim::kUsersFolder : Claim::kOwnFolder;
  }

  Findings examine(const PathSet& foreign, const ShareDone& progress) override {
    spared_ = foreign;
    Findings findings{.unreadable = unreadable_};
    on_rank_zero(cluster_, [&] {
      if (unreadable_.empty()) findings.records = measure_files(storage_, record_files_, spared_);
    });
    if (specs_.empty()) return findings;
    findings.description = fmt::format("{} dataset of {}", manifest_.complete ? "a" : "an incomplete",
                                       manifest_.spec.describe());

    // Working out the right size of a compressed file costs as much as making the file. So single files are
    // compared only if the sum is not the manifest's.
    doubts_sizes_ = are_first_files_gone();
    if (manifest_.complete && !doubts_sizes_) {
      measure(Proof::kName, findings, progress);
      const bool is_whole = cluster_.any(cluster_.rank() == 0 && findings.files.bytes == manifest_.bytes);
      if (is_whole) return findings;
    }
    measure(Proof::kContent, findings, progress);
    is_written_anew_ = doubts_sizes_ && cluster_.any(!findings.replaced.empty());
    return findings;
  }

  void remove(const ShareDone& progress) override {
    if (!specs_.empty()) {
      mark_as_incomplete();
      for_each_part([&](const Part& part) { remove_and_check(storage_, part.file.path); }, progress);
      for (const DatasetSpec& spec : specs_) remove_own_subfolders(spec);
    }
    on_rank_zero(cluster_, [&] {
      for (const Split split : kSplits) remove_if_own_and_empty(split_folder(folder_, split));
      if (unreadable_.empty()) remove_files(storage_, record_files_, spared_);
    });
  }

 private:
  /// What shows that a file is feedbench's.
  enum class Proof : uint8_t { kName, kContent };

  /// A data file or a companion.
  struct Part {
    const DatasetSpec& spec;
    const DatasetFile& of;
    const FilePart& file;
  };

  /// In the order in which they are removed. The incomplete manifest goes last.
  [[nodiscard]] Strings list_record_files() const {
    Strings files = files_of_record(damage_path(folder_));
    std::ranges::copy(list_manifest_files(), std::back_inserter(files));
    return files;
  }

  [[nodiscard]] Strings list_manifest_files() const {
    Strings files = files_of_record(manifest_path(folder_, /*complete=*/true));
    std::ranges::copy(files_of_record(manifest_path(folder_, /*complete=*/false)), std::back_inserter(files));
    return files;
  }

  /// For rank 0. A manifest that is a link belongs to another folder.
  std::optional<Manifest> read_own_manifest() {
    const PathSet non_files = non_files_in(storage_, folder_);
    has_records_ = measure_files(storage_, record_files_, non_files).files > 0;
    if (!has_own_record(storage_, list_manifest_files(), non_files)) return std::nullopt;
    try {
      return read_manifest(storage_, folder_);
    } catch (const Error& error) {
      if (error.code != ErrorCode::kDamaged && error.code != ErrorCode::kUnsupported) throw;
      unreadable_.push_back(error);
      return std::nullopt;
    }
  }

  /// How many of the first `specs` datasets have a file at that path. While one dataset replaces another,
  /// two may.
  [[nodiscard]] size_t count_owners(const std::string& path, size_t specs) const {
    return std::ranges::count_if(std::span(specs_).first(specs), [&](const DatasetSpec& spec) {
      return is_file_of(formats_, spec, folder_, kTrain, path) ||
             is_file_of(formats_, spec, folder_, kValid, path);
    });
  }

  [[nodiscard]] bool is_folder_of(const DatasetSpec& spec, const std::string& path) const {
    return std::ranges::any_of(kSplits, [&](Split split) {
      const FileSet files = spec.file_set(formats_, folder_, split);
      // datagen makes the folder of a split that has no files, too.
      if (path == files.folder) return true;
      return parent_path(path) == files.folder && uses_subfolder(files, last_path_component(path));
    });
  }

  [[nodiscard]] bool is_users_folder(const std::string& path) const {
    const size_t prefix = folder_.ends_with('/') ? folder_.size() : folder_.size() + 1;
    return manifest_.users_folders.contains(path.substr(prefix));
  }

  /// Collective. Calls `visit`, on several threads, once for each name that is not spared. A name always goes
  /// to the same rank.
  void for_each_part(const std::function<void(const Part&)>& visit, const ShareDone& progress) const {
    for (size_t number = 0; number < specs_.size(); ++number) {
      const DatasetSpec& spec = specs_[number];
      const auto visit_parts = [&](const DatasetFile& file) {
        const FileSet files = spec.file_set(formats_, folder_, file.split);
        for (const FilePart& part : parts_of(formats_, spec.kind.encoding, files, file.index)) {
          const bool was_visited = count_owners(part.path, number) > 0;
          if (!was_visited && !is_at_or_below(spared_, part.path))
            visit({.spec = spec, .of = file, .file = part});
        }
      };
      for_each_file(cluster_, spec, visit_parts, [&](double share) {
        if (cluster_.rank() == 0)
          progress((static_cast<double>(number) + share) / static_cast<double>(specs_.size()));
      });
    }
  }

  /// Whether an existing file is the one that datagen wrote, or what damage has left of that.
  [[nodiscard]] bool has_own_content(const Part& part, uint64_t size) const {
    const std::string& path = part.file.path;
    // The manifest does not tell which libraries wrote an earlier dataset, and others write other bytes.
    if (&part.spec != &specs_.back()) return true;
    if (!manifest_.names_unproven && !is_encoder_known()) return true;

    const FileImage image = part.file.encode(part.spec.content(part.of.split, part.of.index, part.of.shape));
    if (manifest_.names_unproven) return is_start_of(storage_, path, image);
    if (size == 0) return true;
    // Damage seldom changes both the size and the first bytes.
    if (size == image.size && !doubts_sizes_) return true;

    const std::string start =
        read_range(*storage_.open(path, Access::kRecord), 0, std::min({size, image.size, kComparedBytes}));
    // A crash while a file was written can leave zeros in place of its bytes, but makes it no longer.
    const bool is_all_zeros = start.find_first_not_of('\0') == std::string::npos;
    if (is_all_zeros && size <= image.size && !manifest_.complete) return true;
    if (doubts_sizes_) return is_start_of(storage_, path, image);
    return !first_difference(start, 0, image.fill);
  }

  [[nodiscard]] bool is_encoder_known() const {
    const DatasetKind& kind = manifest_.spec.kind;
    return manifest_.encoder == encoder_version(find_format(formats_, kind.format), kind.encoding);
  }

  /// Collective. Whether none of the first few files has our bytes. Another generator may then have used the
  /// same names, and perhaps the same sizes.
  [[nodiscard]] bool are_first_files_gone() const {
    constexpr uint64_t kFilesCompared = 4;
    return decided_by_rank_zero(cluster_, [&] {
      if (!is_encoder_known()) return false;
      const DatasetSpec& spec = manifest_.spec;
      const FileSet files = spec.file_set(formats_, folder_, kTrain);
      ShapeDraws shapes(spec.kind);
      for (uint64_t index = 0; index < std::min(kFilesCompared, files.count); ++index) {
        const Shape shape = shapes.next();
        const FilePart data = parts_of(formats_, spec.kind.encoding, files, index).front();
        if (is_at_or_below(spared_, data.path)) continue;
        const FileImage image = data.encode(spec.content(kTrain, index, shape));
        const bool has_more_than_a_header =
            storage_.size(data.path).value_or(0) >= std::min(image.size, kComparedBytes);
        if (has_more_than_a_header && is_start_of(storage_, data.path, image)) return false;
      }
      return true;
    });
  }

  /// Collective. Sets the files of rank 0's findings. Each rank spares the replaced files that it has found.
  void measure(Proof proof, Findings& findings, const ShareDone& progress) {
    std::mutex mutex;
    FileTotals own_totals;
    Strings own_replaced;
    const auto measure_part = [&](const Part& part) {
      const std::optional<uint64_t> size = storage_.size(part.file.path);
      if (!size) return;
      const bool is_own = proof == Proof::kName || has_own_content(part, *size);
      const std::lock_guard lock(mutex);
      if (is_own) {
        own_totals.add({.files = 1, .bytes = *size});
      } else {
        own_replaced.push_back(part.file.path);
      }
    };
    for_each_part(measure_part, progress);
    spared_.insert(own_replaced.begin(), own_replaced.end());

    findings.files = {};
    for (const FileTotals& totals : gather_all(cluster_, own_totals)) findings.files.add(totals);
    for (const Strings& paths : gather_all(cluster_, own_replaced))
      std::ranges::copy(paths, std::back_inserter(findings.replaced));
  }

  /// For rank 0. A rename takes no space, so it serves on a file system that is full. But it cannot record
  /// that names prove nothing, which a repeated removal must know.
  void write_mark() const {
    try {
      write_manifest(storage_, folder_, manifest_);
    } catch (const Error& error) {
      if (error.code != ErrorCode::kNoSpace) throw;
      if (is_written_anew_) {
        throw failure(
            error.code,
            fmt::format("nothing was removed, since {} is too full to record that another program has "
                        "replaced files of the dataset",
                        folder_),
            "free 1 MiB there, and repeat the command");
      }
      storage_.rename(manifest_path(folder_, /*complete=*/true), manifest_path(folder_, /*complete=*/false));
    }
  }

  /// Collective. Throws, and leaves the manifest as it was, unless all ranks see the mark. A rank on a copy
  /// of the dataset would remove a part of that, and leave it to pass for complete.
  void mark_as_incomplete() {
    const Manifest before = manifest_;
    manifest_.complete = false;
    // So that a removal which is stopped and repeated spares the same files.
    if (is_written_anew_) manifest_.names_unproven = true;
    if (before.complete) on_rank_zero(cluster_, [&] { write_mark(); });
    try {
      await_mark_(manifest_);
      collectively(cluster_, [&] {
        if (sees_incomplete_manifest(storage_, folder_, manifest_.id)) return;
        throw failure(folder_ + " is not the folder that rank 0 sees at that path",
                      "if each host has a copy of its own, clean it on each host by itself");
      });
    } catch (const AgreedError&) {
      if (before.complete) on_rank_zero(cluster_, [&] { write_manifest(storage_, folder_, before); });
      throw;
    }
  }

  void remove_if_own_and_empty(const std::string& path) const {
    if (claim(path) == Claim::kOwnFolder && !is_at_or_below(spared_, path)) storage_.remove_folder(path);
  }

  /// Collective. Of N ranks, each takes every Nth subfolder.
  void remove_own_subfolders(const DatasetSpec& spec) const {
    collectively(cluster_, [&] {
      for (const Split split : kSplits) {
        const FileSet files = spec.file_set(formats_, folder_, split);
        const uint64_t subfolders_used = std::min(files.subfolders, files.count);
        for (uint64_t index = cluster_.rank(); index < subfolders_used; index += cluster_.size())
          remove_if_own_and_empty(files.folder_of(index));
      }
    });
  }

  Cluster& cluster_;
  Storage& storage_;
  const Formats& formats_;
  std::string folder_;
  std::function<void(const Manifest&)> await_mark_;
  Strings record_files_ = list_record_files();
  bool has_records_ = false;       ///< Only rank 0 knows.
  std::vector<Error> unreadable_;  ///< Likewise.
  Manifest manifest_;
  bool doubts_sizes_ = false;       ///< Whether no file is ours by its size alone.
  bool is_written_anew_ = false;    ///< Whether that doubt has led to files with other bytes.
  std::vector<DatasetSpec> specs_;  ///< All that the manifest names, with its own last. Empty without one.
  PathSet spared_;                  ///< What this rank must not touch, nor anything below it.
};

}  // namespace

std::unique_ptr<Removable> removable_dataset(Cluster& cluster, Storage& storage, const Formats& formats,
                                             const std::string& folder,
                                             std::function<void(const Manifest&)> await_mark) {
  return std::make_unique<RemovableDataset>(cluster, storage, formats, folder, std::move(await_mark));
}

}  // namespace feedbench
