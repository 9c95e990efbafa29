#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace feedbench {

static_assert(std::endian::native == std::endian::little, "every supported file format is little-endian");

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kGiB = 1024 * kMiB;

/// Bytes to read, and bytes to fill.
using Bytes = std::string_view;
using Buffer = std::span<char>;

/// The little-endian integer at `offset`. The caller has checked that it lies inside `bytes`.
template <class T>
T load(Bytes bytes, size_t offset = 0) {
  T value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

template <class T>
void append(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

constexpr uint64_t divide_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit; }

}  // namespace feedbench
