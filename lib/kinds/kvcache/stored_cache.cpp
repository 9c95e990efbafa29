#include "stored_cache.hpp"

#include <fmt/format.h>

#include <charconv>
#include <future>
#include <map>

#include "base/files.hpp"
#include "base/json.hpp"
#include "storage/records.hpp"

namespace feedbench::kvcache {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kRecordBeginning = ".feedbench-kvcache-";

void for_each_in_parallel(const Strings& paths, const std::function<void(const std::string&)>& visit) {
  std::vector<std::future<void>> threads;
  for (uint64_t first = 0; first < std::min<uint64_t>(kRemovalThreads, paths.size()); ++first) {
    threads.push_back(std::async(std::launch::async, [&, first] {
      for (uint64_t index = first; index < paths.size(); index += kRemovalThreads) visit(paths[index]);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace

std::string StoredCache::record_path() const {
  return join_path(folder, fmt::format("{}{:016x}.json", kRecordBeginning, id));
}

void StoredCache::write_record(Storage& storage) const {
  storage.publish(record_path(), text_of({{"format_version", kFormatVersion}, {"made_folder", made_folder}}));
}

void StoredCache::read_record(Storage& storage) {
  const std::optional<std::string> text = read_published(storage, record_path());
  if (!text) return;
  const Json record = parse_json(*text, record_path(), "");
  const auto member = [&](const char* key) {
    return record.is_object() ? record.value(key, Json()) : Json();
  };
  if (member("format_version").is_number() && member("format_version") > kFormatVersion)
    throw failure(ErrorCode::kUnsupported, "a newer feedbench wrote " + record_path(), "use that one");
  if (member("format_version") != kFormatVersion || !member("made_folder").is_boolean())
    throw failure(ErrorCode::kDamaged, record_path() + " is no record of a KV cache");
  made_folder = member("made_folder").get<bool>();
}

StoredCache::Contents StoredCache::list(Storage& storage, const PathSet& foreign) const {
  Contents contents;
  const auto visit = [&](std::string_view relative_path, uint64_t size) {
    const std::string_view name = relative_path.substr(relative_path.rfind('/') + 1);
    std::string path = join_path(folder, relative_path);
    if (!names().is_file(name) || is_at_or_below(foreign, path)) return;
    contents.files.push_back(std::move(path));
    contents.bytes += size;
  };
  // An object store has no folders to remove, and asks about one for each of its files.
  const bool has_folders = !storage.commits_atomically();
  const auto enters = [&](std::string_view relative_path) {
    const bool is_own = names().is_folder(relative_path);
    if (is_own && has_folders) contents.folders.push_back(join_path(folder, relative_path));
    return is_own;
  };
  storage.walk(folder, visit, enters);
  return contents;
}

void StoredCache::remove_record(Storage& storage) const {
  remove_files(storage, files_of_record(record_path()), {});
  if (made_folder) storage.remove_folder(folder);
}

std::string rank_folder(const std::string& cache_dir, uint64_t rank) {
  return join_path(cache_dir, fmt::format("rank_{}", rank));
}

std::vector<StoredCache> caches_in(Storage& storage, const std::string& folder) {
  constexpr int kHexadecimal = 16;
  std::set<uint64_t> ids;
  storage.list(folder, [&](std::string_view name, bool /*is_folder*/) {
    if (!name.starts_with(kRecordBeginning)) return;
    StoredCache cache{.folder = folder};
    std::from_chars(name.data() + kRecordBeginning.size(), name.data() + name.size(), cache.id, kHexadecimal);
    if (has(files_of_record(cache.record_path()), join_path(folder, name))) ids.insert(cache.id);
  });
  std::vector<StoredCache> caches;
  caches.reserve(ids.size());
  for (const uint64_t id : ids) caches.push_back({.folder = folder, .id = id});
  return caches;
}

void remove_contents(Storage& storage, const StoredCache::Contents& contents) {
  for_each_in_parallel(contents.files, [&](const std::string& file) { storage.remove(file); });
  std::map<ptrdiff_t, Strings, std::greater<>> folders_by_depth;
  for (const std::string& folder : contents.folders)
    folders_by_depth[std::ranges::count(folder, '/')].push_back(folder);
  for (const auto& [depth, folders] : folders_by_depth)
    for_each_in_parallel(folders, [&](const std::string& folder) { storage.remove_folder(folder); });
}

}  // namespace feedbench::kvcache
