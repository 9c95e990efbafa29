#include "removal.hpp"

#include "base/files.hpp"
#include "cluster/values.hpp"
#include "stored_cache.hpp"

namespace feedbench::kvcache {
namespace {

/// The caches in all folders rank_R of `cache_dir`.
std::vector<StoredCache> find_caches(Storage& storage, const std::string& cache_dir, bool is_mounted) {
  std::vector<StoredCache> caches;
  if (!storage.can_list(cache_dir)) return caches;
  storage.list(cache_dir, [&](std::string_view name, bool is_folder) {
    const std::optional<uint64_t> rank = parse_digits(name.substr(name.find('_') + 1));
    const std::string folder = join_path(cache_dir, name);
    if (!rank || folder != rank_folder(cache_dir, *rank)) return;
    try {
      // A rank's folder may be a link, with which the user has put it on a disk of its own.
      const bool leads_to_folder = is_folder || (is_mounted && storage.size(folder + "/."));
      if (leads_to_folder) std::ranges::move(caches_in(storage, folder), std::back_inserter(caches));
    } catch (const Error& error) {
      // A folder that this user may not read is somebody else's.
      if (error.code != ErrorCode::kDenied) throw;
    }
  });
  return caches;
}

/// A cache, as the rank that will remove it has found it.
struct FoundCache {
  StoredCache cache;
  int rank = 0;
  std::optional<Error> unreadable;

  void serialize(auto& archive) { archive(cache, rank, unreadable); }
};

/// What one rank has counted.
struct CacheTotals {
  FileTotals files;
  FileTotals records;

  void serialize(auto& archive) { archive(files, records); }
};

class RemovableCaches final : public Removable {
 public:
  RemovableCaches(RankContext& context, const std::string& key)
      : cluster_(context.cluster()),
        storage_(context.storage(key)),
        cache_dir_(context.job().folder(key).path) {
    std::vector<FoundCache> seen;
    collectively(cluster_, [&] {
      if (!context.placement().is_host_leader()) return;
      for (const StoredCache& cache : find_caches(storage_, cache_dir_, context.traits(key).mounted))
        seen.push_back(with_record(cache));
    });
    // On shared storage all hosts see the same caches, and the first host takes them.
    std::set<std::string> records;
    gather_each(cluster_, seen, [&](int, const std::vector<FoundCache>& of_rank) {
      for (const FoundCache& found : of_rank) {
        const bool is_new = records.insert(found.cache.record_path()).second;
        if (is_new) caches_.emplace(found.cache.folder, found);
      }
    });
    caches_ = decided_by_rank_zero(cluster_, [&] { return caches_; });
  }

  [[nodiscard]] bool has_records() const override { return !caches_.empty(); }

  [[nodiscard]] Claim claim(const std::string& path) const override {
    const size_t name_begins = join_path(cache_dir_, "x").size() - 1;
    const std::string folder = path.substr(0, path.find('/', name_begins));
    const auto [first, last] = caches_.equal_range(folder);
    Claim strongest = Claim::kNone;
    for (auto entry = first; entry != last; ++entry) {
      if (entry->second.unreadable) continue;
      const Claim claim = claim_of(entry->second.cache, path);
      if (claim == Claim::kUsersFolder)
        strongest = claim;
      else if (claim != Claim::kNone)
        return claim;
    }
    return strongest;
  }

  Findings examine(const PathSet& foreign, const ShareDone& /*progress*/) override {
    foreign_ = foreign;
    CacheTotals own;
    collectively(cluster_, [&] {
      for (const StoredCache& cache : own_caches()) {
        const StoredCache::Contents contents = cache.list(storage_, foreign_);
        own.files.add({.files = contents.files.size(), .bytes = contents.bytes});
        own.records.add(measure_files(storage_, files_of_record(cache.record_path()), foreign_));
      }
    });
    Findings findings;
    gather_each(cluster_, own, [&](int, const CacheTotals& of_rank) {
      findings.files.add(of_rank.files);
      findings.records.add(of_rank.records);
    });
    for (const auto& [folder, found] : caches_) {
      if (found.unreadable) findings.unreadable.push_back(*found.unreadable);
    }
    const uint64_t readable = caches_.size() - findings.unreadable.size();
    if (readable > 0) findings.description = counted(readable, "KV cache");
    return findings;
  }

  void remove(const ShareDone& progress) override {
    collectively(cluster_, [&] {
      const std::vector<StoredCache> caches = own_caches();
      for (size_t index = 0; index < caches.size(); ++index) {
        remove_contents(storage_, caches[index].list(storage_, foreign_));
        caches[index].remove_record(storage_);
        if (cluster_.rank() == 0)
          progress(static_cast<double>(index + 1) / static_cast<double>(caches.size()));
      }
    });
  }

 private:
  [[nodiscard]] FoundCache with_record(const StoredCache& cache) const {
    FoundCache found{.cache = cache, .rank = cluster_.rank()};
    try {
      found.cache.read_record(storage_);
    } catch (const Error& error) {
      if (error.code != ErrorCode::kDamaged && error.code != ErrorCode::kUnsupported) throw;
      found.unreadable = error;
    }
    return found;
  }

  static Claim claim_of(const StoredCache& cache, const std::string& path) {
    if (path == cache.folder) return cache.made_folder ? Claim::kOwnFolder : Claim::kUsersFolder;
    const std::string_view relative_path = std::string_view(path).substr(cache.folder.size() + 1);
    if (cache.names().is_file(relative_path.substr(relative_path.rfind('/') + 1))) return Claim::kFile;
    if (cache.names().is_folder(relative_path)) return Claim::kOwnFolder;
    return has(files_of_record(cache.record_path()), path) ? Claim::kRecord : Claim::kNone;
  }

  /// Those that this rank removes. One that has made its folder comes after the others in there.
  [[nodiscard]] std::vector<StoredCache> own_caches() const {
    std::vector<StoredCache> own;
    for (const auto& [folder, found] : caches_) {
      const bool is_removable = !found.unreadable && !is_at_or_below(foreign_, found.cache.record_path());
      if (found.rank == cluster_.rank() && is_removable) own.push_back(found.cache);
    }
    std::ranges::stable_sort(own, {}, &StoredCache::made_folder);
    return own;
  }

  Cluster& cluster_;
  Storage& storage_;
  std::string cache_dir_;
  std::multimap<std::string, FoundCache> caches_;  ///< By their folders. All ranks have the same.
  PathSet foreign_;
};

}  // namespace

std::unique_ptr<Removable> removable_caches(RankContext& context, const std::string& key) {
  return std::make_unique<RemovableCaches>(context, key);
}

}  // namespace feedbench::kvcache
