#include "dataset/dataset.hpp"

#include <fmt/core.h>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

constexpr double kMostFiles = 1e10;
constexpr double kLargestRecord = 64.0 * kGiB;
constexpr double kLargestDataset = 1e18;

/// Fills a Dataset with the keys' values as they are.
struct DatasetSettings {
  Dataset dataset;

  // clang-format off
  Keys keys() {
    DatasetSpec& spec = dataset.spec;
    DatasetKind& kind = spec.kind;
    Encoding& encoding = kind.encoding;
    return {
      {kDataFolderKey, "./data", "Holds train/ and valid/. A folder, or {}", location(dataset.folder)},
      {"dataset.format", "tfrecord", "{}", table_entry(kind.format)},
      {"dataset.file_list", "", "raw: a text file that names one file a line, in place of all under the data folder", local_file(dataset.file_list)},
      {"dataset.num_files_train", "8", "Training files", whole(spec.files[kTrain], 1, kMostFiles)},
      {"dataset.num_files_eval", "0", "Evaluation files", whole(spec.files[kValid], 0, kMostFiles)},
      {"dataset.num_samples_per_file", "1", "Samples in each file", whole(kind.samples_per_file, 1, 1e9)},
      {"dataset.num_subfolders_train", "0", "Folders that datagen spreads the training files over", whole(spec.subfolders[kTrain], 0, 1e7)},
      {"dataset.num_subfolders_eval", "0", "The same for evaluation files", whole(spec.subfolders[kValid], 0, 1e7)},
      {"dataset.file_prefix", "img", "How file names begin", file_name(kind.prefix)},
      {"dataset.record_length_bytes", "65536", "Mean bytes of a sample",
       number(kind.record_length, 1, kLargestRecord, Unit::kBytes), {"dataset.record_length"}},
      {"dataset.record_length_bytes_stdev", "0", "Standard deviation of that, between files",
       number(kind.record_length_stdev, 0, kLargestRecord, Unit::kBytes), {"dataset.record_length_stdev"}},
      {"dataset.record_dims", "[]", "A sample's shape, whose bytes replace the record length", shape(encoding.dims)},
      {"dataset.record_element_type", "uint8", "The NumPy type of its elements", choice(encoding.element_type, element_type_names())},
      {"dataset.compression", "none", "{}, as far as the format takes it", table_entry(encoding.compression)},
      {"dataset.compression_level", "4", "For gzip", whole(encoding.level, 0, 9)},
      {"dataset.keep_files", "true", "false deletes a dataset that feedbench wrote, after training", flag(dataset.keep_files)},
    };
  }
  // clang-format on
};

/// "zip is for npz; gzip is for hdf5 and csv"
std::string uses_of_compressions(const Formats& formats) {
  Strings uses;
  for (const auto& compression : compressions_of(formats)) {
    Strings users;
    for (const Format& format : formats) {
      if (has(format.compressions, compression)) users.push_back(format.name);
    }
    if (!users.empty()) uses.push_back(compression + " is for " + listed(users, "and"));
  }
  return join(uses, "; ");
}

void check_against_format(const Dataset& dataset) {
  const Format& format = dataset.format();
  const Encoding& encoding = dataset.spec.kind.encoding;
  if (encoding.compressed() && dataset.has_files() && !has(format.compressions, encoding.compression)) {
    throw usage_error(
        fmt::format("dataset.compression={} does not apply to {}", encoding.compression, format.name),
        uses_of_compressions(*dataset.formats));
  }
  if (format.one_sample_a_file && dataset.spec.kind.samples_per_file != 1) {
    throw usage_error("a file of the format " + format.name + " is one sample",
                      "pass --param dataset.num_samples_per_file=1");
  }
}

/// A shape, where there is one, replaces the record length and its deviation.
void apply_shape(DatasetKind& kind) {
  const Encoding& encoding = kind.encoding;
  if (encoding.dims.empty()) {
    if (encoding.element_type == "uint8") return;
    throw usage_error("dataset.record_element_type needs a sample's shape", "set dataset.record_dims");
  }
  kind.record_length = static_cast<double>(element_type(encoding.element_type).bytes);
  kind.record_length_stdev = 0;
  for (const uint64_t length : encoding.dims) kind.record_length *= static_cast<double>(length);
  if (kind.record_length > kLargestRecord)
    throw usage_error("dataset.record_dims gives a sample above the limit of 64 GiB", "check the shape");
}

void check_total_size(const DatasetSpec& spec) {
  const double bytes = static_cast<double>(spec.all_files()) *
                       static_cast<double>(spec.kind.samples_per_file) * spec.kind.record_length;
  if (bytes <= kLargestDataset) return;
  throw usage_error(
      fmt::format("the dataset would hold {}, and the limit is 10^18 bytes", format_bytes(bytes)),
      "lower dataset.num_files_train, dataset.num_samples_per_file or dataset.record_length");
}

void add_idle_keys(Dataset& dataset) {
  const Encoding& encoding = dataset.spec.kind.encoding;
  Strings& idle = dataset.idle_keys;
  const Strings own = names_of(dataset.format().keys);
  for (const Format& other : *dataset.formats) {
    for (const Key& key : other.keys) {
      if (!has(own, key.name)) idle.push_back(key.name);
    }
  }
  if (encoding.compression != "gzip") idle.emplace_back("dataset.compression_level");
  if (!dataset.is_own_files()) idle.emplace_back("dataset.file_list");
  if (!encoding.dims.empty())
    idle.insert(idle.end(), {"dataset.record_length_bytes", "dataset.record_length_bytes_stdev"});
}

}  // namespace

Keys Dataset::keys() { return keys_of<DatasetSettings>(); }

Dataset Dataset::of(const Values& values, const Formats& formats) {
  Dataset dataset = values.get<DatasetSettings>().dataset;
  dataset.formats = &formats;
  DatasetKind& kind = dataset.spec.kind;
  check_against_format(dataset);
  apply_shape(kind);
  check_total_size(dataset.spec);
  // Values that change no file take one form, so that they make no other kind of dataset.
  if (kind.encoding.compression != "gzip") kind.encoding.level = 0;
  for (uint64_t& subfolders : dataset.spec.subfolders) {
    if (subfolders == 1) subfolders = 0;
  }
  if (const auto choose = dataset.format().choose) {
    FormatChoices choices = choose(values, kind.encoding, kind.record_length);
    kind.encoding.options = std::move(choices.options);
    dataset.idle_keys = std::move(choices.idle_keys);
  }
  if (const Format& format = dataset.format(); format.check_shape != nullptr && !format.reads_any_shape)
    format.check_shape(dataset.spec.content(kTrain, 0, nominal_shape(kind)));
  add_idle_keys(dataset);
  return dataset;
}

std::string Dataset::describe() const {
  if (!has_files()) return fmt::format("Dataset:   {}, with no files\n", spec.kind.format);
  const double bytes = static_cast<double>(spec.all_files()) * spec.mean_file_size(*formats);
  return fmt::format("Dataset:   {}\nFolder:    {}\nSize:      {}\n", spec.describe(), folder,
                     format_bytes(bytes));
}

Strings compressions_of(const Formats& formats) {
  Strings all{"none"};
  for (const Format& format : formats) {
    for (const auto& compression : format.compressions) {
      if (!has(all, compression)) all.push_back(compression);
    }
  }
  return all;
}

}  // namespace feedbench
