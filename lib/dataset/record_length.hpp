#pragma once

// Whether a dataset's samples have the record length from which a run derives its figures.

#include <optional>

#include "dataset/dataset.hpp"
#include "mismatch.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// For a dataset with a manifest and the workload's record length: the key, if any, that makes its files far
/// from that length all the same.
std::optional<Mismatch> size_mismatch(const Dataset& dataset, const DatasetSpec& stored);

/// For a dataset with a manifest, whose files differ in size: throws when one of a few among the first `used`
/// training files does not have the size that it was generated with.
void check_drawn_sizes(const Dataset& dataset, const DatasetSpec& stored, Storage& storage, uint64_t used);

/// The first files of a split that has no manifest.
struct ListedFiles {
  const FileSet& set;
  uint64_t used = 0;
  uint64_t before = 0;  ///< The files that were generated before this split's.
};

/// With no manifest to say how the files were generated, their sizes must, or else their headers. Throws a
/// usage error when their mean is not the record length, and a reader's error when a file that it tries is
/// damaged or not supported. `one_pass` says how to read them.
void check_record_length(const Dataset& dataset, Storage& storage, const ListedFiles& files, bool one_pass);

/// Up to `most` indices below `count`, evenly spread, with both ends.
std::vector<uint64_t> spread(uint64_t count, uint64_t most);

/// Throws `kNotFound` when the file is missing.
uint64_t size_of(Storage& storage, const std::string& path);

}  // namespace feedbench
