#include "dataset/spec.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/random.hpp"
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

/// Of a file and its companions.
double stored_size(const Format& format, const FileContent& content) {
  const double payload = static_cast<double>(content.sample_bytes()) * static_cast<double>(content.samples);
  // Beyond this, a size in whole numbers could overflow.
  if (payload > 1e18) return payload;
  double size = format.estimate_size == nullptr ? static_cast<double>(format.encode(content).size)
                                                : format.estimate_size(content);
  for (const Companion& companion : format.companions)
    size += static_cast<double>(companion.encode(content).size);
  return size;
}

}  // namespace

Shape nominal_shape(const DatasetKind& kind) { return shape_for(kind, 0, 0); }

FileSet DatasetSpec::file_set(const Formats& formats, const std::string& data_folder, Split split) const {
  const Format& format = find_format(formats, kind.format);
  const uint64_t folders = subfolders[split];
  return {split_folder(data_folder, split),
          kind.prefix,
          format.name + (kind.encoding.compressed() ? format.compressed_ending : ""),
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

FileImage DatasetSpec::image(const Formats& formats, Split split, uint64_t index, Shape shape) const {
  return find_stored_format(formats, kind.format).encode(content(split, index, shape));
}

double DatasetSpec::mean_file_size(const Formats& formats) const {
  // The mean of this many drawn shapes is within about 1% of that of any larger number.
  constexpr uint64_t kMostShapes = 4096;
  const Format& format = find_stored_format(formats, kind.format);
  if (format.source == Format::Source::kOwnFiles) return kind.record_length;
  const uint64_t shapes =
      kind.record_length_stdev == 0 ? 1 : std::clamp<uint64_t>(all_files(), 1, kMostShapes);
  ShapeDraws draws(kind);
  double sum = 0;
  for (uint64_t index = 0; index < shapes; ++index)
    sum += stored_size(format, content(kTrain, index, draws.next()));
  return sum / static_cast<double>(shapes);
}

void DatasetSpec::check_shapes(const Formats& formats) const {
  constexpr uint64_t kMostShapes = 100'000;
  const auto check_shape = find_format(formats, kind.format).check_shape;
  if (check_shape == nullptr) return;
  // Files differ in shape, so one that is past a limit may come after many that are not.
  const uint64_t shapes = kind.record_length_stdev == 0 ? 1 : std::min(all_files(), kMostShapes);
  ShapeDraws draws(kind);
  for (uint64_t index = 0; index < shapes; ++index) check_shape(content(kTrain, index, draws.next()));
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

std::optional<FileImage> simulated_file(const Formats& formats, const DatasetSpec& spec,
                                        const std::string& data_folder, const std::string& path) {
  const auto name = parse_file_name(std::string_view(path).substr(path.rfind('/') + 1));
  if (!name) return std::nullopt;
  const Split split = path.starts_with(split_folder(data_folder, kTrain)) ? kTrain : kValid;
  Random random(derive_seed(split, name->index));
  std::normal_distribution normal;
  const double first = normal(random);
  const FileContent content = spec.content(split, name->index, shape_for(spec.kind, first, normal(random)));
  const Format& format = find_stored_format(formats, spec.kind.format);
  for (const Companion& companion : format.companions) {
    if (path.ends_with(companion.suffix)) return companion.encode(content);
  }
  return format.encode(content);
}

}  // namespace feedbench
