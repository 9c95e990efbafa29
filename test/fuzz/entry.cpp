#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) tolerate([&] { fuzz(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1}); });
  return 0;
}
