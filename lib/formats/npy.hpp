#pragma once

// NumPy's array file, by itself and inside an npz.
#pragma once

#include "formats.hpp"

namespace feedbench {

/// No header that feedbench reads is longer.
constexpr uint64_t kLongestNpyHeader = 1024;

std::string npy_header(std::string_view type, const Dims& shape);
/// For the samples of a file, which lie along the last axis.
std::string npy_header(const FileContent& content);

/// Throws unless an array of `size` bytes that begins with `start` is whole, and has the request's samples.
void check_npy(Bytes start, uint64_t size, const ReadRequest& request);

FileImage encode_npz(const FileContent& content);

}  // namespace feedbench
