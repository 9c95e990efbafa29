#include "tfrecord_lengths.hpp"

#include <bit>
#include <cstring>

#include "notes.hpp"

namespace feedbench::preload {
namespace {

/// TFRecord's masked CRC-32C, a bit at a time: it is for eight bytes, in a library that may link no other.
uint32_t masked_crc_of(uint64_t length) {
  constexpr uint32_t kPolynomial = 0x82f63b78;
  constexpr uint32_t kMask = 0xa282ead8;
  constexpr int kRotation = 15;
  uint32_t crc = UINT32_MAX;
  for (unsigned bit = 0; bit < 64; ++bit) {
    const bool is_odd = ((crc ^ (length >> bit)) & 1U) != 0;
    crc = (crc >> 1U) ^ (is_odd ? kPolynomial : 0);
  }
  return std::rotr(~crc, kRotation) + kMask;
}

}  // namespace

void note_tfrecord_lengths(uint64_t handle, std::string_view start) {
  constexpr int kMostRecords = 16;
  // A record is its length, that length's checksum, its bytes and their checksum.
  constexpr size_t kHeaderBytes = sizeof(uint64_t) + sizeof(uint32_t);
  size_t offset = 0;
  for (int record = 0; record < kMostRecords && offset + kHeaderBytes <= start.size(); ++record) {
    uint64_t length = 0;
    uint32_t checksum = 0;
    std::memcpy(&length, start.data() + offset, sizeof length);
    std::memcpy(&checksum, start.data() + offset + sizeof length, sizeof checksum);
    if (length > UINT32_MAX || checksum != masked_crc_of(length)) return;
    note_now(EventKind::kTfRecord, values_of(trace::OnFile{.handle = handle, .detail = length}));
    offset += kHeaderBytes + length + sizeof checksum;
  }
}

}  // namespace feedbench::preload
