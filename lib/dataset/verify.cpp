#include "dataset/verify.hpp"

#include <fmt/format.h>

#include <atomic>
#include <mutex>

#include "base/advice.hpp"
#include "cluster/values.hpp"
#include "dataset/manifest.hpp"
#include "dataset/own_data.hpp"
#include "file_parts.hpp"
#include "for_each_file.hpp"
#include "formats/read_errors.hpp"
#include "scan_listing.hpp"

namespace feedbench {
namespace {

/// The most files in the record of damaged files. Beyond this, `datagen --replace` is the way to repair.
constexpr size_t kMostOnRecord = 1'000'000;
/// The size of each read.
constexpr uint64_t kVerifyReadBytes = kMiB;

/// The files to check, as rank 0 finds them.
struct FilesToVerify {
  DatasetSpec spec;  ///< The manifest's, or else the workload's with the numbers of files that were found.
  FileSet train;
  FileSet valid;
  std::string manifest_id;  ///< Empty without a manifest.
  bool every_byte = false;  ///< Whether this build can produce the files' exact bytes, to compare with.
  Strings notes;            ///< Lines for the user.

  void serialize(auto& archive) { archive(spec, train, valid, manifest_id, every_byte, notes); }
};

FilesToVerify files_of_manifest(const Dataset& dataset, const Manifest& manifest) {
  require_complete(manifest, dataset.folder);
  const Formats& formats = *dataset.formats;
  const DatasetSpec& spec = manifest.spec;
  const Format& format = find_stored_format(formats, spec.kind.format);
  FilesToVerify found{.spec = spec,
                      .train = spec.file_set(formats, dataset.folder, kTrain),
                      .valid = spec.file_set(formats, dataset.folder, kValid),
                      .manifest_id = manifest.id,
                      .every_byte = manifest.encoder == encoder_version(format, spec.kind.encoding)};
  for (FileSet* files : {&found.train, &found.valid}) {
    files->encoding = spec.kind.encoding;
    files->uneven = spec.kind.has_uneven_samples();
  }
  return found;
}

FilesToVerify find_files_to_verify(Storage& storage, const Dataset& dataset) {
  const std::string& folder = dataset.folder;
  FilesToVerify found{.spec = dataset.spec};
  std::optional<OwnData> own;
  if (dataset.is_own_files()) {
    own = find_own_files(storage, dataset);
  } else {
    const std::optional<Manifest> manifest = read_manifest(storage, folder);
    if (manifest) return files_of_manifest(dataset, *manifest);
    found.train = find_closest_set(dataset, storage, kTrain).value_or(FoundSet()).files;
    found.valid = find_closest_set(dataset, storage, kValid).value_or(FoundSet()).files;
    found.train.read_options = dataset.read_options;
    found.valid.read_options = dataset.read_options;
    if (found.train.count == 0 && dataset.may_be_counted()) own = find_recognized_files(storage, dataset);
  }
  if (own) {
    found.train = own_file_set(dataset, own->files);
    found.valid = {};
    for (const auto& note : own->notes) found.notes.push_back("note: " + note);
    for (const auto& remark : own->remarks) found.notes.push_back("note: " + remark);
  }
  if (found.train.count == 0) {
    throw usage_error(
        "there is no dataset in " + folder,
        "check the folder; for files of your own, give the workload that `feedbench describe FOLDER` drafts" +
            by_program(", and for a model, -w load-model", ""));
  }
  // This throws for an unknown format once, where otherwise each file would be reported.
  find_stored_format(*dataset.formats, found.train.format);
  found.spec.files = {found.train.count, found.valid.count};
  return found;
}

/// Compares a file with the bytes that it should have. Returns its size, or throws for the first fault.
uint64_t compare_bytes(Storage& storage, const std::string& path, const FileImage& expected) {
  const auto input = storage.open(path, Access::kWhole);
  check_size(path, input->size(), expected.size);
  storage.evict(path);
  input->select(0, expected.size, kVerifyReadBytes);
  uint64_t offset = 0;
  while (offset < expected.size) {
    const Bytes bytes = input->next().bytes;
    const std::optional<uint64_t> wrong_byte = first_difference(bytes, offset, expected.fill);
    if (wrong_byte) {
      throw failure(ErrorCode::kDamaged,
                    fmt::format("{} is damaged: byte {} is not the one that was written", path, *wrong_byte));
    }
    offset += bytes.size();
  }
  return expected.size;
}

/// Checks the structure and the checksums of a file that should have `samples`, unless it is the user's own.
/// Returns the file's size, or throws for the first fault.
uint64_t read_all_samples(Storage& storage, const Format& format, const FileSet& files, uint64_t index,
                          uint64_t samples, bool one_pass) {
  ReadRequest request = files.request(index, samples, storage);
  request.transfer_size = kVerifyReadBytes;
  request.whole_piece = one_pass && !request.is_own ? kVerifyReadBytes : 0;
  const auto input = storage.open(request.path, access_for(format, request));
  storage.evict(request.path);
  if (format.check != nullptr) {
    const uint64_t found = format.check(*input, request);
    if (!request.is_own && found != samples)
      throw wrong_sample_count(request, found,
                               format.row_groups == nullptr ? Truncation::kPossible : Truncation::kRuledOut);
    return input->size();
  }
  if (request.is_own && format.count != nullptr && !format.rows_may_be_samples) {
    request.samples_in_file = format.count(request, input->size()).samples;
    request.count = request.samples_in_file;
    if (request.count == 0) return input->size();
  }
  const auto reader = format.read(*input, request);
  uint64_t samples_read = 0;
  while (samples_read < request.count) samples_read = reader->advance();
  return input->size();
}

/// Why one file has not passed its check.
struct FileFault {
  Split split = kTrain;
  uint64_t index = 0;
  Error error;

