#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "stats/io_stats.hpp"

namespace feedbench {

class ReadQueue;
struct QueueShape;

/// The outcome of one read.
struct Piece {
  /// Valid until this thread next calls any Input or `write_file`, or destroys the Input that they came from.
  Bytes bytes;
  /// How many bytes storage sent. It can exceed the size of `bytes`, since O_DIRECT reads whole blocks.
  uint64_t transferred = 0;
  /// Bytes of the range that were read and are not in `bytes`. It is 0 unless `Input::ignore_bytes` was
  /// called.
  uint64_t ignored = 0;

  /// How far the read has moved on in the range.
  [[nodiscard]] uint64_t size() const { return bytes.size() + ignored; }
};

/// A file that is open for reading, used by one thread. Its Storage must outlive it.
class Input {
 public:
  virtual ~Input() = default;
  /// The size that the file had when it was opened.
  [[nodiscard]] virtual uint64_t size() const = 0;
  /// Chooses the range that `next` reads, in pieces of about `piece_size` bytes. It replaces any earlier
  /// range, and must lie inside the file.
  virtual void select(uint64_t offset, uint64_t length, uint64_t piece_size) = 0;
  /// The next bytes of the range, at least one, or none after its end. Throws `kDamaged` if the file has
  /// shrunk. If it has been replaced, a file system goes on giving the old bytes. An object store does so
  /// too, or throws `kDamaged`.
  virtual Piece next() = 0;
  /// Says that the caller will not look at the bytes from now on. A read of any size may then take little
  /// memory, and count its bytes in `Piece::ignored`.
  virtual void ignore_bytes() {}
  /// The size of read that the file system recommends, which Python and C take for their buffers.
  [[nodiscard]] virtual uint64_t block_size() const { return 4 * kKiB; }
  /// Whether it shares the mapping of another Input, so that storage has seen no open for this one.
  [[nodiscard]] virtual bool is_shared() const { return false; }
};

/// A file that is being written, used by one thread. Its Storage must outlive it. Without a commit, or after
/// a failure, any part of the file may remain, and the only thing left to do is to destroy this object.
class Output {
 public:
  virtual ~Output() = default;
  /// Adds bytes to the end. The caller may reuse them at once, though they may not have reached storage yet.
  virtual void append(Bytes bytes) = 0;
  /// Ends the file; call it once, and last. Returns whether it made the bytes durable, which a file system
  /// does if `durable` was asked for, and an object store always. For the name, see `Storage::sync_names`.
  virtual bool commit() = 0;
};

/// Produces the bytes of a file from `offset` on.
using Filler = std::function<void(uint64_t offset, Buffer out)>;
/// A file that exists only as a way to produce it. One thread uses it at a time.
struct FileImage {
  uint64_t size = 0;
  Filler fill;
};
/// Makes a fresh image of a file, from any thread and at any later time. It holds a size and a seed by value,
/// and never the file's bytes.
using Recipe = std::function<FileImage()>;

/// What a back end is told about a file before its first byte.
struct NewFile {
  uint64_t size = 0;     ///< What the appends are expected to add up to. The appends decide the real size.
  bool durable = false;  ///< Whether the commit must wait until the bytes are on stable storage.
  Recipe recipe;         ///< The bytes that will be appended, for a back end that keeps none. May be null.
  /// Whether a file system may start to write a durable file back while it grows. Otherwise the sync is the
  /// only call that asks for that, as in most other programs.
  bool writes_back_early = true;
};

/// How a file will be read. It is a hint: any range may be selected all the same.
enum class Access : uint8_t {
  kWhole,  ///< From start to end, for which an object store needs one request.
  /// As `kWhole`, but a file system first opens the file once more, to drop its clean pages from the cache.
  kUncached,
  /// From start to end, as the only file that the rank reads. An object store fetches several parts at once.
  kParallel,
  kRanges,  ///< In parts, for each of which an object store needs a request.
  /// In parts that are known beforehand. An object store makes no request at the open, so it reports a
  /// missing file only at the first read, and `Input::size` is 0 until then.
  kKnownRanges,
  /// Once, from start to end but with gaps, as PyTorch reads the tensors of a mapped file. Like PyTorch, a
  /// mapping then asks for twice the read-ahead. The pages that were read leave the process, and stay cached.
  kForward,
  kRecord,  ///< Whole, and neither mapped nor with O_DIRECT. It is for files that are not measured, such as a
            ///< manifest.
};

/// Told when a server begins to hold the parts of the multipart upload `id` (`is_open`), and when it no
/// longer does. Parts that nobody completes or aborts go on taking space.
using UploadObserver = std::function<void(const std::string& path, const std::string& id, bool is_open)>;

/// A place that holds files, and knows nothing of their formats. Any number of threads may call it at once.
/// Every failure is an Error that names the path, and has the same code on every back end. In an object store
/// a folder is only a prefix of names, and exists for as long as it has a file below it.
///
/// What other clients see of a change:
///
///   Call              POSIX                              S3
///   create … commit   Not atomic: the file grows         Atomic, at the commit
///   publish           Atomic, if the mount can rename    Atomic
///   rename            Atomic                             Not atomic: a copy, and then a delete
///   remove            Atomic                             Atomic
///   list, walk        No snapshot                        No snapshot
///
/// On POSIX, a change of names by `create`, `rename` or `remove` survives a crash only after `sync_names`. On
/// S3, every change is durable when its call returns, and a call that throws may still have taken effect,
/// since it can be the response that was lost. No call is a lock: of two writers of a path, the last wins.
class Storage {
 public:
  /// The visitors run on the caller's thread and may call the Storage. A name lasts for one visit.
  using Visitor = std::function<void(std::string_view name, bool is_folder)>;
  using NonFileVisitor = std::function<void(std::string_view name, bool is_link)>;
  using FileVisitor = std::function<void(std::string_view relative_path, uint64_t size)>;
  using FolderFilter = std::function<bool(std::string_view relative_path)>;

