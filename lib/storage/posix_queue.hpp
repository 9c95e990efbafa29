#pragma once

#include "storage/read_queue.hpp"

namespace feedbench {

/// Opens the files, with O_DIRECT if `direct`. The queue reads them through io_uring where that is allowed,
/// and otherwise with pread on threads. Throws `kNotFound` if a file is missing.
std::unique_ptr<ReadQueue> posix_queue(const QueueShape& shape, bool direct);

}  // namespace feedbench
