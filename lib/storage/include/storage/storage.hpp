#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/traffic.hpp"

namespace feedbench {

/// The outcome of one read.
struct Piece {
  Bytes bytes;               ///< Lent until this thread's next call on any Input.
  uint64_t transferred = 0;  ///< What storage returned, which alignment can make more.
};

/// A file that is open for reading, used by one thread.
class Input {
 public:
  virtual ~Input() = default;
  [[nodiscard]] virtual uint64_t size() const = 0;
  /// Chooses the range that `next` walks, in reads of about `piece_size`. The range lies inside the file.
  virtual void select(uint64_t offset, uint64_t length, uint64_t piece_size) = 0;
  /// The next bytes of the range, or none after its end. Throws if the file has shrunk.
  virtual Piece next() = 0;
};

/// A file that is being written, used by one thread. Without a commit, any part of it may remain.
class Output {
 public:
  virtual ~Output() = default;
  virtual void append(Bytes bytes) = 0;
  /// Ends the file. When `durable` was asked for, it has reached stable storage.
  virtual void commit() = 0;
};

/// Whether a file will be read from start to end. An object store then needs one request for it.
enum class Access : uint8_t { kWhole, kRanges };

/// A place that holds files, and knows nothing of their formats. Any thread may call it. Every failure is an
/// Error that names the path.
class Storage {
 public:
  using Visitor = std::function<void(std::string_view name, bool is_folder)>;

  using FileVisitor = std::function<void(std::string_view relative_path, uint64_t size)>;

  virtual ~Storage() = default;
  virtual std::unique_ptr<Input> open(const std::string& path, Access access) = 0;
  /// Replaces the file, and makes its folders.
  virtual std::unique_ptr<Output> create(const std::string& path, uint64_t size, bool durable) = 0;
  /// Nothing when the file does not exist.
  virtual std::optional<uint64_t> size(const std::string& path) = 0;
  /// Streams a folder's entries. One that does not exist has none.
  virtual void list(const std::string& folder, const Visitor& visit) = 0;

  /// Streams the regular files below a folder, at any depth. Links to files count, and links to folders do
  /// not.
  virtual void walk(const std::string& folder, const FileVisitor& visit) = 0;
  /// Makes a small file appear whole and durable, or not at all.
  virtual void publish(const std::string& path, Bytes text) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// Removes a file or an empty folder. One that is missing, or a folder with entries, is no error.
  virtual void remove(const std::string& path) = 0;
  /// Makes the names in a folder durable.
  virtual void sync_names(const std::string& folder) = 0;
  /// Asks this host to forget what it has cached of a file.
  virtual void evict(const std::string& path) = 0;
  /// The requests to a server since the last call. A file system makes none.
  virtual Requests take_requests() { return {}; }
};

/// A range of a file in one string. The caller has bounded its length.
std::string read_range(Input& input, uint64_t offset, uint64_t length);
/// Up to 64 MiB of a file, or nothing when it does not exist.
std::optional<std::string> read_small_file(Storage& storage, const std::string& path);

/// Produces the bytes of a file from `offset` on.
using Filler = std::function<void(uint64_t offset, Buffer out)>;
/// A file that exists only as a way to produce it.
struct FileImage {
  uint64_t size = 0;
  Filler fill;
};
/// The offset of the first of `bytes` that is not what `expected` produces, when they stand at `offset`.
std::optional<uint64_t> first_difference(Bytes bytes, uint64_t offset, const Filler& expected);

/// Writes a whole file through one small buffer, and commits it.
void write_file(Storage& storage, const std::string& path, const FileImage& image, bool durable);

}  // namespace feedbench
