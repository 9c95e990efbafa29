#include "dataset/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "dataset/manifest.hpp"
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
      set.count == 0
          ? kGenerate
          : fmt::format("pass --param dataset.{}={}, or extend the dataset with datagen", key, set.count));
}

uint64_t size_of(Storage& storage, const std::string& path) {
  const auto size = storage.size(path);
  if (!size)
    throw failure(path + " is missing",
                  "check that this host mounts the dataset at that path, or repeat the datagen command");
  return *size;
}

/// Up to `most` indices below `count`, evenly spread, with both ends.
std::vector<uint64_t> spread(uint64_t count, uint64_t most) {
  std::vector<uint64_t> indices(std::min(most, count));
  for (uint64_t i = 1; i < indices.size(); ++i) indices[i] = i * (count - 1) / (indices.size() - 1);
  return indices;
}

void require_complete(const Manifest& manifest, const std::string& folder) {
  if (!manifest.complete) {
    throw failure(
        fmt::format("the dataset in {} is incomplete: its datagen failed, was stopped or is still running",
                    folder),
        "repeat the same datagen command, which resumes");
  }
}

Catalog from_manifest(const Workload& workload, const Manifest& manifest) {
  const auto& wanted = workload.dataset;
  const DatasetKind& kind = manifest.spec.kind;
  require_complete(manifest, wanted.folder);
  if (kind.format != wanted.format) throw mismatch(wanted.folder, "format", kind.format, wanted.format);
  if (kind.samples_per_file != wanted.samples_per_file) {
    throw mismatch(wanted.folder, "num_samples_per_file", kind.samples_per_file, wanted.samples_per_file);
  }
  if (std::abs(kind.record_length - wanted.record_length) >= 1) {
    throw mismatch(wanted.folder, "record_length", kind.record_length, wanted.record_length);
  }
  Catalog catalog{manifest.spec.file_set(wanted.folder, kTrain),
                  manifest.spec.file_set(wanted.folder, kValid)};
  if (kind.record_length_stdev != wanted.record_length_stdev) {
    catalog.notes.push_back(fmt::format("the dataset was generated with record_length_stdev {}, not {}",
                                        kind.record_length_stdev, wanted.record_length_stdev));
  }
  return catalog;
}

/// The set in a listing that suits the workload best.
FileSet from_listing(const Workload& workload, Storage& storage, Split split, uint64_t wanted) {
  const auto& data = workload.dataset;
  const std::string folder = split_folder(data.folder, split);
  const std::vector<FoundSet> sets = survey(storage, folder);
  if (sets.empty()) {
    throw usage_error(fmt::format("there is no dataset in {}", folder),
                      fmt::format("check dataset.data_folder, or {}", kGenerate));
  }
  const FoundSet best = std::ranges::max(sets, {}, [&](const FoundSet& set) {
    return std::tuple(set.files.format == data.format, set.files.prefix == data.prefix,
                      set.files.count == wanted, set.present);
  });
  if (best.files.format != data.format) throw mismatch(data.folder, "format", best.files.format, data.format);
  require_files(best.files, split, wanted);
  // Some are gone, so look for the first that this run would miss.
  for (uint64_t index = 0; best.present < wanted && index < wanted; ++index)
    size_of(storage, best.files.path(index));
  return best.files;
}

/// With no manifest to say how the files were generated, their sizes must.
void check_record_length(const Workload& workload, Storage& storage, const FileSet& files) {
  const DatasetSpec spec = DatasetSpec::of(workload);
  const auto samples = static_cast<double>(spec.kind.samples_per_file);
  const double side = std::floor(std::sqrt(spec.kind.record_length));
  const auto whole_side = static_cast<uint64_t>(side);
  const double overhead =
      static_cast<double>(spec.image(kTrain, 0, {whole_side, whole_side}).size) - (side * side * samples);
  const auto indices = spread(workload.dataset.train_files, 64);
  const auto count = static_cast<double>(indices.size());
  double mean = 0;
  double mean_square = 0;
  for (const uint64_t index : indices) {
    const double record = (static_cast<double>(size_of(storage, files.path(index))) - overhead) / samples;
    mean += record / count;
    mean_square += record * record / count;
  }
  const double deviation =
      std::max(std::sqrt(std::max(mean_square - (mean * mean), 0.0)), spec.kind.record_length_stdev);
  // Chance, sides that are rounded down, and headers that other writers make a little longer or shorter.
  const double slack = (4 * deviation / std::sqrt(count)) + (3 * side) + (64 / samples) + 8;
  if (std::abs(mean - spec.kind.record_length) <= slack) return;
  // Damage, or another number of samples, would be the better explanation.
  for (const uint64_t index : indices) {
    const auto input = storage.open(files.path(index));
    const auto reader =
        find_format(files.format).read(*input, {files.path(index), spec.kind.samples_per_file, 0, 1, kMiB});
    while (index == 0 && reader->advance() == 0) {
    }
  }
  throw mismatch(workload.dataset.folder, "record_length", std::llround(mean), spec.kind.record_length);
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

}  // namespace

Catalog open_catalog(const Workload& workload, Storage& storage) {
  const auto& data = workload.dataset;
  const uint64_t eval_files = workload.workflow.evaluation ? data.eval_files : 0;
  if (workload.simulated()) {
    const DatasetSpec spec = DatasetSpec::of(workload);
    return {spec.file_set(data.folder, kTrain), spec.file_set(data.folder, kValid)};
  }
  Catalog catalog;
  const auto manifest = read_manifest(storage, data.folder);
  if (manifest) {
    catalog = from_manifest(workload, *manifest);
    require_files(catalog.train, kTrain, data.train_files);
    require_files(catalog.valid, kValid, eval_files);
  } else {
    catalog.train = from_listing(workload, storage, kTrain, data.train_files);
    if (eval_files > 0) catalog.valid = from_listing(workload, storage, kValid, eval_files);
    check_record_length(workload, storage, catalog.train);
  }
  catalog.view = view_of(manifest, catalog.train, data.train_files, storage);
  return catalog;
}

DatasetView view_dataset(const Workload& workload, const Catalog& catalog, Storage& storage) {
  const auto manifest = read_manifest(storage, workload.dataset.folder);
  if (manifest) require_complete(*manifest, workload.dataset.folder);
  return view_of(manifest, catalog.train, workload.dataset.train_files, storage);
}

}  // namespace feedbench
