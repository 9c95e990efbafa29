#include "dataset/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "dataset/manifest.hpp"
#include "dataset/own_data.hpp"
#include "record_length.hpp"
#include "survey.hpp"

namespace feedbench {
namespace {

constexpr const char* kGenerate = "run `feedbench datagen` with the same workload and --param values";

const char* count_key(Split split) { return split == kTrain ? "num_files_train" : "num_files_eval"; }

void require_files(const FileSet& set, Split split, uint64_t wanted) {
  if (wanted <= set.count) return;
  const char* key = count_key(split);
  throw usage_error(
      fmt::format("{} holds {}, and this run needs {}", set.folder, counted(set.count, "file"), wanted),
      set.names
          ? fmt::format("pass --param dataset.{}={}, or less to leave some for evaluation", key, set.count)
      : set.count == 0 ? kGenerate
                       : fmt::format("pass --param dataset.{}={} to use the files that are there, or extend "
                                     "the dataset with datagen",
                                     key, set.count));
}

/// Every key that a run must change to tell the truth about a stored dataset, so that one try is enough.
std::vector<Mismatch> mismatches(const Dataset& dataset, const DatasetSpec& stored) {
  const DatasetKind& wanted = dataset.spec.kind;
  const DatasetKind& kind = stored.kind;
  std::vector<Mismatch> all;
  const auto add = [&](const char* key, const auto& found, const auto& said) {
    all.push_back({key, fmt::format("{}", found), fmt::format("{}", said)});
  };
  if (kind.format != wanted.format) add("format", kind.format, wanted.format);
  if (kind.samples_per_file != wanted.samples_per_file)
    add("num_samples_per_file", kind.samples_per_file, wanted.samples_per_file);
  if (std::abs(kind.record_length - wanted.record_length) >= 1)
    add("record_length", kind.record_length, wanted.record_length);
  if (all.empty()) {
    if (const auto size = size_mismatch(dataset, stored)) all.push_back(*size);
  }
  // Too few files and nothing else have a message of their own.
  if (!all.empty() && stored.files[kTrain] < dataset.spec.files[kTrain])
    add(count_key(kTrain), stored.files[kTrain], dataset.spec.files[kTrain]);
  return all;
}

Catalog from_manifest(const Dataset& dataset, const Manifest& manifest) {
  const std::string& folder = dataset.folder;
  const Formats& formats = *dataset.formats;
  const DatasetKind& wanted = dataset.spec.kind;
  const DatasetKind& kind = manifest.spec.kind;
  require_complete(manifest, folder);
  if (const auto all = mismatches(dataset, manifest.spec); !all.empty()) throw mismatch_error(folder, all);
  Catalog catalog{.train = manifest.spec.file_set(formats, folder, kTrain),
                  .valid = manifest.spec.file_set(formats, folder, kValid)};
  for (FileSet* set : {&catalog.train, &catalog.valid}) {
    set->encoding = kind.encoding;
    if (has_fixed_size(dataset.format(), kind.encoding) && kind.record_length_stdev == 0)
      set->file_size = manifest.spec.image(formats, kTrain, 0, nominal_shape(kind)).size;
  }
  if (kind.encoding != wanted.encoding) {
    catalog.notes.emplace_back(
        "the dataset was generated with other compression, chunks, shape or image encoding than this "
        "workload says");
  }
  if (kind.record_length_stdev != wanted.record_length_stdev) {
    catalog.notes.push_back(fmt::format("the dataset was generated with record_length_stdev {}, not {}",
                                        kind.record_length_stdev, wanted.record_length_stdev));
  }
  return catalog;
}

/// The set in a listing that suits the workload best.
FileSet from_listing(const Dataset& dataset, Storage& storage, Split split, uint64_t wanted) {
  const auto found = best_set(dataset, storage, split);
  if (!found) {
    // Many datasets have no files for evaluation, so their absence is no sign of a mount that has gone.
    const auto make_error = split == kTrain ? missing_data : usage_error;
    throw make_error(
        "there is no dataset in " + split_folder(dataset.folder, split),
        fmt::format("check dataset.data_folder, or {}; for files of your own, see `feedbench describe`",
                    kGenerate));
  }
  const FoundSet& best = *found;
  const std::string format = best.files.format.substr(0, best.files.format.find('.'));
  if (format != dataset.spec.kind.format)
    throw mismatch_error(dataset.folder, {{"format", format, dataset.spec.kind.format}});
  require_files(best.files, split, wanted);
  // Some are gone, so look for the first that this run would miss.
  for (uint64_t index = 0; best.present < wanted && index < wanted; ++index)
    size_of(storage, best.files.path(index));
  return best.files;
}

DatasetView view_of(const std::optional<Manifest>& manifest, const FileSet& files, uint64_t used,
                    Storage& storage) {
  DatasetView view;
  if (manifest) view = {manifest->id, manifest->spec.describe() + "; "};
  view.fingerprint += "file sizes";
  for (const uint64_t index : spread(used, 4))
    view.fingerprint += fmt::format(" {}", size_of(storage, files.path(index)));
  return view;
}

Catalog from_own_files(const Dataset& dataset, Storage& storage, uint64_t eval_files) {
  const uint64_t train_files = dataset.spec.files[kTrain];
  const auto set_of = [&](std::span<const OwnFile> part) {
    return own_file_set(dataset.folder, dataset.spec.kind.format, part);
  };
  const auto [files, notes] = find_own_files(storage, dataset.folder, dataset.file_list);
  require_files(set_of(files), kTrain, train_files + eval_files);
  const std::span<const OwnFile> train = std::span(files).first(train_files);
  if (std::ranges::all_of(train, [](const OwnFile& file) { return file.size == 0; }))
    throw usage_error(
        fmt::format("the training files in {} are all empty, so there is nothing to measure", dataset.folder),
        "check dataset.data_folder, or choose other files with dataset.file_list");
  return {.train = set_of(train),
          .valid = set_of(std::span(files).subspan(train_files, eval_files)),
          .notes = notes,
          .record_length = size_spread(train).first};
}

}  // namespace

bool holds_dataset(const Dataset& dataset, Storage& storage) {
  return dataset.is_own_files() || read_manifest(storage, dataset.folder) ||
         best_set(dataset, storage, kTrain);
}

Catalog imagined_catalog(const Dataset& dataset) {
  return {.train = dataset.file_set(kTrain), .valid = dataset.file_set(kValid)};
}

Catalog open_catalog(const Dataset& dataset, Storage& storage, bool evaluates, bool one_pass) {
  const uint64_t train_files = dataset.spec.files[kTrain];
  const uint64_t eval_files = evaluates ? dataset.spec.files[kValid] : 0;
  Catalog catalog;
  const auto manifest = read_manifest(storage, dataset.folder);
  if (dataset.is_own_files()) {
    catalog = from_own_files(dataset, storage, eval_files);
  } else if (manifest) {
    catalog = from_manifest(dataset, *manifest);
    require_files(catalog.train, kTrain, train_files);
    require_files(catalog.valid, kValid, eval_files);
    check_drawn_sizes(dataset, manifest->spec, storage, train_files);
  } else {
    catalog.train = from_listing(dataset, storage, kTrain, train_files);
    if (eval_files > 0) catalog.valid = from_listing(dataset, storage, kValid, eval_files);
    check_record_length(dataset, storage, {.set = catalog.train, .used = train_files}, one_pass);
    if (eval_files > 0) {
      check_record_length(dataset, storage,
                          {.set = catalog.valid, .used = eval_files, .before = catalog.train.count},
                          one_pass);
    }
  }
  catalog.view = view_of(manifest, catalog.train, train_files, storage);
  return catalog;
}

DatasetView view_dataset(const Dataset& dataset, const Catalog& catalog, Storage& storage) {
  const auto manifest = read_manifest(storage, dataset.folder);
  if (manifest) require_complete(*manifest, dataset.folder);
  return view_of(manifest, catalog.train, dataset.spec.files[kTrain], storage);
}

}  // namespace feedbench
