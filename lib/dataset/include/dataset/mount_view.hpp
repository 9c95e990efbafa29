#pragma once

#include "dataset/dataset.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// What one of several mounts shows of a dataset.
struct MountView {
  std::string id;  ///< The manifest's `id`, or empty without a manifest.
  /// Phrases that complete "it has …": one on the manifest, and one on each of a few files. Mounts with the
  /// same data have the same phrases, and the number of phrases does not depend on the data.
  Strings contents;
};

/// Looks in the dataset's folder at the manifest, and at the sizes of a few of the first `used` training
/// `files`, which may have been found through any mount. Without a manifest it also reads 4 KiB of each. It
/// makes no listing, and a missing file is no error.
MountView view_mount(const Dataset& dataset, Storage& storage, const FileSet& files, uint64_t used);

}  // namespace feedbench
