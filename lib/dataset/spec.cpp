#include "dataset/spec.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/random.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

/// The most rows, and the most columns, of a drawn shape.
constexpr double kLongestSide = 1e9;

/// Without `record_dims`, a sample is about a square of bytes. This is the mean length of its sides.
double mean_side(const DatasetKind& kind) { return std::floor(std::sqrt(kind.record_length)); }

/// The standard deviation of a side, as DLIO derives it from that of the record length.
double side_stdev(const DatasetKind& kind) {
  return kind.record_length_stdev / std::sqrt(kind.record_length) / 2;
}

/// The shape for two draws of the standard normal distribution. With `record_dims` the draws do not count:
/// the first axis gives the rows, and the bytes of all other axes are the columns.
Shape shape_for(const DatasetKind& kind, double rows_draw, double columns_draw) {
  const Dims& dims = kind.encoding.dims;
  if (!dims.empty()) return {.rows = dims[0], .columns = static_cast<uint64_t>(kind.record_length) / dims[0]};
  const auto side = [&](double draw) {
    return static_cast<uint64_t>(std::clamp(mean_side(kind) + (side_stdev(kind) * draw), 1.0, kLongestSide));
  };
  return {.rows = side(rows_draw), .columns = side(columns_draw)};
}

/// A shape near a square, whose bytes are within half a row of these.
Shape shape_of_about(uint64_t bytes) {
  const auto rows = static_cast<uint64_t>(std::sqrt(static_cast<double>(bytes)));
  return {.rows = rows, .columns = (bytes + (rows / 2)) / rows};
}

// The labels give a file's draws different seeds. Stored datasets depend on them.
constexpr uint64_t kShapeLabel = 1;
constexpr uint64_t kCountLabel = 2;

uint64_t draw_for_file(const SizeDistribution& distribution, uint64_t label, Split split, uint64_t index,
                       uint64_t most) {
  if (distribution.is_even) return distribution.draw_evenly(index, most);
  return distribution.draw(derive_seed(derive_seed(label, split), index), most);
}

/// How many files to look at for what holds of all, where a look at each takes time for each of its samples.
uint64_t files_to_look_at(const DatasetSpec& spec, uint64_t most) {
  constexpr uint64_t kMostSamplesLookedAt = 1'000'000;
  constexpr uint64_t kFewestFiles = 8;
  if (spec.kind.has_equal_files()) return 1;
  if (spec.kind.has_distributions())
    most = std::clamp(kMostSamplesLookedAt / spec.kind.samples_per_file, kFewestFiles, most);
  return std::clamp<uint64_t>(spec.all_files(), 1, most);
}

/// The bytes that a file and its companions take on storage, or the format's estimate of that.
double stored_size(const Format& format, const FileContent& content) {
  // Beyond this many bytes, the format's arithmetic in 64-bit integers could overflow.
  constexpr double kLargestExactPayload = 1e18;
  const double payload = static_cast<double>(content.sample_bytes()) * static_cast<double>(content.samples);
  if (payload > kLargestExactPayload) return payload;
  double size = format.estimate_size == nullptr ? static_cast<double>(format.encode(content).size)
                                                : format.estimate_size(content);
  for (const Companion& companion : companions_of(format, content.encoding))
    size += static_cast<double>(companion.encode(content).size);
  return size;
}

}  // namespace

Strings DatasetKind::distribution_keys() const {
  const bool is_lognormal = sample_sizes.stdev > 0;
  return {fmt::format("dataset.record_length_distribution={}", is_lognormal ? "lognormal" : "normal"),
          fmt::format("dataset.record_length_bytes_stdev={}",
                      is_lognormal ? sample_sizes.stdev : record_length_stdev),
          "dataset.record_length_quantiles=" + text_of_quantiles(sample_sizes.table),
          fmt::format("dataset.num_samples_per_file_stdev={}", file_samples.stdev),
          "dataset.num_samples_per_file_quantiles=" + text_of_quantiles(file_samples.table),
          fmt::format("dataset.even_quantiles={}", sample_sizes.is_even || file_samples.is_even)};
}

Shape nominal_shape(const DatasetKind& kind) { return shape_for(kind, 0, 0); }

FileSet DatasetSpec::file_set(const Formats& formats, const std::string& data_folder, Split split) const {
  const Format& format = find_format(formats, kind.format);
  const uint64_t folders = subfolders[split];
  return {.folder = split_folder(data_folder, split),
          .prefix = kind.prefix,
          .format = format.file_ending(kind.encoding.compressed()),
          .count = files[split],
          .subfolders = folders,
          .subfolder_digits = folders == 0 ? 0 : std::to_string(folders).size()};
}

uint64_t DatasetSpec::samples_in(Split split, uint64_t index) const {
  if (!kind.file_samples.is_set()) return kind.samples_per_file;
  return draw_for_file(kind.file_samples, kCountLabel, split, index, kMostDrawnSamples);
}

SampleCounts DatasetSpec::counts(Split split) const {
  if (!kind.file_samples.is_set()) return {files[split], kind.samples_per_file};
  std::vector<uint64_t> by_file(files[split]);
  for (uint64_t index = 0; index < files[split]; ++index) by_file[index] = samples_in(split, index);
  return SampleCounts(std::move(by_file));
}

