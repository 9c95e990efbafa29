#include "dataset/verify.hpp"

#include <fmt/core.h>

#include <atomic>
#include <mutex>

#include "cluster/values.hpp"
#include "dataset/manifest.hpp"
#include "dataset/own_data.hpp"
#include "survey.hpp"
#include "sweep.hpp"

namespace feedbench {
namespace {

/// Beyond this, `datagen --replace` is the way to repair.
constexpr size_t kMostOnRecord = 1'000'000;

struct Inventory {
  DatasetSpec spec;
  FileSet train;
  FileSet valid;
  std::string id;  ///< Of the manifest, if there is one.
  bool every_byte = false;
  Strings notes;

  void serialize(auto& archive) { archive(spec, train, valid, id, every_byte, notes); }
};

Inventory take_inventory(Storage& storage, const Dataset& dataset) {
  const std::string& folder = dataset.folder;
  const Formats& formats = *dataset.formats;
  Inventory found{dataset.spec};
  if (dataset.is_own_files()) {
    const OwnData own = find_own_files(storage, folder, dataset.file_list);
    found.train = own_file_set(folder, dataset.spec.kind.format, own.files);
    for (const auto& note : own.notes) found.notes.push_back("note: " + note);
  } else if (const auto manifest = read_manifest(storage, folder)) {
    const DatasetSpec& spec = manifest->spec;
    require_complete(*manifest, folder);
    const Format& format = find_stored_format(formats, spec.kind.format);
    Inventory generated{.spec = spec,
                        .train = spec.file_set(formats, folder, kTrain),
                        .valid = spec.file_set(formats, folder, kValid),
                        .id = manifest->id,
                        .every_byte = manifest->encoder == encoder_version(format, spec.kind.encoding)};
    generated.train.encoding = spec.kind.encoding;
    generated.valid.encoding = spec.kind.encoding;
    return generated;
  } else {
    found.train = best_set(dataset, storage, kTrain).value_or(FoundSet()).files;
    found.valid = best_set(dataset, storage, kValid).value_or(FoundSet()).files;
  }
  if (found.train.count == 0) throw usage_error("there is no dataset in " + folder, "check the folder");
  find_stored_format(formats, found.train.format);
  found.spec.files = {found.train.count, found.valid.count};
  return found;
}

/// Each returns the bytes that it has checked, or throws for the first fault.
uint64_t compare_bytes(Storage& storage, const std::string& path, const FileImage& image) {
  const auto input = storage.open(path, Access::kWhole);
  check_size(path, input->size(), image.size);
  storage.evict(path);
  input->select(0, image.size, kMiB);
  for (uint64_t at = 0; at < image.size;) {
    const Bytes bytes = input->next().bytes;
    if (const auto wrong = first_difference(bytes, at, image.fill))
      throw failure(ErrorCode::kDamaged,
                    fmt::format("{} is damaged: byte {} is not the one that was written", path, *wrong));
    at += bytes.size();
  }
  return image.size;
}

uint64_t read_samples(Storage& storage, const Format& format, const FileSet& files, uint64_t index,
                      uint64_t samples, bool one_pass) {
  const ReadRequest request{.path = files.path(index),
                            .samples_in_file = samples,
                            .count = samples,
                            .transfer_size = kMiB,
                            .whole_piece = one_pass ? kMiB : 0,
                            .encoding = files.encoding ? &*files.encoding : nullptr,
                            .storage = &storage};
  const auto input = storage.open(request.path, access_for(format, request));
  storage.evict(request.path);
  for (const auto reader = format.read(*input, request); reader->advance() < samples;) {
  }
  return input->size();
}

struct Fault {
  Split split = kTrain;
  uint64_t index = 0;
  Error error;

  /// Whether the error says anything against the file itself.
  [[nodiscard]] bool is_bad_file() const {
    return error.code != ErrorCode::kUnsupported && error.code != ErrorCode::kDenied;
  }
  void serialize(auto& archive) { archive(split, index, error); }
};

}  // namespace

Verified verify(Cluster& cluster, Storage& storage, const Dataset& dataset, bool one_pass,
                const std::function<void(double, const Strings&)>& report) {
  const Inventory found = decided_by_rank_zero(cluster, [&] { return take_inventory(storage, dataset); });
  if (cluster.rank() == 0 && !found.notes.empty()) report(0, found.notes);
  std::atomic<uint64_t> bytes{0};
  std::mutex mutex;
  std::vector<Fault> faults;
  const auto check = [&](const SweptFile& file) {
    const FileSet& files = file.split == kTrain ? found.train : found.valid;
    try {
      if (!found.every_byte) {
        const Format& format = find_stored_format(*dataset.formats, files.format);
        bytes += read_samples(storage, format, files, file.index, found.spec.kind.samples_per_file, one_pass);
        return;
      }
      const FileContent content = found.spec.content(file.split, file.index, file.shape);
      for (const Part& part : parts_of(*dataset.formats, files, file.index))
        bytes += compare_bytes(storage, part.path, part.encode(content));
    } catch (const Error& error) {
      const std::lock_guard lock(mutex);
      faults.push_back({file.split, file.index, error});
    }
  };

  Verified all{.files = found.spec.all_files(), .every_byte = found.every_byte};
  FileNumbers damaged;
  sweep(cluster, found.spec, check, [&](double share) {
    std::unique_lock lock(mutex);
    const std::vector<Fault> own = std::exchange(faults, {});
    lock.unlock();
    gather_each(cluster, own, [&](int, const std::vector<Fault>& theirs) {
      Strings lines;
      for (const Fault& fault : theirs) {
        lines.push_back(fault.error.cause);
        if (fault.is_bad_file()) {
          ++all.bad_files;
          if (all.bad_files <= kMostOnRecord) damaged.emplace(fault.split, fault.index);
        } else {
          if (all.unchecked_files == 0) all.first_unchecked = fault.error;
          ++all.unchecked_files;
        }
      }
      report(share, lines);
    });
  });
  gather_each(cluster, bytes.load(), [&](int, uint64_t part) { all.bytes += part; });
  if (cluster.rank() != 0 || found.id.empty()) return all;
  // A pass that could not look at every file must not withdraw an earlier record.
  if (all.unchecked_files > 0 && damaged.empty()) return all;
  try {
    write_damage(storage, dataset.folder, found.id, damaged);
    all.repairable = all.bad_files <= kMostOnRecord;
  } catch (const Error&) {
    all.repairable = false;  // A read-only dataset is still verified.
  }
  return all;
}

}  // namespace feedbench
