#include "formats.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>

#include "base/text.hpp"

namespace feedbench {

const Format& find_format(std::string_view name) {
  for (const Format* format : {&kTfrecord, &kNpz}) {
    if (format->name == name) return *format;
  }
  throw usage_error(fmt::format("the format {} is not supported", name));
}

Error damaged(const std::string& path, std::string_view fault) {
  return failure(fmt::format("{} is damaged: {}", path, fault),
                 "delete that file, then repeat the datagen command");
}

Error wrong_sample_count(const ReadRequest& request, uint64_t found) {
  return failure(
      fmt::format("{} holds {}, not {}: it was cut short, or generated with other settings", request.path,
                  counted(found, "sample"), request.samples_in_file),
      fmt::format(
          "generate it again or, if all files are like it, pass --param dataset.num_samples_per_file={}",
          found));
}

uint32_t crc32c(uint32_t crc, Bytes bytes) {
  // ISA-L takes a pointer that is not const, and only reads it.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~crc);
}

uint32_t crc32(uint32_t crc, Bytes bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace feedbench
