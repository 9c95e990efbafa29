#pragma once

// NPZ: a ZIP of x.npy, uint8 (rows, columns, samples), and y.npy, int64 (samples,).

#include "formats.hpp"

namespace feedbench {

constexpr Bytes kNpyMagic = "\x93NUMPY";

FileImage encode_npz(const FileContent& content);

}  // namespace feedbench
