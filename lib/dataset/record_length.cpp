#include "record_length.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace feedbench {
namespace {

/// Chance excuses no mean that is further from the record length than this factor, either way.
constexpr double kFurthestFactor = 2;
/// Shapes are drawn in order, so a later file's takes too long to work out.
constexpr uint64_t kMostDraws = 10'000'000;

bool is_within_factor(double mean, double record_length) {
  return mean <= record_length * kFurthestFactor && mean >= record_length / kFurthestFactor;
}

/// The shapes that datagen and DLIO give the files at these rising indices.
std::vector<Shape> drawn_shapes(const DatasetKind& kind, const std::vector<uint64_t>& indices,
                                uint64_t before) {
  ShapeDraws draws(kind);
  uint64_t drawn = 0;
  std::vector<Shape> shapes;
  for (const uint64_t index : indices) {
    Shape shape;
    for (; drawn <= before + index; ++drawn) shape = draws.next();
    shapes.push_back(shape);
  }
  return shapes;
}

/// The mean bytes of a sample in those files.
double drawn_mean(const DatasetKind& kind, const std::vector<uint64_t>& indices, uint64_t before) {
  double sum = 0;
  for (const Shape& shape : drawn_shapes(kind, indices, before))
    sum += static_cast<double>(shape.rows * shape.columns);
  return sum / static_cast<double>(indices.size());
}

/// How far the mean of these records may be from that of the distribution which they were drawn from. Their
/// own spread decides. The workload's can only widen that for a few files, which may be alike by chance.
double chance_of(const std::vector<double>& records, double mean, double workload_stdev) {
  constexpr double kDeviations = 4;
  // Student's t at 99.9%, for 2 to 9 records.
  constexpr std::array kFewRecords{637.0, 31.6, 12.9, 8.6, 6.9, 6.0, 5.4, 5.0};
  const auto count = static_cast<double>(records.size());
  double squares = 0;
  for (const double record : records) squares += std::pow(record - mean, 2);
  const double deviation = std::sqrt(squares / count);
  const double by_workload = kDeviations * std::max(deviation, workload_stdev) / std::sqrt(count);
  if (records.size() == 1) return by_workload;
  const size_t entry = records.size() - 2;
  const double factor = entry < kFewRecords.size() ? kFewRecords.at(entry) : kDeviations;
  return std::min(by_workload, factor * deviation / std::sqrt(count - 1));
}

/// The format's key that has its default on storage, and makes the workload's files plain bytes.
std::optional<Mismatch> encoding_mismatch(const Dataset& dataset) {
  const Format& format = dataset.format();
  const bool verbatim = format.is_verbatim != nullptr && format.is_verbatim(dataset.spec.kind.encoding);
  if (!verbatim || format.keys.empty()) return std::nullopt;
  const Key& key = format.keys.front();
  return Mismatch{
      .key = key.name.substr(key.name.find('.') + 1), .found = key.fallback, .wanted = "raw bytes"};
}

/// Learns the length of each file's records.
class RecordGauge {
 public:
  RecordGauge(const Dataset& dataset, Storage& storage, const FileSet& files, bool one_pass)
      : format_(dataset.format()),
        kind_(dataset.spec.kind),
        storage_(storage),
        files_(files),
        one_pass_(one_pass),
        samples_(static_cast<double>(kind_.samples_per_file)) {
    if (!goes_by_size()) return;
    const Shape shape = nominal_shape(kind_);
    const auto size = static_cast<double>(dataset.spec.image(*dataset.formats, kTrain, 0, shape).size);
    framing_ = size - (static_cast<double>(shape.rows * shape.columns) * samples_);
  }

  /// Otherwise it takes a read of each file.
  [[nodiscard]] bool goes_by_size() const { return has_fixed_size(format_, kind_.encoding); }

  [[nodiscard]] double record_of(uint64_t index) const {
    if (!goes_by_size()) return read_first_sample(index);
    return (static_cast<double>(size_of(storage_, files_.path(index))) - framing_) / samples_;
  }

  /// For sides that are rounded down, and for headers and labels that other writers make longer or leave out.
  [[nodiscard]] double rounding() const {
    const double side = std::floor(std::sqrt(kind_.record_length));
    return (3 * side) + (std::max(64.0, framing_ / 2) / samples_) + 8;
  }

  /// Returns the bytes of that sample once decoded, or 0 where the format does not say.
  double read_first_sample(uint64_t index) const {
    const ReadRequest request{.path = files_.path(index),
                              .samples_in_file = kind_.samples_per_file,
                              .count = 1,
                              .transfer_size = kMiB,
                              .whole_piece = one_pass_ ? kMiB : 0,
                              .storage = &storage_};
    const auto input = storage_.open(request.path, access_for(format_, request));
    const auto reader = format_.read(*input, request);
    while (reader->sample_bytes() == 0 || format_.cost != Format::Cost::kRanges) {
      if (reader->advance() > 0) break;
    }
    return static_cast<double>(reader->sample_bytes());
  }

