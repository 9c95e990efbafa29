#pragma once

// File formats: how samples become the bytes of a file, and how such a file is read and checked. A format
// writes by giving a FileImage and reads through an Input, so it never knows where its bytes are stored.
// Any number of threads may call these functions at once. A FileImage or a SampleReader is for one thread at
// a time.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "config/values.hpp"
#include "formats/encoding.hpp"
#include "formats/index_cache.hpp"
#include "formats/size_distribution.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// In bytes: the longest record length, and the largest size that is drawn for a sample.
constexpr uint64_t kLargestSample = 64 * kGiB;

/// What one generated file holds: `samples` arrays of `rows` × `columns` bytes, cut from one payload stream.
struct FileContent {
  uint64_t rows = 0;
  uint64_t columns = 0;
  uint64_t samples = 0;
  /// The square root of the dataset's mean record length, rounded down. Unlike `rows` and `columns`, it is
  /// the same in every file.
  uint64_t nominal_side = 0;
  Encoding encoding;
  std::string payload_name;  ///< The name of the Payload that gives the samples' bytes.
  /// If it is set, a format whose samples may differ in size draws each size from it, and ignores the shape.
  SizeDistribution sample_sizes;

  /// The bytes of one sample before it is encoded.
  [[nodiscard]] uint64_t sample_bytes() const { return rows * columns; }
  /// Only with `sample_sizes`: the seeds of the samples' draws derive from this one.
  [[nodiscard]] uint64_t seed_of_sizes() const { return seed_of_text(payload_name); }
  /// The shape of one sample, in elements.
  [[nodiscard]] Dims dims() const { return encoding.dims.empty() ? Dims{rows, columns} : encoding.dims; }
};

/// The bytes of a file's sample where each has its own. `seed` is the file's `FileContent::seed_of_sizes`.
inline uint64_t draw_sample_size(const SizeDistribution& sizes, uint64_t seed, uint64_t sample) {
  return sizes.draw(derive_seed(seed, sample), kLargestSample);
}

/// Which samples of a file to read, and how.
struct ReadRequest {
  std::string path;              ///< The file's path, for messages and for finding its companions.
  uint64_t samples_in_file = 0;  ///< How many samples the workload says the file holds. At least 1.
  uint64_t first = 0;            ///< The number of the first sample to read, counted from 0.
  uint64_t count = 0;            ///< How many samples to read. They must all lie in the file.
  /// Bytes of each read, for a format whose cost is `kStream`. With 0, each record's header is one read and
  /// the rest of the record is another.
  uint64_t transfer_size = 0;
  bool checksums = true;  ///< Whether to verify the checksums of the samples' bytes, where a format has them.
  /// Above 0, a format whose cost is `kWholeFile` reads in one pass from start to end, in reads of this many
  /// bytes. With 0, the format chooses the size and the order of its reads.
  uint64_t whole_piece = 0;
  /// The file's encoding if a manifest says that feedbench generated the file, and otherwise null. It must
  /// outlive the reader.
  const Encoding* encoding = nullptr;
  /// Where the file's companions are opened. It must outlive the reader. May be null for a format with none.
  Storage* storage = nullptr;
  /// The byte at which sample `first` starts, as `Format::locate` has found it. 0 when that is not known.
  uint64_t first_offset = 0;
  /// The samples may differ in size, or the file may be compressed. Without it a reader first tries equal
  /// sizes.
  bool uneven = false;
  /// The file is the user's own, and `samples_in_file` has come from `Format::count`.
  bool is_own = false;
  bool is_newly_opened = true;  ///< False where an earlier reader has used the same Input.
  /// `FormatChoices::read_options`, which must outlive the reader. Null stands for none.
  const FormatOptions* options = nullptr;
  IndexCache* indexes = nullptr;  ///< Where a reader keeps a file's index for the next. May be null.

  /// As `option_or`.
  template <class T>
  [[nodiscard]] T option(const std::string& name, const T& fallback) const {
    return options == nullptr ? fallback : option_or(*options, name, fallback);
  }
};

/// Reads and checks the samples of one request, and keeps none of their bytes.
///
/// Making a reader and `advance` both throw an Error that names the file. Its code is `kDamaged` for damage,
/// and `kUnsupported` for another program's file that is sound but that feedbench cannot read. Errors of the
/// Input pass through. After any error the reader can only be destroyed.
class SampleReader {
 public:
  virtual ~SampleReader() = default;

  /// Makes about one read, and returns how many of the requested samples are complete by now. Call it until
  /// it returns the request's `count`, and not again.
  virtual uint64_t advance() = 0;
  /// The bytes of one sample once it is decoded. Formats with `estimate_size` know it after their first
  /// complete sample. Other formats return 0.
  [[nodiscard]] virtual uint64_t sample_bytes() const { return 0; }
  /// After the first complete sample: whether the file should have been read as `ReadRequest::uneven`.
  [[nodiscard]] virtual bool is_uneven() const { return false; }
};

