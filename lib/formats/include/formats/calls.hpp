#pragma once

// The calls with which the format `pattern` reads a file, and its side files. docs/patterns.md is the manual.

#include "config/list_text.hpp"
#include "storage/read_sizes.hpp"

namespace feedbench {

/// The most entries of `reader.calls`, and of `dataset.side_files`.
constexpr size_t kMostCalls = 256;
constexpr size_t kMostSideFiles = 64;

/// One entry of `reader.calls`.
struct Call {
  enum class Kind : uint8_t {
    kHeader,    ///< Reads `bytes` from `at`, once after each open.
    kRead,      ///< Reads at the sample's place between `from` and `to`.
    kSideFile,  ///< Opens side file `number`, and reads it whole.
    kReopen,    ///< Opens the file once more, and reads `bytes` from `at`, or all from there.
    kStat,      ///< Looks the file up by its name.
  };

  Kind kind = Kind::kRead;
  double times = 1;    ///< For each sample. At 0.25, every fourth sample makes the call for all four.
  int64_t at = 0;      ///< An offset. A negative one counts from the file's end.
  uint64_t bytes = 0;  ///< 0 where `share` or the file decides.
  double share = 1;    ///< The bytes of a read, as a multiple of the room that its samples have.
  double from = 0;     ///< As a share of the file's bytes after `at`.
  double to = 1;
  uint64_t places = 0;  ///< Above 0, a file's samples share this many places.
  uint64_t number = 0;  ///< From 1.
  ReadSizes sizes;      ///< Of the single reads. Unset for one read.
};
using Calls = std::vector<Call>;

/// Throws a usage error, whose cause completes "KEY=VALUE …", for entries that are no calls.
Calls calls_in(const Records& records);
/// The entry for a call, without the members that are at their defaults.
Record record_of(const Call& call);

}  // namespace feedbench
