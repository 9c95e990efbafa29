#pragma once

#include <functional>
#include <memory>

#include "hdf5.hpp"

namespace feedbench {

/// All of a generated HDF5 file but its samples, which are cut into units: chunks, or whole datasets.
struct Hdf5Skeleton {
  /// Units of one stored size that follow one another, in their numbers and in the file.
  struct Row {
    uint64_t first = 0;
    uint64_t count = 0;
    uint64_t unit_size = 0;

    [[nodiscard]] uint64_t bytes() const { return count * unit_size; }
  };

  /// Notes where a unit lies.
  void place_unit(uint64_t number, Span place);

  Hdf5Memory memory{.is_new = true};
  std::map<uint64_t, Row> rows;  ///< By offset.
};

/// What `build` gives, or what it gave for the same `key` not long ago. A skeleton takes time and memory for
/// each of its `units`, and simulated storage asks for it again for each sample. Any thread may call this.
std::shared_ptr<const Hdf5Skeleton> shared_skeleton(const std::string& key, uint64_t units,
                                                    const std::function<Hdf5Skeleton()>& build);

}  // namespace feedbench
