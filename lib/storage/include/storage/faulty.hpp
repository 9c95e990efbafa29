#pragma once

// Fault injection, with which tests make any call on any storage go wrong.

#include <variant>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// The methods of Storage, Input and Output at which a fault can be injected. `list_non_files`,
/// `remove_folder` and `abort_upload` are always passed on.
enum class CallKind : uint8_t {
  kOpen,
  kCreate,  ///< Also `extend` and `write_into`.
  kSize,
  kList,
  kWalk,
  kPublish,
  kRename,
  kRemove,
  kSyncNames,
  kSyncFile,
  kEvict,
  kTakeRequests,
  kInputSize,
  kSelect,
  kNext,
  kAppend,
  kCommit,
};

/// A call that is about to be made.
struct StorageCall {
  CallKind kind = CallKind::kOpen;
  /// Of the file or folder: the source of a rename, and empty for `take_requests`. It lasts for the call.
  std::string_view path;
  /// Counts from 0 over all calls on one faulty storage and its Inputs and Outputs.
  uint64_t number = 0;
};

/// The file ends early. At `open`, it seems to have half its size. At `next`, it shrinks under the reader:
/// the read gives the first half of its bytes, and reading beyond them throws `kDamaged`.
struct ShortRead {};

/// At `next`, `append` or `publish`, one byte has all its bits inverted. A file's recipe gets the same flip,
/// so that simulated storage shows it too.
struct FlippedByte {
  uint64_t position = 0;  ///< Among the bytes of the call, modulo their number.
};

/// An `append`, `commit`, `publish`, `rename`, `remove` or `sync_names` is acknowledged and not passed on. At
/// `create`, so is the whole file.
struct LostWrite {};

/// Any call waits this long, and is then passed on.
struct Delay {
  Duration duration{};
};

/// What goes wrong in a call. An Error is thrown as it is, in place of any call. The other faults do nothing
/// to a call that their comments do not name.
using Fault = std::variant<Error, ShortRead, FlippedByte, LostWrite, Delay>;

/// Whether a fault does anything to that kind of call.
bool applies_to(const Fault& fault, CallKind kind);

/// Chooses the fault of a call, or none. It is asked once before each call, on the caller's thread, and so
/// must be thread-safe.
using FaultPlan = std::function<std::optional<Fault>(const StorageCall& call)>;

/// Behaves as `inner` does, except for the faults that `plan` chooses. Neither may be null.
std::unique_ptr<Storage> faulty_storage(std::unique_ptr<Storage> inner, FaultPlan plan);

}  // namespace feedbench