  /// Finds files that are not supported before the run does, unless that would bring much into the cache.
  void try_first_file() const {
    constexpr double kLargestTry = 16 * kMiB;
    const double samples_read = format_.cost == Format::Cost::kWholeFile ? samples_ : 1;
    if (goes_by_size() && kind_.record_length * samples_read <= kLargestTry) read_first_sample(0);
  }

 private:
  const Format& format_;
  const DatasetKind& kind_;
  Storage& storage_;
  const FileSet& files_;
  bool one_pass_;
  double samples_;
  double framing_ = 0;  ///< The bytes of a file that are not its samples.
};

}  // namespace

std::vector<uint64_t> spread(uint64_t count, uint64_t most) {
  std::vector<uint64_t> indices(std::min(most, count));
  for (uint64_t i = 1; i < indices.size(); ++i) indices[i] = i * (count - 1) / (indices.size() - 1);
  return indices;
}

uint64_t size_of(Storage& storage, const std::string& path) {
  const auto size = storage.size(path);
  if (!size)
    throw failure(ErrorCode::kNotFound, path + " is missing",
                  "check that this host mounts the dataset at that path, or repeat the datagen command");
  return *size;
}

std::optional<Mismatch> size_mismatch(const Dataset& dataset, const DatasetSpec& stored) {
  constexpr uint64_t kMostShapes = 4096;
  constexpr double kLeastShare = 0.9;
  const DatasetKind& wanted = dataset.spec.kind;
  const DatasetKind& kind = stored.kind;
  if (kind.record_length_stdev > 0 && kind.record_length_stdev != wanted.record_length_stdev) {
    const uint64_t files = std::min(dataset.spec.files[kTrain], kMostShapes);
    if (!is_within_factor(drawn_mean(kind, spread(files, files), 0), kind.record_length)) {
      return Mismatch{.key = "record_length_stdev",
                      .found = fmt::format("{}", kind.record_length_stdev),
                      .wanted = fmt::format("{}", wanted.record_length_stdev)};
    }
  }
  if (kind.encoding == wanted.encoding) return std::nullopt;
  DatasetSpec as_wanted = stored;
  as_wanted.kind.encoding = wanted.encoding;
  const Formats& formats = *dataset.formats;
  const bool smaller = stored.mean_file_size(formats) < kLeastShare * as_wanted.mean_file_size(formats);
  return smaller ? encoding_mismatch(dataset) : std::nullopt;
}

void check_drawn_sizes(const Dataset& dataset, const DatasetSpec& stored, Storage& storage, uint64_t used) {
  constexpr uint64_t kQuickDraws = 100'000;
  constexpr uint64_t kLooks = 4;
  if (stored.kind.record_length_stdev == 0 || !has_fixed_size(dataset.format(), stored.kind.encoding)) return;
  const FileSet files = stored.file_set(*dataset.formats, dataset.folder, kTrain);
  const std::vector<uint64_t> indices = spread(std::min(used, kQuickDraws), kLooks);
  const std::vector<Shape> shapes = drawn_shapes(stored.kind, indices, 0);
  for (size_t i = 0; i < indices.size(); ++i) {
    const std::string path = files.path(indices[i]);
    check_size(path, size_of(storage, path),
               stored.image(*dataset.formats, kTrain, indices[i], shapes[i]).size);
  }
}

void check_record_length(const Dataset& dataset, Storage& storage, const ListedFiles& files, bool one_pass) {
  const DatasetKind& kind = dataset.spec.kind;
  const RecordGauge gauge(dataset, storage, files.set, one_pass);
  // A size costs a look, and a header a read.
  const uint64_t headers = kind.record_length_stdev > 0 ? 8 : 2;
  const std::vector<uint64_t> indices = spread(files.used, gauge.goes_by_size() ? 64 : headers);
  std::vector<double> records;
  double mean = 0;
  for (const uint64_t index : indices) {
    records.push_back(gauge.record_of(index));
    mean += records.back() / static_cast<double>(indices.size());
  }
  const auto is_near = [&](double value, double other, double chance) {
    return std::abs(value - other) <= gauge.rounding() + chance;
  };
  const double chance =
      is_within_factor(mean, kind.record_length) ? chance_of(records, mean, kind.record_length_stdev) : 0;
  const bool can_draw = kind.record_length_stdev > 0 && files.before + files.used <= kMostDraws;
  if (is_near(mean, kind.record_length, chance) ||
      (can_draw && is_near(mean, drawn_mean(kind, indices, files.before), 0))) {
    gauge.try_first_file();
    return;
  }
  // Damage, another number of samples or another encoding would be the better explanation.
  const auto smallest = std::ranges::min_element(records) - records.begin();
  const double decoded = gauge.read_first_sample(indices.at(smallest));
  const auto encoding = encoding_mismatch(dataset);
  if (encoding && decoded > records.at(smallest) && is_within_factor(decoded, kind.record_length))
    throw mismatch_error(files.set.folder, {*encoding});
  throw mismatch_error(files.set.folder,
                       {{.key = "record_length",
                         .found = fmt::format("{}", std::max<int64_t>(std::llround(mean), 1)),
                         .wanted = fmt::format("{}", kind.record_length)}});
}

}  // namespace feedbench
