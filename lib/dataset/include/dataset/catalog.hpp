#pragma once

#include "base/text.hpp"
#include "dataset/dataset.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// How one host sees a dataset.
struct DatasetView {
  std::string id;           ///< The manifest's, or empty for a dataset without one.
  std::string fingerprint;  ///< Equal on hosts that see the same data.
  void serialize(auto& archive) { archive(id, fingerprint); }
};

/// The files that a run reads: the first so many of each set.
struct Catalog {
  FileSet train;
  FileSet valid;
  DatasetView view;  ///< From the host that found it.
  Strings notes;
  double record_length = 0;  ///< For the user's own files: the mean size of the training files.

  void serialize(auto& archive) { archive(train, valid, view, notes, record_length); }
};

/// Finds the dataset through its manifest or else one listing, and refuses one that is not what the workload
/// says. It writes nothing. Only without a manifest does it read data: a first sample, to learn that the
/// files are supported, and a few more where sizes do not tell the record length. `one_pass` says how to read
/// those, and `evaluates` whether the evaluation files are needed.
Catalog open_catalog(const Dataset& dataset, Storage& storage, bool evaluates, bool one_pass);
/// The catalog of a dataset that is never stored.
Catalog imagined_catalog(const Dataset& dataset);

/// Whether the folder holds any dataset. The user's own files count as one without a look.
bool holds_dataset(const Dataset& dataset, Storage& storage);

/// For the other hosts: looks at the manifest and a few files, without a listing. Throws when the dataset is
/// not there.
DatasetView view_dataset(const Dataset& dataset, const Catalog& catalog, Storage& storage);

}  // namespace feedbench
