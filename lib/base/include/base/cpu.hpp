#pragma once

namespace feedbench {

/// What this CPU and its kernel offer to the code that makes and checks bytes. All is false but on x86-64.
struct CpuFeatures {
  bool avx2 = false;
  bool avx512 = false;           ///< Its parts F and BW.
  bool vector_multiply = false;  ///< VPCLMULQDQ: carry-less multiplies in each lane of a vector.
  bool vector_aes = false;       ///< VAES: a round of AES in each lane of a vector.
  bool is_zen5_or_later = false;
};

/// Asks the CPU at the first call. Any thread may call it.
const CpuFeatures& cpu_features();

}  // namespace feedbench