/// What counting has found in one file, or in several.
struct Census {
  uint64_t samples = 0;
  double bytes = 0;          ///< Of the samples, as far as a job reads them, and without their framing.
  double squared_bytes = 0;  ///< The sum of the squares of the samples' bytes, for their deviation.
  /// For one file whose samples are the rows of an array: the elements in a row. Otherwise 0.
  uint64_t row_elements = 0;

  /// Adds `count` samples, which share `all_bytes` equally.
  void add(uint64_t count, double all_bytes) {
    if (count == 0) return;
    samples += count;
    bytes += all_bytes;
    squared_bytes += all_bytes * all_bytes / static_cast<double>(count);
  }
  /// The census of a file whose samples share `all_bytes` equally.
  static Census of(uint64_t count, uint64_t all_bytes) {
    Census census;
    census.add(count, static_cast<double>(all_bytes));
    return census;
  }
  void serialize(auto& archive) { archive(samples, bytes, squared_bytes, row_elements); }
};

/// Samples that can only be fetched together, and the range of the file from their first chosen column to
/// their last.
struct RowGroup {
  uint64_t samples = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
};
using RowGroups = std::vector<RowGroup>;

/// A file whose format is not known yet.
struct UnknownFile {
  std::string path;
  uint64_t size = 0;
  std::string start;  ///< Its first 4 KiB, or all of it.
  Storage* storage = nullptr;
};

/// A file that belongs to a data file, such as an index.
struct Companion {
  std::string suffix;                                   ///< Its name is the data file's name and this suffix.
  std::function<FileImage(const FileContent&)> encode;  ///< Gives its bytes, from the data file's content.
  bool replaces_ending = false;  ///< The data file's name loses its last dot and what follows.

  /// Its path beside the data file.
  [[nodiscard]] std::string path_beside(const std::string& data_path) const;
};

/// What a format makes of the values of its own keys.
struct FormatChoices {
  FormatOptions options;     ///< For `Encoding::options`.
  Strings ineffective_keys;  ///< The format's keys that have no effect, given the values of the others.
  /// What a job reads of the files, such as the columns. No manifest stores them.
  FormatOptions read_options;
  /// Above 0, the bytes of every sample, in place of the record length and all keys that vary it.
  uint64_t record_length = 0;
  uint64_t read_length = 0;  ///< Above 0, the bytes of a sample that `read_options` leave to be read.
};

/// One file format: an entry of the table of formats.
struct Format {
  /// Where a dataset's files come from.
  enum class Source : uint8_t {
    kGenerated,  ///< From datagen or DLIO, under numbered names, or else from the user, under any.
    kOwnFiles,   ///< They are always the user's own.
    kNone,       ///< There are no files, and a sample costs no I/O.
  };
  /// What must be read to get one sample.
  enum class Cost : uint8_t {
    kWholeFile,  ///< Any sample costs the whole file.
    kStream,     ///< Samples follow one another from the first byte, and are read by `transfer_size`.
    kRanges,     ///< The reader seeks to its samples.
  };

  std::string name;  ///< The value of `dataset.format` that chooses it.
  Keys keys;         ///< Its own keys. A job with another format names them in a note.
  Source source = Source::kGenerated;
  Cost cost = Cost::kWholeFile;
  Strings compressions;            ///< The values of `dataset.compression` that it takes, besides "none".
  std::string compressed_ending;   ///< What compression adds to a file's name, such as ".gz".
  bool one_sample_a_file = false;  ///< Whether a file always holds exactly one sample.
  bool may_refuse_shape = false;   ///< `encode` can throw, so datagen tries it before it writes anything.
  bool writes_text = false;        ///< Its samples become digits, so no file has their plain bytes.
  bool always_streamed = false;    ///< No loader seeks to its samples, even where they are equal in size.
  bool has_exact_samples = false;  ///< A sample has the record length itself, and not the square below it.
  /// A file is cut into samples only when it is read, by the read options, so its count is never recorded.
  bool cuts_samples_when_read = false;
  /// The user's own file is one sample if the workload says 1, and otherwise has a sample in each row of its
  /// array.
  bool rows_may_be_samples = false;
  std::string ending;       ///< Of generated files' names, without the dot. Empty means `name`.
  Strings own_endings;      ///< That users' files usually have, in lower case and with the dot. Empty if they
                            ///< have any.
  Strings usual_reader;     ///< The KEY=VALUE settings with which the library that usually reads it does so.
  Strings layout_options;   ///< Options that a workload need not repeat in order to read the files.
  std::string sample_rule;  ///< What makes a sample, where a file with content can lack it: "member named …".
  std::string guess;  ///< For the user: what `describe` must assume of such files, and how to correct it.
  std::vector<Companion> companions;
  /// In place of `companions`, where they depend on the format's options. May be null.
  std::vector<Companion> (*companions_for)(const Encoding& encoding) = nullptr;

  /// Gives the bytes of a file, on demand and at any offset. The result does not refer to `content`. Throws a
  /// usage error for a shape that the format cannot hold. Null for a format without files.
  FileImage (*encode)(const FileContent& content) = nullptr;
  /// Makes a reader, which may read from `input` at once. `input` must outlive the reader, and the request is
  /// copied. Null for a format without files.
  std::unique_ptr<SampleReader> (*read)(Input& input, const ReadRequest& request) = nullptr;

