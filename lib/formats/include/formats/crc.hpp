#pragma once

#include <vector>

#include "base/bytes.hpp"

namespace feedbench {

/// Extends a CRC-32C (Castagnoli), which TFRecord uses, over `bytes`. `crc` is 0 at the start of the data.
uint32_t crc32c(uint32_t crc, Bytes bytes);

/// Extends a CRC-32, which ZIP and PNG use, over `bytes`. `crc` is 0 at the start of the data.
uint32_t crc32(uint32_t crc, Bytes bytes);

/// One way to compute both. All give the same values, for any length and alignment.
struct CrcMethod {
  std::string_view name;
  uint32_t (*crc32c)(uint32_t crc, Bytes bytes);
  uint32_t (*crc32)(uint32_t crc, Bytes bytes);
};

/// The methods that this CPU can run, for tests and benchmarks. The first is ISA-L's.
std::vector<CrcMethod> crc_methods();

/// The one of those that the two functions above use.
const CrcMethod& chosen_crc_method();

}  // namespace feedbench
