#pragma once

#include <string>

#include "os/command_watch.hpp"

namespace feedbench {

/// Writes `folder`/`name` to a durable .tar.gz at `archive`. After an error, a part of it may be left.
void pack(const std::string& folder, const std::string& name, const std::string& archive,
          const DeferredStop& stop);

/// Extracts an archive into a folder that exists.
void unpack(const std::string& archive, const std::string& folder, const DeferredStop& stop);

}  // namespace feedbench
