#include "base/version.hpp"

namespace feedbench {

std::string version() {
  // Kept whole in the binary, where `strings` finds it.
  static const char* const volatile text =
#include "version.inc"
      ;
  return text;
}

}  // namespace feedbench
