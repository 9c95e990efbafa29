#pragma once

#include "base/text.hpp"
#include "config/workload.hpp"
#include "dataset/layout.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// The files that a run reads: the first so many of each set.
struct Catalog {
  FileSet train;
  FileSet valid;
  std::string id;  ///< The manifest's, or empty for a dataset without one.
  Strings notes;
  void serialize(auto& archive) { archive(train, valid, id, notes); }
};

/// Finds the dataset through its manifest or else one listing, and refuses one that is not what the workload
/// says. It writes nothing, and opens no data file of a dataset that fits.
Catalog open_catalog(const Workload& workload, Storage& storage);

/// How one host sees a catalog's dataset.
struct DatasetView {
  std::string id;           ///< The manifest's id there.
  std::string fingerprint;  ///< Equal on hosts that see the same data.
  void serialize(auto& archive) { archive(id, fingerprint); }
};
/// Looks at the manifest and a few files, without a listing. Throws when the dataset is not there.
DatasetView view_dataset(const Workload& workload, const Catalog& catalog, Storage& storage);

}  // namespace feedbench
