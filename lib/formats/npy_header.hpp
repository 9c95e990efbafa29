#pragma once

// What the header of a NumPy array says.

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "formats/encoding.hpp"

namespace feedbench {

constexpr Bytes kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  Dims shape;
  bool pickled = false;  ///< The elements are Python objects, so `file_size` means nothing.
  double file_size = 0;  ///< Of the header and the array. A damaged header can claim more than 2^64.
};

/// Adds to `header` what belongs to it of the `next` bytes of an array's file. It stops at 1 MiB.
void keep_npy_header(std::string& header, Bytes next);

/// Nothing unless `start` begins with a whole header that makes sense.
std::optional<NpyHeader> parse_npy_header(Bytes start);

}  // namespace feedbench
