#pragma once

#include <set>

#include "bench/window.hpp"

namespace feedbench::kvcache {

/// A file of a cache. Its bytes follow from its name, so each one that is read can be verified.
struct CacheFile {
  std::string path;
  std::string header;       ///< What stands before the data. It has a call of its own.
  uint64_t data_bytes = 0;  ///< Above 0.

  [[nodiscard]] uint64_t size() const { return header.size() + data_bytes; }
};

/// The calls with which a cache reads and writes its files.
struct FileCalls {
  uint64_t call_bytes = 0;  ///< The most that one read or write moves.
  Access access = Access::kWhole;
  bool looks_before_read = false;   ///< With a stat, or a HEAD request.
  bool looks_before_write = false;  ///< Likewise.
  bool renames = false;             ///< A file is written under another name, unless it appears whole anyway.
  bool syncs = false;
  bool verifies = false;
};

/// How long the transfer of a file has taken.
struct TransferTime {
  Duration whole{};
  Duration device{};  ///< Of a read, the part after the open. Of a write, the sync.
};

/// Reads, writes and removes the files of one rank's cache. Any thread may call it. A transfer throws
/// `Window::Closed` once the window has closed, and an Error for any fault of storage.
class CacheFiles {
 public:
  /// Is told of the bytes of data that a read has just brought inside the window, before they are verified.
  using Arrival = std::function<void(uint64_t bytes, bool are_last)>;

  /// The storage must outlive this object.
  CacheFiles(Storage& storage, const FileCalls& calls) : storage_(storage), calls_(calls) {}

  /// It returns only if the file was complete inside the window.
  TransferTime write(const CacheFile& file, const Window& window);
  /// Throws `kDamaged` if the file is missing, or is not what was written.
  TransferTime read(const CacheFile& file, const Window& window, const Arrival& arrival);
  void remove(const CacheFile& file) { storage_.remove(file.path); }
  /// Removes the files whose writes have not returned. No call may be under way.
  void remove_unfinished();

 private:
  std::unique_ptr<Input> open(const CacheFile& file);
  /// Returns how long the commit took.
  Duration write_bytes(const CacheFile& file, const std::string& path, const Window& window);

  Storage& storage_;
  FileCalls calls_;
  std::mutex mutex_;  ///< Guards `unfinished_`.
  std::set<std::string> unfinished_;
};

}  // namespace feedbench::kvcache
