#pragma once

// Questions to libhdf5 about an open file. The caller holds the library's lock, as an open `Hdf5File` does.
// Each may throw Hdf5Failure, for missing structure as for damage.

#include "hdf5_driver.hpp"
#include "hdf5_shape.hpp"

namespace feedbench {

/// Whether the call that has just failed met a kind of structure from a later release of libhdf5.
bool met_newer_structure();
/// Whether a chunk whose read has just failed exists in the file.
bool is_chunk_written(hid_t dataset, const Hdf5Dims& corner);
/// Whether the file has a link at that path, whose groups need not exist.
bool has_link(hid_t file, const std::string& path);
/// The path of the dataset that takes the most room, among the file's first links.
std::optional<std::string> largest_dataset(hid_t file);
/// Whether deflate is the only filter in a dataset's creation properties.
bool has_only_deflate(hid_t creation);
/// The size of each of a dataset's elements.
uint64_t element_bytes_of(hid_t dataset);

}  // namespace feedbench
