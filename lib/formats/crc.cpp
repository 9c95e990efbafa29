#include "formats/crc.hpp"

#include <isa-l/crc.h>

#include "base/cpu.hpp"
#include "crc_methods.hpp"

namespace feedbench {
namespace {

constexpr CrcMethod kLibraryCrc{.name = "ISA-L", .crc32c = library_crc32c, .crc32 = library_crc32};

CrcMethod choose_crc_method() {
  // With AVX-512, ISA-L multiplies 512 bits at a time. Ours beats that where the CPU runs several `crc32`
  // instructions in a cycle, which Intel's and Zen 4 do not.
  const CpuFeatures& cpu = cpu_features();
  if (cpu.avx512 && !cpu.is_zen5_or_later) return kLibraryCrc;
  return crc_methods().back();
}

}  // namespace

uint32_t library_crc32c(uint32_t crc, Bytes bytes) {
  // This function of ISA-L takes its length as an int, and leaves the CRC's two inversions to its caller.
  while (!bytes.empty()) {
    const Bytes part = bytes.substr(0, kGiB);
    // It takes a pointer that is not const, and only reads through it.
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(part.data()));
    crc = ~crc32_iscsi(data, static_cast<int>(part.size()), ~crc);
    bytes.remove_prefix(part.size());
  }
  return crc;
}

uint32_t library_crc32(uint32_t crc, Bytes bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::vector<CrcMethod> crc_methods() {
  std::vector<CrcMethod> methods{kLibraryCrc};
#ifdef __x86_64__
  const CpuFeatures& cpu = cpu_features();
  if (!cpu.avx2 || !cpu.vector_multiply) return methods;
  methods.push_back({.name = "AVX2", .crc32c = crc32c_avx2, .crc32 = crc32_avx2});
  if (cpu.avx512) methods.push_back({.name = "AVX-512", .crc32c = crc32c_avx512, .crc32 = crc32_avx512});
#endif
  return methods;
}

const CrcMethod& chosen_crc_method() {
  static const CrcMethod method = choose_crc_method();
  return method;
}

uint32_t crc32c(uint32_t crc, Bytes bytes) { return chosen_crc_method().crc32c(crc, bytes); }
uint32_t crc32(uint32_t crc, Bytes bytes) { return chosen_crc_method().crc32(crc, bytes); }

}  // namespace feedbench
