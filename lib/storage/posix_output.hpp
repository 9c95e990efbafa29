#pragma once

#include "storage/storage.hpp"

namespace feedbench {

/// Begins a file that is written through the page cache. It unlinks any file at `path`, and makes its
/// folders.
std::unique_ptr<Output> buffered_output(const std::string& path, const NewFile& file);
/// The same, but with O_DIRECT. It or an append throws `kUnsupported` where the file system refuses that.
std::unique_ptr<Output> direct_output(const std::string& path, bool durable);

}  // namespace feedbench