  /// Turns the values of the format's keys into options. `encoding` is complete but for its options, and
  /// `record_length` is the mean bytes of a sample. Throws a usage error for values that contradict each
  /// other. Null for a format without keys.
  FormatChoices (*choose)(const Values& values, const Encoding& encoding, double record_length) = nullptr;
  /// Gives about the size in bytes that `encode` would, at a cost that does not grow with the file. It never
  /// throws. Null when a file is its samples and a fixed overhead, so that `encode` gives the size cheaply.
  double (*estimate_size)(const FileContent& content) = nullptr;
  /// For a format with `estimate_size`: whether this encoding stores the samples as plain bytes after all.
  /// May be null.
  bool (*is_verbatim)(const Encoding& encoding) = nullptr;
  /// Names the libraries, with their versions, that decide a file's exact bytes. Null or empty where
  /// feedbench alone decides them.
  std::string (*encoder_version)(const Encoding& encoding) = nullptr;
  /// Throws the usage error that `encode` would, at a cost that does not grow with the file. May be null.
  void (*check_shape)(const FileContent& content) = nullptr;
  /// Whether `read` takes files that `check_shape` refuses. The limits then apply only where feedbench makes
  /// the files.
  bool reads_any_shape = false;
  /// Whether `encode` takes long for a content that it has not just had. May be null.
  bool (*is_slow_to_lay_out)(const FileContent& content) = nullptr;

  // For files that feedbench has not written. These throw as a reader does.

  /// Counts the samples of the request's file, which has `size` bytes, with as few reads as it can. The
  /// request's `samples_in_file` is only what the workload says. Null where a file is one sample.
  Census (*count)(const ReadRequest& request, uint64_t size) = nullptr;
  /// Reads and checks all of a file, and returns its number of samples. Null where `read` checks as much.
  uint64_t (*check)(Input& input, const ReadRequest& request) = nullptr;
  /// Finds the `ReadRequest::first_offset` of a request, which is 0 in a compressed file. Null where a reader
  /// finds any sample at little cost.
  uint64_t (*locate)(Input& input, const ReadRequest& request) = nullptr;
  /// Reads the file's row groups, in order, and checks its number of samples. Null for a format without them.
  RowGroups (*row_groups)(Input& input, const ReadRequest& request) = nullptr;
  /// If the file has this format: the KEY=VALUE settings that follow from it, such as its compression. May be
  /// null.
  std::optional<Strings> (*recognize)(const UnknownFile& file) = nullptr;
  /// The KEY=VALUE settings that `choose` needs to give the record length of this encoding again. May be
  /// null.
  Strings (*keys_for)(const Encoding& encoding) = nullptr;

  /// The ending of a generated file's name, without the first dot: "csv.gz".
  [[nodiscard]] std::string file_ending(bool compressed) const {
    return (ending.empty() ? name : ending) + (compressed ? compressed_ending : "");
  }
};
using Formats = std::vector<Format>;

/// The table of the formats that come with feedbench.
Formats builtin_formats();
/// Finds a format in `formats` by its name, or by a file's ending such as "csv.gz". Throws a usage error when
/// there is none.
const Format& find_format(const Formats& formats, std::string_view name);
/// Finds the format of stored files in `formats`, by its name or by their ending. Throws a usage error when
/// there is none, or when that format has no files.
const Format& find_stored_format(const Formats& formats, std::string_view name);
/// The first entry of `formats` that has this source. Throws a usage error when there is none.
const Format& format_of_source(const Formats& formats, Format::Source source);

/// The companions of a generated file.
std::vector<Companion> companions_of(const Format& format, const Encoding& encoding);

/// Whether a name has one of the lower-case `endings`, in any letter case.
bool has_ending(std::string_view name, const Strings& endings);

/// The libraries that decide the exact bytes of such files, as in "zlib 1.2.13". Empty when there are none.
std::string encoder_version(const Format& format, const Encoding& encoding);
/// Whether the size of a file follows from the shape of its samples alone.
bool has_fixed_size(const Format& format, const Encoding& encoding);
/// Whether a sound file can be smaller than its samples.
bool is_compressed(const Format& format, const Encoding& encoding);
/// Whether counting a file's samples takes a pass over it.
inline bool is_read_through_to_count(const Format& format) {
  return format.cost == Format::Cost::kStream || format.writes_text;
}
/// Whether a file has its samples' own bytes, which can therefore be given a `Reduction`.
bool holds_plain_samples(const Format& format, const Encoding& encoding);

/// The image of a file that holds `header`, and then all samples as plain bytes, end to end.
FileImage payload_image(const FileContent& content, std::string header = {});

/// Throws `kDamaged`, naming `path`, unless the file's `size` is the size that it was `generated` with. Both
/// are in bytes.
void check_size(const std::string& path, uint64_t size, uint64_t generated);

/// How to open the file of a request: `kWhole` if all of the file will be read, and otherwise `kRanges`.
Access access_for(const Format& format, const ReadRequest& request);

}  // namespace feedbench
