// The keys of a dataset, and the checks that they agree with each other and with the format.

#include "dataset/dataset.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/advice.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "config/value_types.hpp"
#include "dataset/census.hpp"

namespace feedbench {
namespace {

constexpr double kMostFiles = 1e10;  ///< In one split.
constexpr double kMostSamplesPerFile = 1e10;
constexpr double kLargestRecord = kLargestSample;  ///< Bytes.
constexpr double kLargestDataset = 1e18;  ///< Bytes. Sums of sizes or of samples then fit in 64 bits.

constexpr const char* kLengthKey = "dataset.record_length_bytes";
constexpr std::array kLengthSpreadKeys{"dataset.record_length_bytes_stdev",
                                       "dataset.record_length_distribution",
                                       "dataset.record_length_quantiles"};

/// Fills a Dataset with the keys' values as they are. `Dataset::of` then checks and normalizes them. In a
/// help text, {} stands for choices that come from the tables of back ends and formats.
struct DatasetSettings {
  Dataset dataset;
  /// Whether the record length and its deviation are those of a lognormal distribution.
  bool is_lognormal = false;
  bool is_even = false;  ///< As `SizeDistribution::is_even`, for each distribution that has a table.

  // clang-format off
  Keys keys() {
    DatasetSpec& spec = dataset.spec;
    DatasetKind& kind = spec.kind;
    Encoding& encoding = kind.encoding;
    return Keys{
      {.name = kDataFolderKey, .fallback = "./data", .help = "Where the dataset's train/ and valid/ folders are: a folder, a list of [mounts of one folder](clients.md#several-mounts-of-one-dataset), or {}. Empty means storage.storage_root, if that is set",
       .value = locations(dataset.folders), .may_be_empty_with = "storage.storage_root"},
      {"dataset.format", "tfrecord", "The format of the files: {}", table_entry(kind.format)},
      {"dataset.file_pattern", "", "[Files of your own](own-data.md#which-files), under any names: a glob such as '*.tar' or 'train/*', or '*' for all data files below the data folder", text(dataset.file_pattern)},
      {"dataset.file_list", "", "Files of your own: a text file that names them, one on each line", local_file(dataset.file_list)},
      {"dataset.sample_counts", "", "The samples in each of your own files, as `describe` has counted them; without it a run counts them", recorded_counts(dataset.sample_counts)},
      {kAllFilesKey, "false", "", flag(dataset.takes_all_files)},
      {"dataset.num_files_train", "8", "Number of training files. Left out, it takes all of your own files, unless they are raw and no pattern chooses them", whole(spec.files[kTrain], 1, kMostFiles)},
      {"dataset.num_files_eval", "0", "Number of evaluation files", whole(spec.files[kValid], 0, kMostFiles)},
      {"dataset.num_samples_per_file", "1", "Samples in each file", whole(kind.samples_per_file, 1, kMostSamplesPerFile)},
      {"dataset.num_samples_per_file_stdev", "0", "Above 0, that number is the mean of a lognormal distribution with this standard deviation", number(kind.file_samples.stdev, 0, kMostDrawnSamples)},
      {"dataset.num_samples_per_file_quantiles", "[]", "In place of those two, [a table](generating.md#sizes-from-a-distribution) such as [0:10, 50:800, 100:2000]", quantiles(kind.file_samples.table, kMostDrawnSamples, Unit::kNone)},
      {"dataset.num_subfolders_train", "0", "Number of subfolders that datagen spreads the training files over", whole(spec.subfolders[kTrain], 0, 1e7)},
      {"dataset.num_subfolders_eval", "0", "Number of subfolders that datagen spreads the evaluation files over", whole(spec.subfolders[kValid], 0, 1e7)},
      {"dataset.file_prefix", "img", "The start of each generated file's name", file_name(kind.prefix)},
      {"dataset.record_length_bytes", "65536", "Mean size of a sample in bytes, before any encoding or compression",
       number(kind.record_length, 1, kLargestRecord, Unit::kBytes), {"dataset.record_length"}},
      {"dataset.record_length_bytes_stdev", "0", "Standard deviation of the sample size, in bytes",
       number(kind.record_length_stdev, 0, kLargestRecord, Unit::kBytes), {"dataset.record_length_stdev"}},
      {"dataset.record_length_distribution", "normal", "normal gives each file one size of samples, as DLIO does; lognormal gives each sample its own, where the format allows",
       choice_of_enum(is_lognormal, {{"normal", false}, {"lognormal", true}})},
      {"dataset.record_length_quantiles", "[]", "In place of those three, [a table](generating.md#sizes-from-a-distribution) such as [0:2KiB, 50:100KiB, 100:4MiB]", quantiles(kind.sample_sizes.table, kLargestRecord, Unit::kBytes)},
      {"dataset.even_quantiles", "false", "Spread the files evenly over a table of quantiles, and not at random, so that even a few of them have its mean", flag(is_even)},
      {"dataset.record_dims", "[]", "A sample's array shape, such as [3, 224, 224]; the array's size then replaces the record length", shape(encoding.dims)},
      {"dataset.record_element_type", "uint8", "With record_dims: the NumPy type of the array's elements", choice(encoding.element_type, element_type_names())},
      {"dataset.compression", "none", "How the files are compressed, where the format allows it: {}", table_entry(encoding.compression)},
      {"dataset.compression_level", "4", "The level of gzip and zlib compression, from 0 to 9", whole(encoding.level, 0, 9)},
      {"dataset.skip_listing", "false", "For a dataset without a manifest: find the files by their names, and list the folder only if that fails", flag(dataset.skip_listing)},
      {"dataset.num_files_generated", "0", "For a dataset without a manifest: the total in the training files' names; 0 is num_files_train", whole(dataset.files_generated, 0, kMostFiles)},
      {"dataset.keep_files", "true", "false deletes a dataset that feedbench wrote, after training", flag(dataset.keep_files)},
    } + encoding.reduction.keys();
  }
  // clang-format on
};

/// Which formats take each compression, as the fix of an error: "zip is for npz; gzip is for hdf5 and csv"
std::string uses_of_compressions(const Formats& formats) {
  Strings uses;
  for (const auto& compression : compressions_of(formats)) {
    Strings format_names;
    for (const Format& format : formats) {
      if (has(format.compressions, compression)) format_names.push_back(format.name);
    }
    if (!format_names.empty()) uses.push_back(compression + " is for " + listed(format_names, "and"));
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
  if (format.one_sample_a_file &&
      (dataset.spec.kind.samples_per_file != 1 || dataset.spec.kind.file_samples.is_set())) {
    throw usage_error(
        "a file of the format " + format.name + " is one sample",
        "pass " + as_overrides({"dataset.num_samples_per_file=1"}) + ", with no distribution of that number");
  }
}

/// Where `record_dims` is set, the size of that array replaces the record length and its deviation.
void apply_record_dims(DatasetKind& kind) {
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

/// Gives each distribution its mean, or takes the mean from its table.
void apply_distributions(DatasetKind& kind, bool is_lognormal) {
  SizeDistribution& sizes = kind.sample_sizes;
  if (!kind.encoding.dims.empty()) {
    sizes = {};
  } else if (!sizes.table.empty()) {
    kind.record_length = sizes.expected();
  } else if (is_lognormal && kind.record_length_stdev > 0) {
    sizes = {.mean = kind.record_length, .stdev = kind.record_length_stdev};
  }
  if (sizes.is_set()) kind.record_length_stdev = 0;

  SizeDistribution& counts = kind.file_samples;
  if (!counts.table.empty()) {
    counts.stdev = 0;
    kind.samples_per_file = std::llround(counts.expected());
  } else if (counts.stdev > 0) {
    counts.mean = static_cast<double>(kind.samples_per_file);
  }
}

/// Drawn sizes take memory for each sample of a file, and drawn counts for each file.
void check_distributions(const DatasetSpec& spec) {
  constexpr uint64_t kMostDrawnFiles = 1'000'000;
  if (spec.kind.has_distributions() && spec.kind.samples_per_file > kMostDrawnSamples)
    throw usage_error("with sizes from a distribution, the limit is 10 million samples in a file",
                      "lower dataset.num_samples_per_file");
  if (spec.kind.file_samples.is_set() && spec.all_files() > kMostDrawnFiles)
    throw usage_error("with numbers of samples from a distribution, the limit is a million files",
                      "lower dataset.num_files_train");
}

/// Lets the format choose its options, and perhaps the size of its samples.
void apply_format_choices(Dataset& dataset, const Values& values) {
  const Format& format = dataset.format();
  DatasetKind& kind = dataset.spec.kind;
  FormatChoices choices;
  if (format.choose != nullptr) choices = format.choose(values, kind.encoding, kind.record_length);
  kind.encoding.options = std::move(choices.options);
  dataset.ineffective_keys = std::move(choices.ineffective_keys);
  dataset.read_options = std::move(choices.read_options);
  dataset.read_length = choices.read_length;
  const bool has_one_length = kind.record_length_stdev == 0 && !kind.sample_sizes.is_set();
  if (choices.record_length > 0) {
    // MLPerf Storage's files state the length that their columns give, which is no reason for a note.
    if (std::abs(kind.record_length - static_cast<double>(choices.record_length)) >= 1)
      dataset.ineffective_keys.emplace_back(kLengthKey);
    dataset.ineffective_keys.insert(dataset.ineffective_keys.end(), kLengthSpreadKeys.begin(),
                                    kLengthSpreadKeys.end());
    dataset.ineffective_keys.emplace_back("dataset.record_dims");
    kind.encoding.dims = {choices.record_length};
    kind.encoding.element_type = "uint8";
    kind.sample_sizes = {};
    apply_record_dims(kind);
  } else if (format.has_exact_samples && has_one_length && kind.encoding.dims.empty()) {
    kind.encoding.dims = {static_cast<uint64_t>(std::llround(kind.record_length))};
    apply_record_dims(kind);
  }
}

void check_total_size(const DatasetSpec& spec) {
  const double bytes = static_cast<double>(spec.all_files()) *
                       static_cast<double>(spec.kind.samples_per_file) * spec.kind.record_length;
  if (bytes <= kLargestDataset) return;
  throw usage_error(
      fmt::format("the dataset would hold {}, and the limit is 10^18 bytes", format_bytes(bytes)),
      "lower dataset.num_files_train, dataset.num_samples_per_file or dataset.record_length");
}

bool has_level(const Encoding& encoding) { return has({"gzip", "zlib"}, encoding.compression); }

/// Gives values that make no difference to the files one spelling, so that such datasets compare equal.
void normalize(DatasetSpec& spec) {
  if (!has_level(spec.kind.encoding)) spec.kind.encoding.level = 0;
  spec.kind.encoding.reduction = spec.kind.encoding.reduction.normalized();
  for (uint64_t& subfolders : spec.subfolders) {
    if (subfolders == 1) subfolders = 0;
  }
}

/// Adds the keys of other formats, and the shared keys that other values override.
void add_ineffective_keys(Dataset& dataset, bool has_record_dims) {
  const DatasetKind& kind = dataset.spec.kind;
  Strings& ineffective = dataset.ineffective_keys;
  const Strings own_keys = names_of(dataset.format().keys);
  for (const Format& other : *dataset.formats) {
    for (const Key& key : other.keys) {
      if (key.effect == Key::Effect::kHonoured && !has(own_keys, key.name)) ineffective.push_back(key.name);
    }
  }
  if (!kind.sample_sizes.is_even && !kind.file_samples.is_even)
    ineffective.emplace_back("dataset.even_quantiles");
  if (!has_level(kind.encoding)) ineffective.emplace_back("dataset.compression_level");
  if (!dataset.has_files()) ineffective.emplace_back("dataset.file_list");
  if (!dataset.has_files() || !dataset.file_list.empty()) ineffective.emplace_back("dataset.file_pattern");
  if (has_record_dims) {
    ineffective.emplace_back(kLengthKey);
    ineffective.insert(ineffective.end(), kLengthSpreadKeys.begin(), kLengthSpreadKeys.end());
  }
}

}  // namespace

Keys Dataset::keys() { return keys_of<DatasetSettings>(); }

Dataset Dataset::of(const Values& values, const Formats& formats) {
  const auto settings = values.get<DatasetSettings>();
  Dataset dataset = settings.dataset;
  dataset.formats = &formats;
  dataset.folder = dataset.folders.front();
  DatasetKind& kind = dataset.spec.kind;
  const bool has_record_dims = !kind.encoding.dims.empty();
  const Format& format = dataset.format();
  check_against_format(dataset);
  apply_record_dims(kind);
  apply_distributions(kind, settings.is_lognormal);
  for (SizeDistribution* drawn : {&kind.sample_sizes, &kind.file_samples})
    drawn->is_even = settings.is_even && !drawn->table.empty();
  normalize(dataset.spec);
  apply_format_choices(dataset, values);
  check_total_size(dataset.spec);
  check_distributions(dataset.spec);
  dataset.counts = {dataset.spec.counts(kTrain), dataset.spec.counts(kValid)};
  dataset.uneven = dataset.is_own_files() || kind.has_uneven_samples();
  // The first release read 8 raw files where the workload gave no number.
  if (format.source == Format::Source::kOwnFiles && dataset.file_pattern.empty())
    dataset.takes_all_files = false;
  // A format that reads any shape has limits only for writing, and datagen checks those.
  if (format.check_shape != nullptr && !format.reads_any_shape)
    format.check_shape(dataset.spec.content(kTrain, 0, nominal_shape(kind)));
  add_ineffective_keys(dataset, has_record_dims);
  return dataset;
}

bool Dataset::is_own_files() const {
  return format().source == Format::Source::kOwnFiles ||
         (has_files() && !(file_list.empty() && file_pattern.empty()));
}

bool Dataset::may_be_counted() const {
  return is_own_files() || (has_files() && (takes_all_files || format().cuts_samples_when_read ||
                                            spec.kind.has_distributions()));
}

Dataset Dataset::with_counts(const SplitCounts& found) const {
  Dataset counted = *this;
  for (const Split split : kSplits) {
    if (found[split].files() == 0) continue;
    counted.counts[split] = found[split];
    counted.spec.files[split] = found[split].files();
  }
  // The mean of a distribution belongs to the dataset's identity, whatever has been drawn from it.
  if (!spec.kind.file_samples.is_set())
    counted.spec.kind.samples_per_file = counted.counts[kTrain].per_file();
  return counted;
}

FileSet Dataset::file_set(Split split) const {
  FileSet files = spec.file_set(*formats, folder, split);
  files.uneven = spec.kind.has_uneven_samples();
  files.read_options = read_options;
  return files;
}

Dataset Dataset::through(const std::string& mount) const {
  Dataset same = *this;
  same.folder = mount;
  return same;
}

FileSet Dataset::in_own_folder(FileSet files, Split split) const {
  if (folders.size() > 1) files.folder = files.names ? folder : split_folder(folder, split);
  return files;
}

std::string Dataset::describe() const {
  if (!has_files()) return fmt::format("Dataset:   {}, with no files\n", spec.kind.format);
  const double bytes = static_cast<double>(spec.all_files()) * spec.mean_file_size(*formats);
  const char* remark =
      is_own_files() && !has_one_sample_a_file() ? ", as the workload says; a run goes by the files" : "";
  return fmt::format("Dataset:   {}{}\nFolder:    {}\nSize:      {}\n", spec.describe(), remark, folder,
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
