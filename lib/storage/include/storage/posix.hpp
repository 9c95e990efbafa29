#pragma once

#include "storage/storage.hpp"

namespace feedbench {

struct PosixOptions {
  bool direct = false;    ///< Reads use O_DIRECT, or fail where the file system refuses it.
  uint64_t io_depth = 1;  ///< Direct reads in flight on one file. Above 1 it needs `io_uring_allowed()`.
};

/// Any mounted file system.
std::unique_ptr<Storage> posix_storage(PosixOptions options = {});

/// Whether the kernel, and any sandbox around this process, permit io_uring.
bool io_uring_allowed();

}  // namespace feedbench
