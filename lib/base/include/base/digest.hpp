#pragma once

#include <string>

#include "base/bytes.hpp"

namespace feedbench {

std::string to_hex(Bytes bytes);
std::string sha256_hex(Bytes bytes);

}  // namespace feedbench