FileContent DatasetSpec::content(Split split, uint64_t index, Shape shape) const {
  // The payload's name decides the file's bytes, so stored datasets depend on its exact spelling. It leaves
  // out the number of files, so that a dataset can be extended.
  const std::string payload_name =
      fmt::format("feedbench/1/{}/{}/{:.3f}/{:.3f}/{}/{}", kind.format, kind.samples_per_file,
                  kind.record_length, kind.record_length_stdev, split_name(split), index);
  if (kind.sample_sizes.is_set())
    shape = shape_of_about(draw_for_file(kind.sample_sizes, kShapeLabel, split, index, kLargestSample));
  return {.rows = shape.rows,
          .columns = shape.columns,
          .samples = samples_in(split, index),
          .nominal_side = static_cast<uint64_t>(mean_side(kind)),
          .encoding = kind.encoding,
          .payload_name = payload_name,
          .sample_sizes = kind.sample_sizes};
}

FileImage DatasetSpec::image(const Formats& formats, Split split, uint64_t index, Shape shape) const {
  return find_stored_format(formats, kind.format).encode(content(split, index, shape));
}

double DatasetSpec::mean_file_size(const Formats& formats) const {
  // The mean of this many drawn shapes is within about 1% of that of any larger number.
  constexpr uint64_t kMostShapes = 4096;
  const Format& format = find_stored_format(formats, kind.format);
  if (format.source == Format::Source::kOwnFiles) return kind.record_length;
  const uint64_t shapes = files_to_look_at(*this, kMostShapes);
  ShapeDraws draws(kind);
  double sum = 0;
  for (uint64_t index = 0; index < shapes; ++index) {
    const Shape shape = draws.next();
    sum += stored_size(format, content(kTrain, index, shape));
  }
  return sum / static_cast<double>(shapes);
}

void DatasetSpec::check_shapes(const Formats& formats) const {
  constexpr uint64_t kMostShapes = 100'000;
  const auto check_shape = find_format(formats, kind.format).check_shape;
  if (check_shape == nullptr) return;
  // Files differ in shape, so a file that exceeds the format's limits may come after many that do not.
  const uint64_t shapes = files_to_look_at(*this, kMostShapes);
  ShapeDraws draws(kind);
  for (uint64_t index = 0; index < shapes; ++index) {
    const Shape shape = draws.next();
    check_shape(content(kTrain, index, shape));
  }
}

std::string DatasetSpec::describe() const {
  std::string text = counted(files[kTrain], kind.format + " file");
  if (files[kValid] > 0) text += fmt::format(" (and {} for evaluation)", files[kValid]);
  text += fmt::format(" of {}{}, record length {}{}", counted(kind.samples_per_file, "sample"),
                      kind.file_samples.is_set() ? " on average" : "", kind.record_length,
                      kind.sample_sizes.is_set() ? " on average" : "");
  if (kind.record_length_stdev > 0) text += fmt::format(", stdev {}", kind.record_length_stdev);
  if (subfolders[kTrain] > 0) text += fmt::format(", in {} subfolders", subfolders[kTrain]);
  return text;
}

double ShapeDraws::draw_uniform() {
  // The top 27 bits of one 32-bit draw and the top 26 of the next make the 53 bits of a double.
  const auto high = static_cast<double>(generator_() >> 5U);
  const auto low = static_cast<double>(generator_() >> 6U);
  return ((high * 0x1p26) + low) / 0x1p53;
}

Shape ShapeDraws::next() {
  if (kind_.record_length_stdev == 0) return nominal_shape(kind_);
  // Marsaglia's polar method makes two normal draws from a point in the unit circle. It is written out since
  // std::normal_distribution need not give NumPy's sequence. NumPy hands out the second draw first.
  for (;;) {
    const double x = (2 * draw_uniform()) - 1;
    const double y = (2 * draw_uniform()) - 1;
    const double radius_squared = (x * x) + (y * y);
    if (radius_squared >= 1 || radius_squared == 0) continue;
    const double factor = std::sqrt(-2 * std::log(radius_squared) / radius_squared);
    return shape_for(kind_, factor * y, factor * x);
  }
}

std::optional<FileImage> simulated_file(const Formats& formats, const DatasetSpec& spec,
                                        const std::string& data_folder, const std::string& path) {
  const auto name = parse_file_name(last_path_component(path));
  if (!name) return std::nullopt;
  const Format& format = find_stored_format(formats, spec.kind.format);
  if (format.is_slow_to_lay_out != nullptr && !spec.kind.file_samples.is_set()) {
    const FileContent nominal = spec.content(kTrain, 0, nominal_shape(spec.kind));
    if (format.is_slow_to_lay_out(nominal)) return format.encode(nominal);
  }
  const Split split = path.starts_with(split_folder(data_folder, kTrain)) ? kTrain : kValid;
  Random random(derive_seed(split, name->index));
  std::normal_distribution normal;
  const double rows_draw = normal(random);
  const double columns_draw = normal(random);
  const FileContent content = spec.content(split, name->index, shape_for(spec.kind, rows_draw, columns_draw));
  for (const Companion& companion : companions_of(format, content.encoding)) {
    if (path.ends_with(companion.suffix)) return companion.encode(content);
  }
  return format.encode(content);
}

}  // namespace feedbench
