#pragma once

#include <vector>

#include "base/text.hpp"
#include "formats/index_cache.hpp"
#include "hdf5_driver.hpp"

namespace feedbench {

/// Where the samples of a file with contiguous datasets lie, with all that libhdf5 was given to find that
/// out. Opening a file in the library costs more than reading 100 KB from it, and holds the library's lock.
/// For a file that agrees in all of this the library would give the same answer, and so need not be asked.
struct Hdf5KnownLayout {
  uint64_t file_size = 0;
  uint64_t samples_in_file = 0;
  Strings dataset_names;  ///< As the workload gives them.
  std::string start;      ///< The file's first bytes, up to the last that the library read.
  /// The first sample in each dataset. The others follow it without a gap.
  std::vector<FileRange> first_sample;

  /// Whether it holds for this file.
  [[nodiscard]] bool describes(const Hdf5Memory& file, uint64_t samples, const Strings& names) const {
    return file.size == file_size && samples == samples_in_file && names == dataset_names &&
           file.structure.pieces().at(0).starts_with(start);
  }
};

}  // namespace feedbench
