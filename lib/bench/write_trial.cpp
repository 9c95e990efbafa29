#include "bench/write_trial.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "storage/records.hpp"

namespace feedbench {
namespace {

/// Mountpoint for S3 uploads an empty file after its close has returned, and meanwhile refuses to delete it.
constexpr Bytes kTrialText = "{}\n";

void write_trial_file(Storage& storage, const std::string& path) {
  const auto output = storage.create(path, {.size = kTrialText.size()});
  output->append(kTrialText);
  output->commit();
}

void remove_trial_file(Storage& storage, const std::string& path) {
  try {
    storage.remove(path);
  } catch (const Error& error) {
    if (error.code != ErrorCode::kDenied && error.code != ErrorCode::kUnsupported) throw;
    throw failure(ErrorCode::kUnsupported, error.cause,
                  "feedbench must be able to delete its own files: allow that (Mountpoint for S3 needs "
                  "--allow-delete), and remove that file");
  }
}

void remove_after_failure(Storage& storage, const std::string& path) {
  try {
    remove_published(storage, path);
  } catch (const Error&) {
    return;  // The first failure is the one that says what is wrong.
  }
}

/// Runs `write`, and removes the file, also after a failure.
void write_and_remove(Storage& storage, const std::string& path, const std::function<void()>& write) {
  try {
    write();
  } catch (const Error&) {
    remove_after_failure(storage, path);
    throw;
  }
  remove_trial_file(storage, path);
}

}  // namespace

void try_writes(const RankContext& context, const std::string& key, std::string folder, Storage& storage) {
  const bool is_mounted = context.traits(key).mounted;
  const int rank = context.cluster().rank();
  if (context.options().checks_only && is_mounted) folder = nearest_existing(folder);
  const std::string path =
      join_path(folder, fmt::format(".feedbench-probe-{:016x}-{}", context.facts().run_seed, rank));
  if (!is_mounted) {
    // An object store publishes a record as it writes any file.
    storage.create(path, {})->commit();
    storage.remove(path);
    return;
  }
  write_and_remove(storage, path, [&] {
    write_trial_file(storage, path);
    check_stored(storage, path, kTrialText.size());
  });
  if (rank != 0) return;
  write_and_remove(storage, path, [&] {
    storage.publish(path, kTrialText);
    storage.publish(path, kTrialText);
  });
}

}  // namespace feedbench