  /// False when the error says nothing against the file itself, which is then only unchecked.
  [[nodiscard]] bool is_bad_file() const {
    return error.code != ErrorCode::kUnsupported && error.code != ErrorCode::kDenied;
  }
  void serialize(auto& archive) { archive(split, index, error); }
};

/// Checks one rank's files, and collects their faults. Any number of threads may call it at once.
class FileChecker {
 public:
  /// All arguments must outlive the checker.
  FileChecker(Storage& storage, const Formats& formats, const FilesToVerify& found, bool one_pass)
      : storage_(storage), formats_(formats), found_(found), one_pass_(one_pass) {}

  /// Checks a file. An Error is kept for `take_faults`, and not thrown.
  void check(const DatasetFile& file) {
    const FileSet& files = file.split == kTrain ? found_.train : found_.valid;
    try {
      if (found_.every_byte) {
        const FileContent content = found_.spec.content(file.split, file.index, file.shape);
        for (const FilePart& part : parts_of(formats_, content.encoding, files, file.index))
          sound_bytes_ += compare_bytes(storage_, part.path, part.encode(content));
      } else {
        const Format& format = find_stored_format(formats_, files.format);
        const uint64_t samples = found_.spec.samples_in(file.split, file.index);
        sound_bytes_ += read_all_samples(storage_, format, files, file.index, samples, one_pass_);
      }
    } catch (const Error& error) {
      const std::lock_guard lock(mutex_);
      faults_.push_back({.split = file.split, .index = file.index, .error = error});
    }
  }

  /// Hands over the faults that have been found since the last call.
  std::vector<FileFault> take_faults() {
    const std::lock_guard lock(mutex_);
    return std::exchange(faults_, {});
  }

  [[nodiscard]] uint64_t sound_bytes() const { return sound_bytes_; }

 private:
  Storage& storage_;
  const Formats& formats_;
  const FilesToVerify& found_;
  bool one_pass_;
  std::atomic<uint64_t> sound_bytes_{0};
  std::mutex mutex_;  ///< Guards `faults_`.
  std::vector<FileFault> faults_;
};

/// Counts a fault in the result, and adds a bad file to `damaged` while the record has room.
void count_fault(const FileFault& fault, VerificationResult& result, FileIndices& damaged) {
  if (fault.is_bad_file()) {
    ++result.bad_files;
    if (result.bad_files <= kMostOnRecord) damaged.emplace(fault.split, fault.index);
  } else {
    if (result.unchecked_files == 0) result.first_unchecked = fault.error;
    ++result.unchecked_files;
  }
}

}  // namespace

StorageLoad verification_load() { return {.readers = kThreadsPerRank}; }

FileSet training_files_to_verify(Storage& storage, const Dataset& dataset) {
  return find_files_to_verify(storage, dataset).train;
}

VerificationResult verify(Cluster& cluster, Storage& storage, const Dataset& dataset, bool one_pass,
                          const VerificationReport& report) {
  FilesToVerify found = decided_by_rank_zero(cluster, [&] { return find_files_to_verify(storage, dataset); });
  found.train = dataset.in_own_folder(found.train, kTrain);
  found.valid = dataset.in_own_folder(found.valid, kValid);
  if (cluster.rank() == 0 && !found.notes.empty()) report(0, found.notes);

  FileChecker checker(storage, *dataset.formats, found, one_pass);
  VerificationResult result{.files = found.spec.all_files(), .every_byte = found.every_byte};
  FileIndices damaged;
  const auto check_file = [&](const DatasetFile& file) { checker.check(file); };
  // Rank 0 collects every rank's new faults twice a second, so that the user sees them as they are found.
  const auto gather_faults = [&](double share_done) {
    const std::vector<FileFault> own_faults = checker.take_faults();
    gather_each(cluster, own_faults, [&](int /*rank*/, const std::vector<FileFault>& faults) {
      Strings lines;
      for (const FileFault& fault : faults) {
        lines.push_back(fault.error.cause);
        count_fault(fault, result, damaged);
      }
      report(share_done, lines);
    });
  };
  for_each_file(cluster, found.spec, check_file, gather_faults);
  gather_each(cluster, checker.sound_bytes(), [&](int /*rank*/, uint64_t bytes) { result.bytes += bytes; });

  if (cluster.rank() != 0 || found.manifest_id.empty()) return result;
  // A check that could not look at every file must not remove an earlier record of damaged files.
  if (result.unchecked_files > 0 && damaged.empty()) return result;
  try {
    write_damage(storage, dataset.folder, found.manifest_id, damaged);
    result.repairable = result.bad_files <= kMostOnRecord;
  } catch (const Error&) {
    result.repairable = false;  // A read-only dataset is still verified.
  }
  return result;
}

}  // namespace feedbench
