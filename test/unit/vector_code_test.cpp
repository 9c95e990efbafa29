// The checksums and the cipher, by each method that this CPU can run, against plain references.

#include <sys/mman.h>

#include <random>

#include "base/cpu.hpp"
#include "base/files.hpp"
#include "formats/crc.hpp"
#include "payload/key_stream.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

constexpr uint32_t kCastagnoliPolynomial = 0x82f63b78;
constexpr uint32_t kZipPolynomial = 0xedb88320;

/// A CRC by its definition, one bit at a time: element n is that of the first n bytes.
std::vector<uint32_t> crc_of_each_prefix(uint32_t polynomial, Bytes bytes) {
  std::vector<uint32_t> crcs{0};
  uint32_t remainder = ~uint32_t{0};
  for (const char byte : bytes) {
    remainder ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? polynomial : 0);
    crcs.push_back(~remainder);
  }
  return crcs;
}

/// Random bytes between two pages that cannot be touched.
class FencedBytes {
 public:
  static constexpr size_t kSize = 1280 * kKiB;

  FencedBytes()
      : mapping_(static_cast<char*>(mmap(nullptr, kMapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    REQUIRE(mprotect(mapping_ + kFence, kSize, PROT_READ | PROT_WRITE) == 0);
    std::mt19937 random(1);
    for (char& byte : Buffer(mapping_ + kFence, kSize)) byte = static_cast<char>(random());
  }
  FencedBytes(const FencedBytes&) = delete;
  FencedBytes& operator=(const FencedBytes&) = delete;
  ~FencedBytes() { munmap(mapping_, kMapped); }

  [[nodiscard]] Bytes bytes() const { return {mapping_ + kFence, kSize}; }

 private:
  static constexpr size_t kFence = 64 * kKiB;
  static constexpr size_t kMapped = kSize + (2 * kFence);
  char* mapping_;
};

struct ByteSpan {
  size_t start;
  size_t length;
};

/// The spans that take a method through all its cases. FEEDBENCH_EVERY_LENGTH=1 leaves out no length up to
/// 128 KiB at any alignment, which takes minutes.
std::vector<ByteSpan> spans_to_check() {
  constexpr size_t kAlignments = 64;
  const bool is_exhaustive = !environment("FEEDBENCH_EVERY_LENGTH").empty();
  std::vector<ByteSpan> spans;
  for (size_t start = 0; start < kAlignments; ++start) {
    for (size_t length = 0; length <= (is_exhaustive ? 128 * kKiB : 300); ++length)
      spans.push_back({start, length});
  }
  // A stride below the narrowest vector meets each number of vectors, and an odd one each alignment and rest.
  for (size_t length = 0; length <= 128 * kKiB; length += 29)
    spans.push_back({(length / 3) % kAlignments, length});
  std::mt19937 random(2);
  for (int i = 0; i < 40; ++i) {
    const size_t length = random() % FencedBytes::kSize;
    spans.push_back({0, length});
    spans.push_back({FencedBytes::kSize - length, length});
  }
  return spans;
}

}  // namespace

TEST_CASE("each method's CRCs are those of the definition, at any length and alignment, and from any CRC") {
  const FencedBytes data;
  const std::vector<ByteSpan> spans = spans_to_check();
  for (const auto& [polynomial, function] :
       {std::pair(kCastagnoliPolynomial, &CrcMethod::crc32c), std::pair(kZipPolynomial, &CrcMethod::crc32)}) {
    const std::vector<uint32_t> expected = crc_of_each_prefix(polynomial, data.bytes());
    for (const CrcMethod& method : crc_methods()) {
      for (const ByteSpan& span : spans) {
        const uint32_t crc =
            (method.*function)(expected[span.start], data.bytes().substr(span.start, span.length));
        if (crc != expected[span.start + span.length])
          FAIL(method.name << " is wrong for " << span.length << " bytes from " << span.start);
      }
    }
  }
  CHECK(crc32c(0, "123456789") == 0xe3069283);
  CHECK(crc32(0, "123456789") == 0xcbf43926);
}

TEST_CASE("each method's key stream is OpenSSL's, for any offset and length, and it writes nothing else") {
  constexpr size_t kLongest = 1200;
  constexpr size_t kMargin = 64;
  // The counter carries into its second, fifth and eighth byte, and the stream ends.
  for (const uint64_t base : {uint64_t{0}, uint64_t{4000}, (uint64_t{16} << 32) - 600,
                              (uint64_t{16} << 56) - 600, UINT64_MAX - (2 * kLongest)}) {
    const std::string name = "file " + std::to_string(base);
    std::string expected(2 * kLongest, 0);
    KeyStream(name, KeyStream::Method::kOpenSsl).fill(base, expected);
    for (const KeyStream::Method method : KeyStream::methods()) {
      KeyStream stream(name, method);
      for (size_t start = 0; start <= 16; ++start) {
        for (size_t length = 0; length <= kLongest; ++length) {
          const std::string margin(kMargin + (length % 7), '-');
          std::string wanted = margin;
          wanted.append(expected, start, length).append(margin);
          std::string out(wanted.size(), '-');
          stream.fill(base + start, Buffer(out).subspan(margin.size(), length));
          if (out != wanted)
            FAIL("method " << static_cast<int>(method) << " is wrong for " << length << " bytes at "
                           << base + start);
        }
      }
    }
  }
}

TEST_CASE("the CPU's features are those that the kernel lists, and each brings its methods") {
#ifdef __x86_64__
  const Strings flags = split(read_file("/proc/cpuinfo").value_or(""), " \n");
#else
  const Strings flags;
#endif
  const auto has_flag = [&](const std::string& flag) { return has(flags, flag); };
  const size_t widths = has_flag("avx512bw") ? 2 : 1;
  CHECK(cpu_features().avx2 == has_flag("avx2"));
  CHECK(crc_methods().size() == 1 + (has_flag("vpclmulqdq") ? widths : 0));
  CHECK(KeyStream::methods().size() == 1 + (has_flag("vaes") ? widths : 0));
}
