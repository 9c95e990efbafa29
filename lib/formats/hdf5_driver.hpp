#pragma once

// Calling libhdf5 on a file of which only the structure is in memory.

#include <hdf5.h>

#include <mutex>
#include <optional>

#include "formats/index_cache.hpp"
#include "hdf5_structure.hpp"

namespace feedbench {

/// A file as far as libhdf5 gets to see it. The driver serves reads of structure from here, and keeps writes
/// of structure here. For samples it moves no bytes, and only notes their place.
struct Hdf5Memory {
  uint64_t size = 0;    ///< Bytes of the whole file, samples included.
  bool is_new = false;  ///< The library is creating the file, so none of its structure can be missing.
  Hdf5Structure structure;
  /// The first read of structure that the driver could not serve. The owner fetches that range, resets this,
  /// and calls the library again.
  std::optional<FileRange> missing;
  uint64_t structure_end =
      0;  ///< The offset behind the furthest byte of structure that the library has read.
  FileRange last_sample_access;  ///< Where the library last meant to read or write samples.
};

/// Thrown when a call of libhdf5 fails, or gives an answer that cannot be right. It never leaves this module.
struct Hdf5Failure : std::exception {};

/// Returns the result of a call of libhdf5, or throws Hdf5Failure if the result is negative.
template <class T>
T checked(T result) {
  if (result < 0) throw Hdf5Failure();
  return result;
}

/// Owns one of libhdf5's identifiers, of any kind. It must live only while the library's lock is held, which
/// an Hdf5File does.
class Hdf5Id {
 public:
  /// Takes the result of the call that made the identifier. Throws Hdf5Failure if that call has failed.
  explicit Hdf5Id(hid_t id) : id_(checked(id)) {}
  Hdf5Id(const Hdf5Id&) = delete;
  Hdf5Id& operator=(const Hdf5Id&) = delete;
  /// Closes the identifier.
  ~Hdf5Id() { H5Idec_ref(id_); }

  /// Lends the identifier to a call of the library.
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// An open file. It holds the process's one lock on libhdf5 for its lifetime, so a thread may have only one,
/// and must make no call on storage meanwhile.
class Hdf5File {
 public:
  /// Waits for the lock. Then creates the file if the memory `is_new`, and otherwise opens it for reading.
  /// `memory` must outlive this object. Throws Hdf5Failure, with the lock released.
  explicit Hdf5File(Hdf5Memory& memory);

  /// Lends the file's identifier to a call of the library.
  operator hid_t() const { return file_; }

 private:
  std::unique_lock<std::mutex> lock_;
  Hdf5Id file_;
};

}  // namespace feedbench
