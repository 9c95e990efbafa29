#pragma once

#include "storage/storage.hpp"

namespace feedbench {

/// Each replaces the file at `path`, and makes its folders. One writes through the page cache, one past it.
std::unique_ptr<Output> buffered_output(const std::string& path, bool durable);
std::unique_ptr<Output> direct_output(const std::string& path, bool durable);

}  // namespace feedbench
