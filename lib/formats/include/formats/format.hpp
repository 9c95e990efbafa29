#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "config/values.hpp"
#include "formats/encoding.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// What one generated file holds: `samples` arrays of `rows` × `columns` bytes, cut from one payload stream.
struct FileContent {
  uint64_t rows = 0;
  uint64_t columns = 0;
  uint64_t samples = 0;
  uint64_t nominal_side = 0;
  Encoding encoding;
  std::string payload_name;

  [[nodiscard]] uint64_t sample_bytes() const { return rows * columns; }
  [[nodiscard]] Dims dims() const { return encoding.dims.empty() ? Dims{rows, columns} : encoding.dims; }
};

/// Which samples of a file to read, and how.
struct ReadRequest {
  std::string path;
  uint64_t samples_in_file = 0;
  uint64_t first = 0;
  uint64_t count = 0;
  uint64_t transfer_size = 0;
  bool checksums = true;
  /// Above 0: a format that always costs its whole file reads it from start to end, in pieces of this size.
  uint64_t whole_piece = 0;
  const Encoding* encoding = nullptr;  ///< That of the file, where a manifest says. It outlives the reader.
  Storage* storage = nullptr;          ///< For the files that accompany this one.
};

/// Reads samples without keeping them. Damage is an Error with the code `kDamaged` that names the file and
/// the fault. Another program's file that is sound but cannot be read is one with `kUnsupported`.
class SampleReader {
 public:
  virtual ~SampleReader() = default;

  /// Makes about one read, and returns how many of the requested samples are complete by now.
  virtual uint64_t advance() = 0;
  /// After a first sample, and for a format with `estimate_size`: the bytes of a sample once decoded.
  [[nodiscard]] virtual uint64_t sample_bytes() const { return 0; }
};

/// A file that stands beside a data file, under its name and a suffix.
struct Companion {
  std::string_view suffix;
  FileImage (*encode)(const FileContent& content);
};

/// What a format makes of its own keys.
struct FormatChoices {
  FormatOptions options;
  Strings idle_keys;  ///< Those that have no effect, given the others.
};

/// One file format: an entry of the table of formats. It never knows where its bytes live.
struct Format {
  enum class Source : uint8_t {
    kGenerated,  ///< By datagen or DLIO, under numbered names that end with the format's.
    kOwnFiles,   ///< The user's own, under any names.
    kNone,       ///< There are no files, and a sample costs no I/O.
  };
  enum class Cost : uint8_t {
    kWholeFile,  ///< Any sample costs the whole file.
    kStream,     ///< Samples follow one another from the first byte, and are read by `transfer_size`.
    kRanges,     ///< The reader seeks to its samples.
  };

  std::string name;
  Keys keys;  ///< Its own. With another format they are named in a note.
  Source source = Source::kGenerated;
  Cost cost = Cost::kWholeFile;
  Strings compressions;           ///< The values of `dataset.compression` that it takes, besides "none".
  std::string compressed_ending;  ///< What compression adds to a file's name, such as ".gz".
  bool one_sample_a_file = false;
  bool may_refuse_shape = false;  ///< `encode` can throw, so datagen tries it before it writes anything.
  std::vector<Companion> companions;

  /// The bytes of a file, on demand and at any offset. One thread uses the result at a time.
  FileImage (*encode)(const FileContent& content) = nullptr;
  /// The input must outlive the reader.
  std::unique_ptr<SampleReader> (*read)(Input& input, const ReadRequest& request) = nullptr;

  /// Null without keys. `encoding` has all but its options. Throws a usage error.
  FormatChoices (*choose)(const Values& values, const Encoding& encoding, double record_length) = nullptr;
  /// Null when a file is its samples and a fixed overhead. Otherwise about the size that `encode`
  /// would give, at a cost that does not grow with it. It never throws.
  double (*estimate_size)(const FileContent& content) = nullptr;
  /// For a format with `estimate_size`: whether this encoding stores samples as they are after all.
  bool (*is_verbatim)(const Encoding& encoding) = nullptr;
  /// The libraries that decide a file's exact bytes. Null or empty where feedbench alone does.
  std::string (*encoder_version)(const Encoding& encoding) = nullptr;
  /// Throws the usage error that `encode` would, at a cost that does not grow with the file. May be null.
  void (*check_shape)(const FileContent& content) = nullptr;
  /// Whether `read` takes files past those limits, which then hold only where feedbench makes the files.
  bool reads_any_shape = false;
};
using Formats = std::vector<Format>;

/// The formats that come with feedbench.
Formats builtin_formats();
/// By name, or by a file's ending such as "csv.gz". Throws a usage error when there is none.
const Format& find_format(const Formats& formats, std::string_view name);
/// The same for a name that was found on storage, which must be that of a format with files.
const Format& find_stored_format(const Formats& formats, std::string_view name);
/// The first that has this source. Throws a usage error when there is none.
const Format& format_of_source(const Formats& formats, Format::Source source);

/// `Format::encoder_version`, or the empty string.
std::string encoder_version(const Format& format, const Encoding& encoding);
/// Whether the size of a file follows from the shape of its samples alone.
bool has_fixed_size(const Format& format, const Encoding& encoding);
/// Whether a sound file can be smaller than its samples.
bool is_compressed(const Format& format, const Encoding& encoding);

/// `header`, then all samples as they are.
FileImage payload_image(const FileContent& content, std::string header = {});

/// Throws, as for any damage, when a file does not have the size that it was generated with.
void check_size(const std::string& path, uint64_t size, uint64_t generated);

/// How to open the file of a request.
Access access_for(const Format& format, const ReadRequest& request);

}  // namespace feedbench
