#include "dataset/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/advice.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "dataset/manifest.hpp"
#include "own_catalog.hpp"
#include "record_length.hpp"
#include "scan_listing.hpp"
#include "spot_check.hpp"

namespace feedbench {
namespace {

/// How many files' sizes go into a dataset's fingerprint.
constexpr uint64_t kFingerprintFiles = 4;

/// The key for the number of files in a split, without "dataset.".
const char* count_key(Split split) { return split == kTrain ? "num_files_train" : "num_files_eval"; }

std::string advice_to_generate() {
  return by_program("run `feedbench datagen` with the same workload and --param values",
                    "add ++workload.workflow.generate_data=True");
}

std::string fix_for_too_few_files(const FileSet& set, Split split) {
  const std::string use_all = as_overrides({fmt::format("dataset.{}={}", count_key(split), set.count)});
  if (set.count == 0) return advice_to_generate();
  return fmt::format("pass {} to use the files that are there, or extend the dataset with {}", use_all,
                     by_program("datagen", "++workload.workflow.generate_data=True"));
}

/// Throws a usage error when the set has fewer than `wanted` files.
void require_files(const FileSet& set, Split split, uint64_t wanted) {
  if (wanted <= set.count) return;
  throw usage_error(
      fmt::format("{} holds {}, and this run needs {}", set.folder, counted(set.count, "file"), wanted),
      fix_for_too_few_files(set, split));
}

/// Adds the KEY=VALUE settings among `found` that `wanted`, which has the same keys, does not have.
void add_differing_keys(const Strings& found, const Strings& wanted, std::vector<Mismatch>& mismatches) {
  for (size_t index = 0; index < found.size(); ++index) {
    if (found[index] == wanted[index]) continue;
    const size_t name_start = found[index].find('.') + 1;
    const size_t equals = found[index].find('=');
    mismatches.push_back({.key = found[index].substr(name_start, equals - name_start),
                          .found = found[index].substr(equals + 1),
                          .wanted = wanted[index].substr(equals + 1),
                          .section = found[index].substr(0, name_start - 1)});
  }
}

/// Storage that reduces data serves it faster, so a run must not keep quiet about how far its files reduce.
void add_reduction_mismatches(const Reduction& found, const Reduction& wanted,
                              std::vector<Mismatch>& mismatches) {
  if (!found.is_none()) add_differing_keys(found.settings(), wanted.settings(), mismatches);
}

/// The same for generated files that are read as if they were the user's own.
void check_reduction_is_stated(const Dataset& dataset, const Manifest& manifest) {
  std::vector<Mismatch> mismatches;
  add_reduction_mismatches(manifest.spec.kind.encoding.reduction, dataset.spec.kind.encoding.reduction,
                           mismatches);
  if (!mismatches.empty()) throw mismatch_error(dataset.folder, mismatches);
}

/// Every key that a run must change to describe the stored dataset truly. The user then needs only one retry.
std::vector<Mismatch> find_mismatches(const Dataset& dataset, const DatasetSpec& stored) {
  const DatasetKind& wanted = dataset.spec.kind;
  const DatasetKind& found = stored.kind;
  std::vector<Mismatch> mismatches;
  const auto add = [&](const char* key, const auto& found_value, const auto& wanted_value) {
    mismatches.push_back(
        {.key = key, .found = fmt::format("{}", found_value), .wanted = fmt::format("{}", wanted_value)});
  };
  if (found.format != wanted.format) add("format", found.format, wanted.format);
  if (found.samples_per_file != wanted.samples_per_file)
    add("num_samples_per_file", found.samples_per_file, wanted.samples_per_file);
  const auto keys_for = found.format == wanted.format ? dataset.format().keys_for : nullptr;
  if (std::abs(found.record_length - wanted.record_length) >= 1) {
    add("record_length", found.record_length, wanted.record_length);
    if (keys_for != nullptr)
      add_differing_keys(keys_for(found.encoding), keys_for(wanted.encoding), mismatches);
  }
  if (mismatches.empty() && keys_for != nullptr && dataset.format().companions_for != nullptr)
    add_differing_keys(keys_for(found.encoding), keys_for(wanted.encoding), mismatches);
  if (found.sample_sizes != wanted.sample_sizes || found.file_samples != wanted.file_samples)
    add_differing_keys(found.distribution_keys(), wanted.distribution_keys(), mismatches);
  if (mismatches.empty()) {
    const std::optional<Mismatch> size = size_mismatch(dataset, stored);
    if (size) mismatches.push_back(*size);
  }
  add_reduction_mismatches(found.encoding.reduction, wanted.encoding.reduction, mismatches);
  // Where too few files are the only fault, `require_files` gives a better message.
  if (!mismatches.empty() && stored.files[kTrain] < dataset.spec.files[kTrain])
    add(count_key(kTrain), stored.files[kTrain], dataset.spec.files[kTrain]);
  return mismatches;
}

/// Notes on the differences between the stored dataset and the workload that a run accepts.
Strings notes_on_differences(const Format& format, const DatasetKind& found, const DatasetKind& wanted) {
  Strings notes;
  Encoding comparable = wanted.encoding;
  comparable.reduction = found.encoding.reduction;
  if (comparable != wanted.encoding) {
    notes.emplace_back(
        "the dataset was generated without the payload keys, so it neither compresses nor deduplicates");
  }
  Encoding stored = found.encoding;
  for (const std::string& option : format.layout_options) {
    if (!comparable.options.contains(option)) stored.options.erase(option);
  }
  if (comparable != stored) {
    notes.emplace_back(
        "the dataset was generated with other compression, chunks, shape or image encoding than this "
        "workload says");
  }
  if (found.record_length_stdev != wanted.record_length_stdev) {
    notes.push_back(fmt::format("the dataset was generated with record_length_stdev {}, not {}",
                                found.record_length_stdev, wanted.record_length_stdev));
  }
  return notes;
}

/// A split's files, with what the manifest tells of their encoding and size.
FileSet set_from_manifest(const Dataset& dataset, const DatasetSpec& stored, Split split) {
  const Formats& formats = *dataset.formats;
  const DatasetKind& kind = stored.kind;
  FileSet set = stored.file_set(formats, dataset.folder, split);
  set.encoding = kind.encoding;
  set.uneven = kind.has_uneven_samples();
  set.read_options = dataset.read_options;
  if (has_fixed_size(dataset.format(), kind.encoding) && kind.has_equal_files())
    set.file_size = stored.image(formats, kTrain, 0, nominal_shape(kind)).size;
  return set;
}

Catalog catalog_from_manifest(const Dataset& dataset, Storage& storage, const Manifest& manifest,
                              uint64_t eval_files) {
  const uint64_t train_files = dataset.spec.files[kTrain];
  const std::vector<Mismatch> mismatches = find_mismatches(dataset, manifest.spec);
  if (!mismatches.empty()) throw mismatch_error(dataset.folder, mismatches);
  Catalog catalog{.train = set_from_manifest(dataset, manifest.spec, kTrain),
                  .valid = set_from_manifest(dataset, manifest.spec, kValid),
                  .notes = notes_on_differences(dataset.format(), manifest.spec.kind, dataset.spec.kind)};
  require_files(catalog.train, kTrain, train_files);
  require_files(catalog.valid, kValid, eval_files);
  check_drawn_sizes(dataset, manifest.spec, storage, train_files);
  return catalog;
}

Error no_dataset_error(const Dataset& dataset, Split split) {
  const std::string cause = "there is no dataset in " + split_folder(dataset.folder, split);
  std::string fix = "check dataset.data_folder, or " + advice_to_generate() +
                    by_program("; for files of your own, see `feedbench describe FOLDER`", "");
  if (dataset.folder.find_first_of(",[") != std::string::npos)
    fix += ". Several mounts are listed as [/a,/b]";
  // Many datasets have no files for evaluation, so their absence is no sign of a mount that has gone.
  return split == kTrain ? missing_data(cause, fix) : usage_error(cause, fix);
}

/// The set in a split's listing that is most like the workload's. Throws unless it has the workload's format
/// and at least `wanted` files.
FileSet set_from_listing(const Dataset& dataset, Storage& storage, Split split, uint64_t wanted) {
  const std::optional<FoundSet> found = find_closest_set(dataset, storage, split);
  if (!found) throw no_dataset_error(dataset, split);
  const FileSet& files = found->files;
  const std::string ending = files.format.substr(0, files.format.find('.'));  // "csv" for "csv.gz"
  if (ending != dataset.format().file_ending(/*compressed=*/false)) {
    const auto other = std::ranges::find(*dataset.formats, ending, &Format::ending);
    const std::string format = other == dataset.formats->end() ? ending : other->name;
    throw mismatch_error(dataset.folder,
                         {{.key = "format", .found = format, .wanted = dataset.spec.kind.format}});
  }
  require_files(files, split, wanted);
  if (found->present < wanted) {
    // Some files are gone. This throws for the first that the run would miss.
    for (uint64_t index = 0; index < wanted; ++index) required_file_size(storage, files.path(index));
  }
  return files;
}

/// The set that the workload's own names describe, if a few of its first `wanted` files show that it is
/// there. Listing tens of millions of objects takes hours.
std::optional<FileSet> set_from_names(const Dataset& dataset, Storage& storage, Split split,
                                      uint64_t wanted) {
  constexpr uint64_t kFilesLookedFor = 16;
  FileSet files = dataset.file_set(split);
  files.count = dataset.total_in_names(split);
  if (files.count < wanted) return std::nullopt;
  for (const uint64_t index : evenly_spaced_indices(wanted, kFilesLookedFor)) {
    if (!storage.size(files.path(index))) return std::nullopt;
  }
  return files;
}

FileSet set_without_manifest(const Dataset& dataset, Storage& storage, Split split, uint64_t wanted) {
  if (dataset.skip_listing) {
    if (const auto named = set_from_names(dataset, storage, split, wanted)) return *named;
  }
  return set_from_listing(dataset, storage, split, wanted);
}

Catalog catalog_without_manifest(const Dataset& dataset, Storage& storage, uint64_t eval_files,
                                 bool one_pass) {
  const uint64_t train_files = dataset.spec.files[kTrain];
  Catalog catalog{.train = set_without_manifest(dataset, storage, kTrain, train_files)};
  if (eval_files > 0) catalog.valid = set_without_manifest(dataset, storage, kValid, eval_files);
  for (FileSet* files : {&catalog.train, &catalog.valid}) {
    files->read_options = dataset.read_options;
    files->uneven = dataset.uneven;
  }
  const bool is_uneven =
      check_record_length(dataset, storage, {.set = catalog.train, .used = train_files}, one_pass);
  for (FileSet* files : {&catalog.train, &catalog.valid}) files->uneven = files->uneven || is_uneven;
  if (eval_files > 0) {
    const ListedFiles valid{
        .set = catalog.valid, .used = eval_files, .generated_before = catalog.train.count};
    check_record_length(dataset, storage, valid, one_pass);
  }
  return catalog;
}

/// Whether the workload cuts a generated dataset into other samples than it was written with.
bool is_cut_anew(const Dataset& dataset, const DatasetKind& stored) {
  const DatasetKind& wanted = dataset.spec.kind;
  return dataset.format().cuts_samples_when_read && stored.format == wanted.format &&
         stored.encoding.options != wanted.encoding.options;
}

/// The generated files that the run uses, as if they were the user's own: those for training, and then those
/// for evaluation.
OwnData generated_as_own(const Dataset& dataset, Storage& storage, const DatasetSpec& stored,
                         uint64_t eval_files) {
  const size_t name_start = join_path(dataset.folder, "x").size() - 1;
  OwnData own;
  for (const Split split : kSplits) {
    const FileSet files = stored.file_set(*dataset.formats, dataset.folder, split);
    const uint64_t wanted = split == kTrain ? dataset.spec.files[kTrain] : eval_files;
    require_files(files, split, wanted);
    for (uint64_t index = 0; index < wanted; ++index) {
      const std::string path = files.path(index);
      own.files.push_back({.name = path.substr(name_start), .size = required_file_size(storage, path)});
    }
  }
  return own;
}

/// The files, if they are the user's own or must be counted as if they were.
std::optional<OwnData> find_files_to_count(const Dataset& dataset, Storage& storage,
                                           const std::optional<Manifest>& manifest, uint64_t eval_files) {
  if (dataset.is_own_files()) return find_own_files(storage, dataset);
  if (manifest) {
    require_complete(*manifest, dataset.folder);
    if (!is_cut_anew(dataset, manifest->spec.kind)) return std::nullopt;
    return generated_as_own(dataset, storage, manifest->spec, eval_files);
  }
  if (!dataset.may_be_counted()) return std::nullopt;
  // Without a manifest, generated names say nothing of samples that are cut or drawn.
  const bool names_give_counts =
      !dataset.format().cuts_samples_when_read && !dataset.spec.kind.has_distributions();
  if (names_give_counts && (dataset.skip_listing || find_closest_set(dataset, storage, kTrain)))
    return std::nullopt;
  return find_recognized_files(storage, dataset);
}

/// Identifies a dataset by its manifest, if it has one, and by the sizes of a few of its first `used` files.
DatasetView read_identity(const std::optional<Manifest>& manifest, const FileSet& files, uint64_t used,
                          Storage& storage) {
  DatasetView identity;
  if (manifest) identity = {.id = manifest->id, .fingerprint = manifest->spec.describe() + "; "};
  identity.fingerprint += "file sizes";
  for (const uint64_t index : evenly_spaced_indices(used, kFingerprintFiles))
    identity.fingerprint += fmt::format(" {}", required_file_size(storage, files.path(index)));
  return identity;
}

}  // namespace

bool holds_dataset(const Dataset& dataset, Storage& storage) {
  if (dataset.is_own_files()) return true;
  if (read_manifest(storage, dataset.folder)) return true;
  return find_closest_set(dataset, storage, kTrain) || find_files_to_count(dataset, storage, std::nullopt, 0);
}

Catalog imagined_catalog(const Dataset& dataset) {
  return {.train = dataset.file_set(kTrain),
          .valid = dataset.file_set(kValid),
          .counts = dataset.counts,
          .train_files = dataset.spec.files[kTrain]};
}

Catalog open_catalog(const Dataset& dataset, Storage& storage, bool evaluates, bool one_pass) {
  const uint64_t eval_files = evaluates ? dataset.spec.files[kValid] : 0;
  const std::optional<Manifest> manifest = read_manifest(storage, dataset.folder);
  const std::optional<OwnData> own = find_files_to_count(dataset, storage, manifest, eval_files);
  Catalog catalog;
  if (own) {
    Dataset as_own = dataset;
    if (manifest && !dataset.is_own_files()) as_own.takes_all_files = false;
    catalog = catalog_of_own_files(as_own, storage, *own, eval_files);
    if (manifest) check_reduction_is_stated(dataset, *manifest);
  } else {
    catalog = manifest ? catalog_from_manifest(dataset, storage, *manifest, eval_files)
                       : catalog_without_manifest(dataset, storage, eval_files, one_pass);
    catalog.counts = dataset.counts;
    catalog.train_files = dataset.spec.files[kTrain];
  }
  catalog.view = read_identity(manifest, catalog.train, catalog.train_files, storage);
  return catalog;
}

DatasetView view_dataset(const Dataset& dataset, const Catalog& catalog, Storage& storage) {
  const auto manifest = read_manifest(storage, dataset.folder);
  if (manifest) require_complete(*manifest, dataset.folder);
  return read_identity(manifest, catalog.train, catalog.train_files, storage);
}

}  // namespace feedbench
