#pragma once

// What the command `clean` needs of a dataset, or of a folder's checkpoints, in order to remove them.

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// Paths or URLs, spelled as `join_path` spells them.
using PathSet = std::set<std::string>;

/// A number of files, and the sum of their sizes.
struct FileTotals {
  uint64_t files = 0;
  uint64_t bytes = 0;

  /// Adds the other's counts to these.
  void add(const FileTotals& other) {
    files += other.files;
    bytes += other.bytes;
  }
  void serialize(auto& archive) { archive(files, bytes); }
};

/// Is called now and then on rank 0, with the share of the work that is done, from 0 to 1.
using ShareDone = std::function<void(double share)>;

/// What feedbench has written in one folder, according to the records there. Each rank has an object, which
/// its main thread uses. A collective method throws on all ranks if any rank fails.
class Removable {
 public:
  /// What the records say of a name.
  enum class Claim : uint8_t {
    kNone,
    kFile,         ///< It is that of a data file, an index or a checkpoint's file.
    kRecord,       ///< It is that of a record, or of a record's draft or copy.
    kOwnFolder,    ///< feedbench has made a folder there.
    kUsersFolder,  ///< The user had a folder there, or a link to one, and feedbench has written into it.
  };

  /// What lies under those names.
  struct Findings {
    std::string description;  ///< Such as "3 checkpoints". Empty if no record could be read.
    FileTotals files;         ///< Without the records.
    FileTotals records;
    Strings replaced;  ///< Plain files with a claim, which another program has written.
    Strings warnings;
    std::vector<Error> unreadable;  ///< For each record that is damaged or too new. It stays, with its files.
  };

  virtual ~Removable() = default;

  /// For rank 0. Whether the folder has any record, or a draft of one.
  [[nodiscard]] virtual bool has_records() const = 0;
  /// For rank 0. It goes by the spelling alone.
  [[nodiscard]] virtual Claim claim(const std::string& path) const = 0;
  /// Collective. Finds out which files are feedbench's, and changes nothing. `foreign` has the claimed names
  /// at which a link or the like lies, and is the same on all ranks. Nothing at or below them is touched, now
  /// or by `remove`. Only rank 0 gets the findings.
  virtual Findings examine(const PathSet& foreign, const ShareDone& progress) = 0;
  /// Collective, after `examine` and under the folder's lease. Marks the records as incomplete, and removes
  /// the files, feedbench's own folders if they are then empty, and last the records. So after a failure, a
  /// new object goes on from there.
  virtual void remove(const ShareDone& progress) = 0;
};

/// Whether `path`, or a folder above it, is among `paths`.
bool is_at_or_below(const PathSet& paths, std::string_view path);

/// The entries of a folder that are no plain files.
PathSet non_files_in(Storage& storage, const std::string& folder);

/// The files that publishing a record may leave, in the order in which they may be removed: its draft, the
/// record itself and its copy (base/ownership.hpp).
Strings files_of_record(const std::string& path);

/// Whether any of a record's `files` is there as a plain file. Throws `not_our_file` if another of them is
/// among the `non_files`, since the record could then be neither trusted nor changed.
bool has_own_record(Storage& storage, const Strings& files, const PathSet& non_files);

/// The totals of those of `paths` that exist, and are not at or below `foreign`.
FileTotals measure_files(Storage& storage, const Strings& paths, const PathSet& foreign);
/// Removes the same files in order. Throws `kDamaged` if storage still has one afterwards.
void remove_files(Storage& storage, const Strings& paths, const PathSet& foreign);

}  // namespace feedbench
