#include "dataset/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "dataset/manifest.hpp"
#include "dataset/own_data.hpp"
#include "survey.hpp"

namespace feedbench {
namespace {

constexpr const char* kGenerate = "run `feedbench datagen` with the same workload and --param values";

Error mismatch(const std::string& folder, std::string_view key, const auto& found, const auto& wanted) {
  return usage_error(
      fmt::format("the dataset in {} has {} {}, but this run says {}, so its figures would be false", folder,
                  key, found, wanted),
      fmt::format("pass --param dataset.{}={}, or generate another dataset", key, found));
}

void require_files(const FileSet& set, Split split, uint64_t wanted) {
  if (wanted <= set.count) return;
  const char* key = split == kTrain ? "num_files_train" : "num_files_eval";
  throw usage_error(
      fmt::format("{} holds {}, and this run needs {}", set.folder, counted(set.count, "file"), wanted),
      set.names
          ? fmt::format("pass --param dataset.{}={}, or less to leave some for evaluation", key, set.count)
      : set.count == 0
          ? kGenerate
          : fmt::format("pass --param dataset.{}={}, or extend the dataset with datagen", key, set.count));
}

uint64_t size_of(Storage& storage, const std::string& path) {
  const auto size = storage.size(path);
  if (!size)
    throw failure(ErrorCode::kNotFound, path + " is missing",
                  "check that this host mounts the dataset at that path, or repeat the datagen command");
  return *size;
}

/// Up to `most` indices below `count`, evenly spread, with both ends.
std::vector<uint64_t> spread(uint64_t count, uint64_t most) {
  std::vector<uint64_t> indices(std::min(most, count));
  for (uint64_t i = 1; i < indices.size(); ++i) indices[i] = i * (count - 1) / (indices.size() - 1);
  return indices;
}

Catalog from_manifest(const Dataset& dataset, const Manifest& manifest) {
  const std::string& folder = dataset.folder;
  const Formats& formats = *dataset.formats;
  const DatasetKind& wanted = dataset.spec.kind;
  const DatasetKind& kind = manifest.spec.kind;
  require_complete(manifest, folder);
  if (kind.format != wanted.format) throw mismatch(folder, "format", kind.format, wanted.format);
  if (kind.samples_per_file != wanted.samples_per_file) {
    throw mismatch(folder, "num_samples_per_file", kind.samples_per_file, wanted.samples_per_file);
  }
  if (std::abs(kind.record_length - wanted.record_length) >= 1) {
    throw mismatch(folder, "record_length", kind.record_length, wanted.record_length);
  }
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
    throw usage_error(
        "there is no dataset in " + split_folder(dataset.folder, split),
        fmt::format("check dataset.data_folder, or {}; for files of your own, see `feedbench describe`",
                    kGenerate));
  }
  const FoundSet& best = *found;
  const std::string format = best.files.format.substr(0, best.files.format.find('.'));
  if (format != dataset.spec.kind.format)
    throw mismatch(dataset.folder, "format", format, dataset.spec.kind.format);
  require_files(best.files, split, wanted);
  // Some are gone, so look for the first that this run would miss.
  for (uint64_t index = 0; best.present < wanted && index < wanted; ++index)
    size_of(storage, best.files.path(index));
  return best.files;
}

/// With no manifest to say how the files were generated, their sizes must, or else their headers.
void check_record_length(const Dataset& dataset, Storage& storage, const FileSet& files, bool one_pass) {
  const DatasetSpec& spec = dataset.spec;
  const Format& format = dataset.format();
  const auto samples = static_cast<double>(spec.kind.samples_per_file);
  const double side = std::floor(std::sqrt(spec.kind.record_length));
  const auto read_first_sample = [&](uint64_t index) {
    const ReadRequest request{.path = files.path(index),
                              .samples_in_file = spec.kind.samples_per_file,
                              .count = 1,
                              .transfer_size = kMiB,
                              .whole_piece = one_pass ? kMiB : 0,
                              .storage = &storage};
    const auto input = storage.open(request.path, access_for(format, request));
    const auto reader = format.read(*input, request);
    while (reader->sample_bytes() == 0 || format.cost != Format::Cost::kRanges) {
      if (reader->advance() > 0) break;
    }
    return static_cast<double>(reader->sample_bytes());
  };
  const auto record_of = [&](uint64_t index) {
    if (format.estimate_size != nullptr) return read_first_sample(index);
    const Shape shape = nominal_shape(spec.kind);
    const double overhead = static_cast<double>(spec.image(*dataset.formats, kTrain, 0, shape).size) -
                            (static_cast<double>(shape.rows * shape.columns) * samples);
    return (static_cast<double>(size_of(storage, files.path(index))) - overhead) / samples;
  };
  // A size costs a look, and a header a read.
  const uint64_t headers = spec.kind.record_length_stdev > 0 ? 8 : 2;
  const auto indices = spread(spec.files[kTrain], format.estimate_size == nullptr ? 64 : headers);
  const auto count = static_cast<double>(indices.size());
  double mean = 0;
  double mean_square = 0;
  for (const uint64_t index : indices) {
    const double record = record_of(index);
    mean += record / count;
    mean_square += record * record / count;
  }
  const double deviation =
      std::max(std::sqrt(std::max(mean_square - (mean * mean), 0.0)), spec.kind.record_length_stdev);
  // Chance, sides that are rounded down, and headers that other writers make a little longer or shorter.
  const double slack = (4 * deviation / std::sqrt(count)) + (3 * side) + (64 / samples) + 8;
  if (std::abs(mean - spec.kind.record_length) <= slack) return;
  // Damage, or another number of samples, would be the better explanation.
  read_first_sample(0);
  throw mismatch(dataset.folder, "record_length", std::llround(mean), spec.kind.record_length);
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
  const OwnFiles files = find_own_files(storage, dataset.folder, dataset.file_list);
  require_files(set_of(files), kTrain, train_files + eval_files);
  const std::span<const OwnFile> train = std::span(files).first(train_files);
  return {.train = set_of(train),
          .valid = set_of(std::span(files).subspan(train_files, eval_files)),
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
  } else {
    catalog.train = from_listing(dataset, storage, kTrain, train_files);
    if (eval_files > 0) catalog.valid = from_listing(dataset, storage, kValid, eval_files);
    check_record_length(dataset, storage, catalog.train, one_pass);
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