  virtual ~Storage() = default;
  /// Opens a file with no range selected. Throws `kNotFound` if it does not exist.
  virtual std::unique_ptr<Input> open(const std::string& path, Access access) = 0;
  /// Opens files for many reads at once (storage/read_queue.hpp). A missing file throws `kNotFound`, now or
  /// at its first read. Unless a back end has a better way, each read in flight is an `open` on a thread.
  virtual std::unique_ptr<ReadQueue> open_queue(const QueueShape& shape);
  /// Begins a file that replaces any at that path, and makes its folders. A file system unlinks the old file
  /// now and shows the new one as it grows. An object store keeps the old one until the commit.
  virtual std::unique_ptr<Output> create(const std::string& path, const NewFile& file) = 0;
  /// Makes an existing file that is shorter `size` bytes long. The new bytes read as zeros. Only a back end
  /// with the trait `writes_in_place` has this call and the next; any other throws `kUnsupported`.
  virtual void extend(const std::string& path, uint64_t size);
  /// Begins to overwrite an existing file from `offset` on, which is a multiple of 4 KiB, as is the size of
  /// each append. Only `sync_file` makes the bytes durable. Any number of clients may write ranges that do
  /// not overlap at once.
  virtual std::unique_ptr<Output> write_into(const std::string& path, uint64_t offset);
  /// Whether a path has its old file or all of the new one, whatever becomes of `create` and the commit.
  [[nodiscard]] virtual bool commits_atomically() const { return false; }
  /// The size of a file in bytes, or nothing when it does not exist. For a folder the answer means nothing.
  /// Where `can_list` is false, a file that may not be read can look missing too. No call then replaces or
  /// removes such a file: a write to its path throws `kDenied`.
  virtual std::optional<uint64_t> size(const std::string& path) = 0;
  /// False where the credentials of an object store may reach files by name only, so that `list` and `walk`
  /// throw `kDenied`. A file system always says true.
  virtual bool can_list(const std::string& /*folder*/) { return true; }
  /// Streams a folder's entries, in no particular order. A folder that does not exist has none. Entries that
  /// come or go meanwhile may or may not be visited. To spare a call for each file, POSIX may report a folder
  /// as a file if its name starts with no digit, and it is a link or the file system's listings have no
  /// types.
  virtual void list(const std::string& folder, const Visitor& visit) = 0;
  /// Streams those entries of a folder that are no plain files: folders, links, pipes and devices. `create`,
  /// `publish`, `rename` and `remove` refuse such a name. An object store has none.
  virtual void list_non_files(const std::string& /*folder*/, const NonFileVisitor& /*visit*/) {}
  /// Streams the regular files below a folder, at any depth and in no particular order. A folder that does
  /// not exist has none. Links to files count, and links to folders do not. A folder for which `enters` is
  /// false is neither opened nor visited. It may be asked about a folder more than once.
  virtual void walk(const std::string& folder, const FileVisitor& visit, const FolderFilter& enters) = 0;
  /// Writes a small file durably, and makes its folders. Readers see the old file or all of the new one, also
  /// after a crash, if they use storage/records.hpp. Only one caller at a time may publish a given path.
  virtual void publish(const std::string& path, Bytes text) = 0;
  /// Like `publish`, but in one atomic step with a test that the path is free. Returns false, and changes
  /// nothing, if it is not, or if an earlier try of this call has taken it. Only a back end for which
  /// `can_list` can be false has it; any other throws `kUnsupported`.
  virtual bool publish_if_absent(const std::string& path, Bytes text);
  /// Moves a file to a different path, replacing any file there, and makes its folders. Throws `kNotFound` if
  /// `from` does not exist. On POSIX it is atomic, and throws `kUnsupported` between two file systems. On S3
  /// it takes time in proportion to the size, and both names exist between the copy and the delete, and may
  /// after a failure. On both, `to` never holds a part of the file, and no failure loses the file.
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// Removes a file. It does nothing to one that is missing. On POSIX an Input that is open can still read
  /// the file, whereas on S3 its next request throws `kNotFound`.
  virtual void remove(const std::string& path) = 0;
  /// Removes a folder that is empty, and leaves anything else. A back end whose folders are only prefixes has
  /// nothing to do.
  virtual void remove_folder(const std::string& /*path*/) {}
  /// Drops the parts of an upload that an `UploadObserver` was told of, and that nobody will finish. It does
  /// nothing if the upload has ended already, or on a back end without uploads.
  virtual void abort_upload(const std::string& /*path*/, const std::string& /*id*/) {}
  /// Makes the names that were created, renamed or removed in a folder durable. The folder must exist.
  /// Returns whether it made anything durable: false where names need no such step, as on S3 and simulated
  /// storage.
  virtual bool sync_names(const std::string& folder) = 0;
  /// Makes the bytes of an existing file durable, as a commit would have. Returns false where they are so
  /// already, or cannot be.
  virtual bool sync_file(const std::string& /*path*/) { return false; }
  /// Asks this host to write out and forget what it has cached of a file, which must exist. A server's caches
  /// stay as they are. A back end without a cache does nothing.
  virtual void evict(const std::string& path) = 0;
  /// The requests to a server since the last call. A file system makes none.
  virtual Requests take_requests() { return {}; }
};

/// Selects a range and returns it in one string. The caller must bound `length`, since all is held in memory.
std::string read_range(Input& input, uint64_t offset, uint64_t length);
/// A whole file, or nothing when it does not exist. Throws `kDamaged` for one above 64 MiB.
std::optional<std::string> read_small_file(Storage& storage, const std::string& path);

/// Compares `bytes`, which were read at `offset` of a file, with what `expected` produces there. Returns the
/// offset in the file of the first byte that differs, or nothing.
std::optional<uint64_t> first_difference(Bytes bytes, uint64_t offset, const Filler& expected);

/// Whether an existing file is `image`, or a start of it that is not empty, as far as its size and its first
/// 64 KiB show.
bool is_start_of(Storage& storage, const std::string& path, const FileImage& image);

/// Writes a whole file through one small buffer, and commits it. `recipe` makes the same image again.
/// A file whose commit fails is removed, since it has its whole size and would pass for a sound one.
/// Nothing is removed from storage that commits atomically.
void write_file(Storage& storage, const std::string& path, const FileImage& image, bool durable,
                Recipe recipe = {});

/// Call it after a commit. Throws `kDamaged` unless storage has a file of `size` bytes at the path.
void check_stored(Storage& storage, const std::string& path, uint64_t size);

/// Publishes a small file and reads it back. Throws `kDamaged` when storage has not kept it.
void publish_and_check(Storage& storage, const std::string& path, Bytes text);

/// Throws `kDamaged` when storage still has a file whose removal it has acknowledged.
void check_removed(Storage& storage, const std::string& path);

/// Removes a file. Throws `kDamaged` if storage still has it afterwards.
void remove_and_check(Storage& storage, const std::string& path);

}  // namespace feedbench
