#pragma once

#include "bench/workers.hpp"
#include "stored_model.hpp"

namespace feedbench::model_load {

/// What all of a rank's reads of one model share. All that it refers to must outlive it.
struct ModelSource {
  Storage& storage;
  std::string folder;
  const GeneratedModel* expected = nullptr;       ///< The bytes to compare with, or null to compare none.
  std::string fix;                                ///< What to do about a damaged file.
  Progress& progress;                             ///< Gets every byte that is read.
  std::atomic<Duration::rep> comparing_ticks{0};  ///< The time spent comparing, summed over threads.
};

/// One file of a model, open for one thread. Every read throws `kDamaged` if the file has another size than
/// it was found with, or a byte that is not the expected one.
class CheckedInput {
 public:
  /// `source` must outlive this object, and its expected model, if it has one, must have the file.
  CheckedInput(ModelSource& source, const StoredFile& file, Access access);

  /// Reads a range in pieces of at most `piece_bytes`, and keeps nothing.
  void read(uint64_t offset, uint64_t length, uint64_t piece_bytes);
  /// Reads and returns a range. Call it before any `read`.
  std::string read_and_keep(uint64_t offset, uint64_t length);
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  void compare(Bytes bytes, uint64_t offset);

  ModelSource& source_;
  std::string path_;
  uint64_t size_;
  Filler expected_;  ///< Empty if no bytes are compared.
  std::unique_ptr<Input> input_;
};

}  // namespace feedbench::model_load
