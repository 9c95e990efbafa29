#pragma once

#include <isa-l/crc.h>

#include "base/bytes.hpp"

namespace feedbench {

/// Extends a CRC-32C (Castagnoli), which TFRecord uses, over `bytes`. `crc` is 0 at the start of the data.
/// `bytes` must be shorter than 2 GiB.
inline uint32_t crc32c(uint32_t crc, Bytes bytes) {
  // ISA-L takes a pointer that is not const, and only reads through it.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  // This function of ISA-L leaves the CRC's initial and final inversion to its caller.
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~crc);
}

/// Extends a CRC-32, which ZIP and PNG use, over `bytes`. `crc` is 0 at the start of the data.
inline uint32_t crc32(uint32_t crc, Bytes bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace feedbench
