// Prints the GiB/s of each method for checksums and payload, on one core and one buffer of a read's size.
// Each line has what is computed, the method and the rate, with tabs between them.

#include <fmt/format.h>

#include <array>
#include <functional>

#include "base/clock.hpp"
#include "formats/crc.hpp"
#include "payload/key_stream.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kBufferBytes = 256 * kKiB;

void print_rate(std::string_view what, std::string_view method, const std::function<void()>& pass) {
  constexpr uint64_t kTimedGiB = 8;
  const Instant began = Clock::now();
  for (uint64_t done = 0; done < kTimedGiB * kGiB; done += kBufferBytes) pass();
  fmt::print("{}\t{}\t{}\n", what, method, kTimedGiB / to_seconds(Clock::now() - began));
}

void print_rates() {
  alignas(4 * kKiB) static std::array<char, kBufferBytes> buffer;
  constexpr std::array kCipherNames{"OpenSSL", "AVX2", "AVX-512"};
  for (const KeyStream::Method method : KeyStream::methods()) {
    KeyStream stream("any", method);
    print_rate("Payload", kCipherNames.at(static_cast<size_t>(method)), [&] { stream.fill(0, buffer); });
  }
  const Bytes bytes(buffer.data(), buffer.size());
  uint32_t crc = 0;
  for (const CrcMethod& method : crc_methods()) {
    print_rate("CRC-32C", method.name, [&] { crc = method.crc32c(crc, bytes); });
    print_rate("CRC-32", method.name, [&] { crc = method.crc32(crc, bytes); });
  }
}

}  // namespace
}  // namespace feedbench

int main() { feedbench::print_rates(); }
