#pragma once

#include "storage/storage.hpp"

namespace feedbench {

/// Begins a file that is written through the page cache. It unlinks any file at `path`, and makes its
/// folders.
std::unique_ptr<Output> buffered_output(const std::string& path, const NewFile& file);
/// The same, but with O_DIRECT. It or an append throws `kUnsupported` where the file system refuses that.
std::unique_ptr<Output> direct_output(const std::string& path, bool durable);

/// As `Storage::extend`. It throws for anything but a plain file without hard links.
void extend_file(const std::string& path, uint64_t size);
/// As `Storage::write_into`, and for the same files. It uses O_DIRECT unless the file system refuses that.
std::unique_ptr<Output> in_place_output(const std::string& path, uint64_t offset);

}  // namespace feedbench
