#include "base/cpu.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace feedbench {
namespace {

#ifdef __x86_64__
/// The compilers' own tests know no CPU that is newer than they are.
bool is_zen5_or_later() {
  constexpr unsigned kZen5Family = 0x1a;
  unsigned signature = 0;
  unsigned unused = 0;
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  const unsigned base_family = (signature >> 8) & 0xf;
  const unsigned extended_family = (signature >> 20) & 0xff;
  return __builtin_cpu_is("amd") && base_family + extended_family >= kZen5Family;
}

// A hypervisor can hide any extension by itself, so the older ones that the same code uses are asked for too.
CpuFeatures ask_cpu() {
  return {.avx2 = __builtin_cpu_supports("avx2") != 0,
          .avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw"),
          .vector_multiply = __builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("pclmul") &&
                             __builtin_cpu_supports("sse4.2"),
          .vector_aes = __builtin_cpu_supports("vaes") && __builtin_cpu_supports("aes"),
          .is_zen5_or_later = is_zen5_or_later()};
}
#else
CpuFeatures ask_cpu() { return {}; }
#endif

}  // namespace

const CpuFeatures& cpu_features() {
  static const CpuFeatures features = ask_cpu();
  return features;
}

}  // namespace feedbench
