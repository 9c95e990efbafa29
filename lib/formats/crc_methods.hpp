#pragma once

// The functions of each `CrcMethod`. crc.cpp says which CPU can run which.

#include "base/bytes.hpp"

namespace feedbench {

/// By ISA-L. The other methods leave short runs of bytes to these two.
uint32_t library_crc32c(uint32_t crc, Bytes bytes);
uint32_t library_crc32(uint32_t crc, Bytes bytes);

#ifdef __x86_64__
/// These need AVX2 and VPCLMULQDQ.
uint32_t crc32c_avx2(uint32_t crc, Bytes bytes);
uint32_t crc32_avx2(uint32_t crc, Bytes bytes);

/// These need AVX-512 too.
uint32_t crc32c_avx512(uint32_t crc, Bytes bytes);
uint32_t crc32_avx512(uint32_t crc, Bytes bytes);
#endif

}  // namespace feedbench
