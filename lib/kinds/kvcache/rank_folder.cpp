#include "rank_folder.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/space.hpp"
#include "bench/write_trial.hpp"
#include "cluster/values.hpp"
#include "os/limits.hpp"
#include "settings.hpp"

namespace feedbench::kvcache {

RankFolder::RankFolder(RankContext& context)
    : context_(context),
      storage_(context.storage(
          kCacheDirKey, {.direct_writes = context.job().values.get<StorageSettings>().direct_saves()})),
      cache_dir_(context.job().folder(kCacheDirKey).path),
      keeps_files_(context.job().values.get<CommonSettings>().keeps_files &&
                   context.traits(kCacheDirKey).persistent),
      cache_{.folder = rank_folder(cache_dir_, context.cluster().rank()),
             .id = derive_seed(context.facts().run_seed, context.cluster().rank())} {}

void RankFolder::check() {
  Cluster& cluster = context_.cluster();
  context_.acquire_lease(kCacheDirKey, "kvcache");
  const auto try_calls = [&] {
    try {
      try_writes(context_, kCacheDirKey, cache_dir_, storage_);
    } catch (Error& error) {
      // A preset may have asked for O_DIRECT, and not the storage type.
      if (error.code == ErrorCode::kUnsupported &&
          context_.job().values.get<StorageSettings>().direct_saves())
        error.fix =
            fmt::format("choose another folder or, if it only lacks O_DIRECT, set {} and {}",
                        as_setting("reader.odirect=false"), as_setting("storage.storage_type=local_fs"));
      throw;
    }
  };
  on_rank_zero(cluster, [&] {
    if (!storage_.can_list(cache_dir_)) {
      throw failure(ErrorCode::kDenied, cache_dir_ + " may not be listed, so the cache could not be removed",
                    "allow listing in the policy of these credentials");
    }
    try_calls();
  });
  bool has_earlier_cache = false;
  collectively(cluster, [&] {
    if (cluster.rank() != 0 && context_.placement().is_host_leader()) try_calls();
    has_earlier_cache = !caches_in(storage_, cache_.folder).empty();
  });
  if (cluster.any(has_earlier_cache)) {
    context_.say(fmt::format("note: {} still holds the KV cache of an earlier job, which {} removes",
                             cache_dir_, feedbench_command("clean")));
  }
  context_.passed("the cache's folder can be written");
}

uint64_t RankFolder::ranks_sharing() {
  const bool is_local =
      decided_by_rank_zero(context_.cluster(), [&] { return context_.facts().mount.is_local(); });
  return is_local ? context_.placement().local_ranks : context_.cluster().size();
}

void RankFolder::check_room(double bytes, uint64_t files, std::string_view how_to_lower) {
  const uint64_t ranks = ranks_sharing();
  std::optional<std::string> warning;
  collectively(context_.cluster(), [&] {
    if (!context_.placement().is_host_leader()) return;
    try {
      warning = check_space(context_, kCacheDirKey, bytes * static_cast<double>(ranks), files * ranks,
                            "the KV cache");
    } catch (Error& error) {
      error.fix = fmt::format("{}, {}", how_to_lower, error.fix);
      throw;
    }
  });
  gather_each(context_.cluster(), warning, [&](int, const std::optional<std::string>& of_rank) {
    if (of_rank) context_.events().say(*of_rank, Note::Kind::kWarning);
  });
  context_.passed("there is room for the cache");
}

std::optional<uint64_t> RankFolder::share_of_free_space() {
  if (!context_.traits(kCacheDirKey).mounted) return std::nullopt;
  const uint64_t ranks = ranks_sharing();
  const bool is_in_memory = decided_by_rank_zero(
      context_.cluster(), [&] { return has({"tmpfs", "ramfs"}, context_.facts().mount.type); });
  std::optional<uint64_t> free_bytes;
  collectively(context_.cluster(), [&] {
    Activities::Watch watch(context_.activities(), cache_.folder);
    free_bytes = watch.during("looking at", [&] { return free_space(cache_.folder).bytes; });
  });
  // Such a file system may offer more than the host can spare.
  if (is_in_memory) free_bytes = std::min(free_bytes.value_or(UINT64_MAX), usable_memory() / 2);
  if (!free_bytes) return std::nullopt;
  return *free_bytes / ranks;
}

void RankFolder::with_cache(const std::function<void()>& work) {
  Cluster& cluster = context_.cluster();
  try {
    collectively(cluster, [&] {
      cache_.made_folder = !context_.traits(kCacheDirKey).mounted || !storage_.size(cache_.folder);
      cache_.write_record(storage_);
    });
    work();
  } catch (const AgreedError& cause) {
    try {
      // A job that has been stopped gets only a few seconds.
      if (cause.code == ErrorCode::kStopped && !keeps_files_)
        context_.say(fmt::format("Removing the cache's files. If any stay in {}, {} removes them", cache_dir_,
                                 feedbench_command("clean")));
      end_cache();
    } catch (const AgreedError& error) {
      context_.say(fmt::format("the cache could not be removed, which {} will do: {}",
                               feedbench_command("clean"), error.cause),
                   Note::Kind::kWarning);
    }
    throw;
  }
  end_cache();
}

void RankFolder::empty() {
  collectively(context_.cluster(), [&] { remove_contents(storage_, cache_.list(storage_)); });
}

void RankFolder::end_cache() {
  if (keeps_files_) {
    context_.say(fmt::format("The cache's files stay in {}, until {} removes them", cache_dir_,
                             feedbench_command("clean")));
    return;
  }
  context_.say("Removing the cache's files", Note::Kind::kProgress);
  empty();
  collectively(context_.cluster(), [&] { cache_.remove_record(storage_); });
}

}  // namespace feedbench::kvcache
