#pragma once

#include <cstdint>
#include <string_view>

namespace feedbench::preload {

/// If `start`, the first bytes of a file, begin with TFRecords, notes the lengths of the first few. Such
/// files have no usual ending, and are read in pieces that say nothing of their records.
void note_tfrecord_lengths(uint64_t handle, std::string_view start);

}  // namespace feedbench::preload
