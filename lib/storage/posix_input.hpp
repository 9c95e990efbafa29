#pragma once

#include <mutex>
#include <vector>

#include "base/files.hpp"
#include "storage/posix.hpp"

namespace feedbench {

/// Reads one piece at a time with pread, through the page cache or past it.
class PosixInput : public Input {
 public:
  PosixInput(std::string path, bool direct);
  [[nodiscard]] uint64_t size() const override { return size_; }
  void select(uint64_t offset, uint64_t length, uint64_t piece_size) override;
  Piece next() override;

 protected:
  /// The length of a read that starts at `start`.
  [[nodiscard]] uint64_t request_size(uint64_t start) const;
  /// Moves past a read at `start` that gave `result`, a count or a negated errno, and lends the wanted part
  /// of it.
  Piece finish_read(const char* buffer, uint64_t start, int64_t result);

  std::string path_;
  bool direct_;
  Descriptor file_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  uint64_t piece_size_ = 0;
};

class Ring;

/// Opens files for direct reads with several in flight. Rings are costly to set up, so it keeps them for
/// reuse.
class RingPool {
 public:
  explicit RingPool(uint64_t depth) : depth_(depth) {}
  std::unique_ptr<Input> open(const std::string& path);
  std::shared_ptr<Ring> take();
  void give_back(std::shared_ptr<Ring> ring);

 private:
  uint64_t depth_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Ring>> idle_;
  std::vector<std::shared_ptr<Ring>> broken_;
};

}  // namespace feedbench
