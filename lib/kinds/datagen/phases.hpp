#pragma once

namespace feedbench {

/// In which the files of an earlier dataset are renamed or removed.
constexpr const char* kPreparePhase = "prepare";
/// In which the files are written, until all are durable.
constexpr const char* kGeneratePhase = "generate";
/// Its counters.
constexpr const char* kFilesWritten = "files_written";
constexpr const char* kFilesKept = "files_kept";

}  // namespace feedbench
