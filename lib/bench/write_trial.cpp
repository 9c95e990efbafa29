#include "bench/write_trial.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "storage/records.hpp"

namespace feedbench {
namespace {

/// Mountpoint for S3 uploads an empty file after its close has returned, and meanwhile refuses to delete it.
constexpr Bytes kTrialText = "{}\n";

std::string trial_path(const RankContext& context, const std::string& folder) {
  return join_path(
      folder, fmt::format(".feedbench-probe-{:016x}-{}", context.facts().run_seed, context.cluster().rank()));
}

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

bool try_writing_in_place(Storage& storage, const std::string& path) {
  const std::string sector(4 * kKiB, '\n');
  try {
    storage.extend(path, 2 * sector.size());
    const auto output = storage.write_into(path, sector.size());
    output->append(sector);
    output->commit();
    storage.sync_file(path);
    return true;
  } catch (const Error& error) {
    if (error.code != ErrorCode::kDenied && error.code != ErrorCode::kUnsupported) throw;
    return false;
  }
}

}  // namespace

void try_writes(const RankContext& context, const std::string& key, std::string folder, Storage& storage) {
  const bool is_mounted = context.traits(key).mounted;
  const int rank = context.cluster().rank();
  if (context.options().checks_only && is_mounted) folder = nearest_existing(folder);
  const std::string path = trial_path(context, folder);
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

bool can_write_in_place(RankContext& context, const std::string& key) {
  Storage& storage = context.storage(key);
  const std::string path = trial_path(context, nearest_existing(context.job().folder(key).path));
  bool is_possible = false;
  write_and_remove(storage, path, [&] {
    write_trial_file(storage, path);
    is_possible = try_writing_in_place(storage, path);
  });
  return is_possible;
}

}  // namespace feedbench
