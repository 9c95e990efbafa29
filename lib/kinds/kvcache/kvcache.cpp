// The kind's entry in the table, and the settings that follow from others.

#include "kinds/kvcache.hpp"

#include <fmt/format.h>

#include "base/advice.hpp"
#include "bench/duration.hpp"
#include "bench/registry.hpp"
#include "block_summary.hpp"
#include "loads.hpp"
#include "mlperf_results.hpp"
#include "removal.hpp"
#include "suite_guide.hpp"

namespace feedbench {
namespace kvcache {
namespace {

constexpr const char* kUsualSeconds = "60";

Strings block_keys() { return names_of(keys_of<BlockSettings>() + keys_of<ConversationSettings>()); }

/// The job must be resolved.
bool has_blocks(const Job& job) {
  return job.values.get<CommonSettings>().load == CommonSettings::Load::kBlocks;
}

Strings those_set(const Resolver& resolver, Strings keys) {
  std::erase_if(keys, [&](const std::string& key) { return !resolver.is_set(key); });
  return keys;
}

void resolve_mlperf_load(Resolver& resolver) {
  Values& values = resolver.values();
  const Strings foreign_keys = those_set(resolver, block_keys());
  if (!foreign_keys.empty()) {
    throw usage_error("MLPerf's load has no use for " + listed(foreign_keys, "or"),
                      "leave that out, or take the workload kvcache-blocks");
  }
  values.set(kOwnKeysKey,
             join(those_set(resolver, {kModelKey, kUsersKey, kCpuTierKey, kConcurrentWritesKey}), " "));
  if (values.get<DurationSettings>().seconds == 0) values.set(kDurationKey, kUsualSeconds);
}

/// Serving stacks that use O_DIRECT do so for their writes too, which only the storage type can ask for.
void resolve_direct_io(Resolver& resolver, const BackendTraits& traits) {
  Values& values = resolver.values();
  const bool user_has_chosen = resolver.is_set("reader.odirect");
  const bool is_direct = values.get<StorageSettings>().direct() ||
                         (!user_has_chosen && stack_of(values.get<BlockSettings>().preset).is_direct);
  if (is_direct && traits.mounted) values.set("storage.storage_type", "direct_fs");
}

void resolve_block_load(Resolver& resolver, const BackendTraits& traits) {
  Values& values = resolver.values();
  if (resolver.is_set(kCpuTierKey) && values.get<UserSettings>().cpu_tier_gib > 0)
    throw usage_error("the cache of blocks has no memory tier",
                      "leave out " + by_program("--cpu-mem-gb and kvcache.cpu_mem_gb", kCpuTierKey));
  resolver.ignore(names_of(keys_of<UserSettings>()));
  resolve_direct_io(resolver, traits);
  const auto settings = values.get<BlockSettings>();
  if (!settings.trace.empty()) {
    resolver.ignore(names_of(keys_of<ConversationSettings>()));
    return;
  }
  if (settings.request_rate == 0) values.set(kRequestRateKey, "2");
  if (!resolver.is_set(kTargetKey) && settings.speedup > 0) values.set(kTargetKey, "2");
  if (values.get<DurationSettings>().seconds == 0) values.set(kDurationKey, kUsualSeconds);
}

/// Above all, the folder of a dataset is not that of a cache.
void ignore_training_keys(Resolver& resolver) {
  const Strings followed = names_of(keys_of<StorageSettings>());
  for (const Key& key : resolver.registry().keys().keys()) {
    const std::string section = key.name.substr(0, key.name.find('.'));
    const bool is_of_training =
        has({"dataset", "reader", "train", "evaluation", "checkpoint", "metric", "model"}, section);
    if (is_of_training && !has(followed, key.name)) resolver.ignore({key.name});
  }
}

void resolve(Resolver& resolver) {
  using Load = CommonSettings::Load;
  ignore_training_keys(resolver);
  const BackendTraits& traits = resolver.use_folder(kCacheDirKey, Rooting::kUnderRoot);
  const Load load = resolver.values().get<CommonSettings>().load;
  const bool is_of_blocks =
      load == Load::kBlocks || (load == Load::kAuto && !those_set(resolver, block_keys()).empty());
  resolver.values().set(kLoadKey, is_of_blocks ? "blocks" : "mlperf");
  if (is_of_blocks) {
    resolve_block_load(resolver, traits);
  } else {
    resolve_mlperf_load(resolver);
  }
}

std::unique_ptr<Benchmark> make(const Job& job, const Registry& /*registry*/) {
  return has_blocks(job) ? make_block_load(job) : make_mlperf_load(job);
}

std::unique_ptr<SearchGuide> make_guide(const Job& job, const Registry& /*registry*/) {
  if (has_blocks(job)) return make_rate_guide(job);
  throw usage_error("MLPerf's KV-cache load has no pass mark to search for",
                    "take the workload kvcache-blocks");
}

Audit audit(const Job& job, const Registry& /*registry*/, const std::string& folder) {
  if (!has_blocks(job)) return audit_trials(folder, options_of(job.values));
  return audit_replay(folder, job.values.get<BlockSettings>(), BlockLayout(job.values));
}

/// The editions let training use O_DIRECT in any division.
std::string objection(const Job& job, const std::string& /*workload*/, uint64_t /*ranks*/,
                      DivisionName division) {
  const bool is_allowed = division != DivisionName::kClosed || !job.values.get<StorageSettings>().direct();
  return is_allowed ? "" : "the closed category allows no O_DIRECT for a KV cache, on any number of ranks";
}

}  // namespace
}  // namespace kvcache

bool sets_block_cache_key(const Settings& settings) {
  return std::ranges::any_of(kvcache::block_keys(),
                             [&](const std::string& key) { return settings.sets(key); });
}

Kind kvcache_kind() {
  using namespace kvcache;
  return {.name = kKvCacheKind,
          .keys = keys_of<CommonSettings>() + keys_of<UserSettings>() + keys_of<BlockSettings>() +
                  keys_of<ConversationSettings>(),
          .resolve = resolve,
          .make = make,
          .follows_duration = true,
          .stops_in_order = true,
          .listing = [](const Job&, const Registry&) { return Listing{.cells = {"KV cache"}}; },
          .search_guide = make_guide,
          .suite_guide = make_suite_guide,
          .audit = audit,
          .own_files = {.folder_key = kCacheDirKey, .find = removable_caches},
          .rules = {.objection = objection, .check_result = check_options}};
}

}  // namespace feedbench
