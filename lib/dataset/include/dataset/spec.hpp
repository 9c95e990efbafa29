#pragma once

#include <random>

#include "dataset/layout.hpp"
#include "formats/format.hpp"

namespace feedbench {

/// What decides the bytes of each file, whatever their number.
struct DatasetKind {
  std::string format;
  std::string prefix;
  Encoding encoding;
  uint64_t samples_per_file = 0;
  double record_length = 0;
  double record_length_stdev = 0;

  bool operator==(const DatasetKind&) const = default;
  void serialize(auto& archive) {
    archive(format, prefix, encoding, samples_per_file, record_length, record_length_stdev);
  }
};

struct Shape {
  uint64_t rows = 0;
  uint64_t columns = 0;
};

/// What decides every name and byte of a generated dataset.
struct DatasetSpec {
  DatasetKind kind;
  std::array<uint64_t, 2> files{};       ///< By Split.
  std::array<uint64_t, 2> subfolders{};  ///< By Split; 0 or at least 2.

  [[nodiscard]] FileSet file_set(const Formats& formats, const std::string& data_folder, Split split) const;
  [[nodiscard]] FileContent content(Split split, uint64_t index, Shape shape) const;
  [[nodiscard]] FileImage image(const Formats& formats, Split split, uint64_t index, Shape shape) const;
  /// The mean size of a file on storage, with its companions. It is an estimate where a file's content
  /// decides, and for thousands of files whose shapes differ.
  [[nodiscard]] double mean_file_size(const Formats& formats) const;
  /// Throws a usage error if the format cannot write one of the files, as far as the first 100,000 show.
  void check_shapes(const Formats& formats) const;
  [[nodiscard]] uint64_t all_files() const { return files[kTrain] + files[kValid]; }
  [[nodiscard]] std::string describe() const;

  bool operator==(const DatasetSpec&) const = default;
  void serialize(auto& archive) { archive(kind, files[0], files[1], subfolders[0], subfolders[1]); }
};

/// The shape of a sample when there is no deviation.
Shape nominal_shape(const DatasetKind& kind);

/// The shape of each file in turn, training files first. It replays NumPy's legacy normal draws from seed 10,
/// which gives the file sizes of DLIO up to version 2.0.
class ShapeDraws {
 public:
  explicit ShapeDraws(DatasetKind kind) : kind_(std::move(kind)) {}
  Shape next();

 private:
  double uniform();

  DatasetKind kind_;
  std::mt19937 generator_{10};
};

/// The file at `path` of a dataset that is never stored. Shapes follow the same distribution as in a
/// generated one, but are drawn file by file, so that none depends on the draws before it.
std::optional<FileImage> simulated_file(const Formats& formats, const DatasetSpec& spec,
                                        const std::string& data_folder, const std::string& path);

}  // namespace feedbench
