#pragma once

#include <vector>

#include "config/keys.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// The sizes of the reads of each open file, in place of those that its format would choose.
struct ReadSizes {
  /// Bytes that the program asks for, in turn. The last repeats. Empty leaves the choice to the format.
  std::vector<uint64_t> requests;
  /// Whether the requests pass through Python's buffered reader, whose buffer is one block of the file
  /// system.
  bool buffered = false;

  [[nodiscard]] bool is_set() const { return !requests.empty(); }
  bool operator==(const ReadSizes&) const = default;
};

/// The request that stands for the rest of a range, and the largest of all.
constexpr uint64_t kRestOfRange = kGiB;

/// The sizes that these words give: "auto", the name of a library, or sizes. The first may be "buffered", and
/// a size may be "rest". Throws a usage error whose cause completes "KEY=VALUE …".
ReadSizes read_sizes_in(const Strings& words);
/// The words that give these sizes again.
Strings words_of(const ReadSizes& sizes);
/// The type of a key that takes one such word, or a list of them.
ValueType read_sizes(ReadSizes& field);

/// Gives the size of each read that the kernel sees.
class ReadSequence {
 public:
  /// `sizes` must outlive this object. `block_size` is the file system's, and above 0.
  ReadSequence(const ReadSizes& sizes, uint64_t block_size) : sizes_(sizes), block_size_(block_size) {}
  /// Only where the sizes are set.
  uint64_t next();

 private:
  uint64_t next_request();

  const ReadSizes& sizes_;
  uint64_t block_size_;
  size_t turn_ = 0;
  uint64_t in_buffer_ = 0;  ///< Bytes that have been read, and not yet asked for.
  uint64_t missing_ = 0;    ///< Bytes of the current request that are still to be read.
};

/// An Input that reads the ranges selected on it in these sizes, whatever size `select` is given. Only the
/// end of a range cuts a read short. Where `sizes` is not set it returns `input`. `sizes` must outlive the
/// result.
std::unique_ptr<Input> with_read_sizes(std::unique_ptr<Input> input, const ReadSizes& sizes);

}  // namespace feedbench
