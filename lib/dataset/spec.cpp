#include "dataset/spec.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "base/text.hpp"

namespace feedbench {
namespace {

double side_of(const DatasetKind& kind) { return std::floor(std::sqrt(kind.record_length)); }

double side_deviation(const DatasetKind& kind) {
  return kind.record_length_stdev / std::sqrt(kind.record_length) / 2;
}

/// The shape for two draws of the standard normal distribution.
Shape shape_for(const DatasetKind& kind, double first, double second) {
  if (const Dims& dims = kind.encoding.dims; !dims.empty())
    return {dims[0], static_cast<uint64_t>(kind.record_length) / dims[0]};
  const auto side = [&](double draw) {
    return static_cast<uint64_t>(std::clamp(side_of(kind) + (side_deviation(kind) * draw), 1.0, 1e9));
  };
  return {side(first), side(second)};
}

/// Choices that the format ignores keep their defaults, so that they make no other kind of dataset.
Encoding encoding_of(const Workload::Dataset& d) {
  Encoding encoding{d.compression, d.compression == "gzip" ? d.compression_level : 0, d.dims, d.element_type};
  encoding.raw_images = d.is_image() && d.image_encoding == "raw";
  if (d.format != "hdf5") return encoding;
  const double chunk = d.chunk_size > 0 ? static_cast<double>(d.chunk_size) : d.record_length;
  if (d.chunking) encoding.chunk_side = static_cast<uint64_t>(std::ceil(std::sqrt(chunk)));
  encoding.chunk_dims = d.chunk_dims;
  encoding.max_shape = d.max_shape;
  encoding.datasets = d.datasets_per_record;
  return encoding;
}

}  // namespace

Shape nominal_shape(const DatasetKind& kind) { return shape_for(kind, 0, 0); }

DatasetSpec DatasetSpec::of(const Workload& workload) {
  const auto& d = workload.dataset;
  const auto folders = [](uint64_t count) { return count > 1 ? count : 0; };
  return {{d.format, d.prefix, encoding_of(d), d.samples_per_file, d.record_length, d.record_length_stdev},
          {d.train_files, d.eval_files},
          {folders(d.train_subfolders), folders(d.eval_subfolders)}};
}

FileSet DatasetSpec::file_set(const std::string& data_folder, Split split) const {
  const uint64_t folders = subfolders[split];
  return {split_folder(data_folder, split),
          kind.prefix,
          kind.format == "csv" && kind.encoding.compressed() ? "csv.gz" : kind.format,
          files[split],
          folders,
          folders == 0 ? 0 : std::to_string(folders).size()};
}

FileContent DatasetSpec::content(Split split, uint64_t index, Shape shape) const {
  // The name leaves out the number of files, so that a dataset can grow. Stored datasets depend on its
  // spelling.
  const std::string payload =
      fmt::format("feedbench/1/{}/{}/{:.3f}/{:.3f}/{}/{}", kind.format, kind.samples_per_file,
                  kind.record_length, kind.record_length_stdev, split == kTrain ? "train" : "valid", index);
  return {shape.rows,    shape.columns, kind.samples_per_file, static_cast<uint64_t>(side_of(kind)),
          kind.encoding, payload};
}

FileImage DatasetSpec::image(Split split, uint64_t index, Shape shape) const {
  return find_format(kind.format).encode(content(split, index, shape));
}

double DatasetSpec::mean_file_size() const {
  // A side that is drawn below 1 counts as 1, which raises the mean when the deviation is large.
  double rise = 0;
  if (const double deviation = side_deviation(kind); deviation > 0) {
    const double z = side_of(kind) / deviation;
    rise = (std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi)) -
           (z * std::erfc(z / std::numbers::sqrt2) / 2);
  }
  const Shape shape = shape_for(kind, rise, rise);
  const double payload =
      static_cast<double>(shape.rows * shape.columns) * static_cast<double>(kind.samples_per_file);
  if (const auto expansion = find_format(kind.format).expansion) return payload * expansion(kind.encoding);
  return payload > 1e18 ? payload : static_cast<double>(image(kTrain, 0, shape).size);
}

std::string DatasetSpec::describe() const {
  return fmt::format("{}{} of {}, record length {}{}{}", counted(files[kTrain], kind.format + " file"),
                     files[kValid] > 0 ? fmt::format(" (and {} for evaluation)", files[kValid]) : "",
                     counted(kind.samples_per_file, "sample"), kind.record_length,
                     kind.record_length_stdev > 0 ? fmt::format(", stdev {}", kind.record_length_stdev) : "",
                     subfolders[kTrain] > 0 ? fmt::format(", in {} subfolders", subfolders[kTrain]) : "");
}

double ShapeDraws::uniform() {
  const auto high = static_cast<double>(generator_() >> 5U);
  const auto low = static_cast<double>(generator_() >> 6U);
  return ((high * 0x1p26) + low) / 0x1p53;
}

Shape ShapeDraws::next() {
  if (kind_.record_length_stdev == 0) return shape_for(kind_, 0, 0);
  // Marsaglia's polar method. NumPy hands out the second value of each pair first.
  for (;;) {
    const double x = (2 * uniform()) - 1;
    const double y = (2 * uniform()) - 1;
    const double square = (x * x) + (y * y);
    if (square >= 1 || square == 0) continue;
    const double factor = std::sqrt(-2 * std::log(square) / square);
    return shape_for(kind_, factor * y, factor * x);
  }
}

std::optional<FileImage> simulated_file(const DatasetSpec& spec, const std::string& data_folder,
                                        const std::string& path) {
  const auto name = parse_file_name(std::string_view(path).substr(path.rfind('/') + 1));
  if (!name) return std::nullopt;
  const Split split = path.starts_with(split_folder(data_folder, kTrain)) ? kTrain : kValid;
  Random random(derive_seed(split, name->index));
  std::normal_distribution normal;
  const double first = normal(random);
  const FileContent content = spec.content(split, name->index, shape_for(spec.kind, first, normal(random)));
  const Format& format = find_format(spec.kind.format);
  for (const Companion& companion : format.companions) {
    if (path.ends_with(companion.suffix)) return companion.encode(content);
  }
  return format.encode(content);
}

}  // namespace feedbench
