#include "entries.hpp"

#include <algorithm>
#include <deque>

#include "base/files.hpp"
#include "dataset/manifest.hpp"

namespace feedbench {
namespace {

enum class EntryType : uint8_t { kFile, kFolder, kLink, kSpecial };

/// On a file system, a path that ends in "/." exists only if it leads to a folder.
bool leads_to_folder(Storage& storage, const std::string& path) {
  try {
    return storage.size(path + "/.").has_value();
  } catch (const Error& error) {
    if (error.code != ErrorCode::kDenied) throw;
    return true;
  }
}

/// Streams the paths of a folder's entries, with their true types, which `Storage::list` alone does not give.
void for_each_typed_entry(Storage& storage, const std::string& folder,
                          const std::function<void(const std::string& path, EntryType)>& visit) {
  std::map<std::string, bool, std::less<>> are_links;
  storage.list_non_files(folder,
                         [&](std::string_view name, bool is_link) { are_links.emplace(name, is_link); });
  storage.list(folder, [&](std::string_view name, bool is_folder) {
    const std::string path = join_path(folder, name);
    const auto non_file = are_links.find(name);
    if (non_file == are_links.end()) {
      visit(path, is_folder ? EntryType::kFolder : EntryType::kFile);
    } else if (non_file->second) {
      visit(path, EntryType::kLink);
    } else {
      visit(path, is_folder || leads_to_folder(storage, path) ? EntryType::kFolder : EntryType::kSpecial);
    }
  });
}

const char* describe_type(EntryType type) {
  switch (type) {
    case EntryType::kFile:
      return "a file";
    case EntryType::kFolder:
      return "a folder";
    case EntryType::kLink:
      return "a symbolic link";
    case EntryType::kSpecial:
      break;
  }
  return "a pipe, socket or device";
}

/// Whether a name is that of a trial of bench/write_trial.hpp or `can_rename_in`, or of its draft or copy.
/// The trial of a results folder has no rank at its end, and is not among them.
bool is_probe_name(std::string_view name) {
  constexpr std::string_view kProbe = ".feedbench-probe";
  constexpr size_t kSeedDigits = 16;
  if (!name.starts_with(kProbe)) return false;
  const std::string probe(name.substr(0, name.find('.', kProbe.size())));
  if (!has(files_of_record(probe), name)) return false;
  if (probe == kProbe) return true;
  const Strings seed_and_rank = split(probe.substr(kProbe.size()), "-");
  return seed_and_rank.size() == 2 && seed_and_rank[0].size() == kSeedDigits &&
         seed_and_rank[0].find_first_not_of("0123456789abcdef") == std::string::npos &&
         parse_digits(seed_and_rank[1]);
}

bool is_lease_name(std::string_view name) { return name.starts_with(".feedbench-lease-"); }

class EntrySorter {
 public:
  EntrySorter(Storage& storage, const std::string& top, const std::vector<const Removable*>& owners)
      : storage_(storage), top_(top), owners_(owners) {}

  SortedEntries run() && {
    if (storage_.can_list(top_)) sort_folder(top_);
    return std::move(sorted_);
  }

 private:
  using Claim = Removable::Claim;

  [[nodiscard]] Claim claim_of(const std::string& path) const {
    for (const Removable* owner : owners_) {
      const Claim claim = owner->claim(path);
      if (claim != Claim::kNone) return claim;
    }
    return Claim::kNone;
  }

  void sort_folder(const std::string& folder) {
    for_each_typed_entry(storage_, folder, [&](const std::string& path, EntryType type) {
      const std::string_view name = last_path_component(path);
      const bool is_temporary = folder == top_ && (is_probe_name(name) || is_lease_name(name));
      if (type != EntryType::kFile || !is_temporary) sort_entry(path, type);
    });
  }

  void sort_entry(const std::string& path, EntryType type) {
    const Claim claim = claim_of(path);
    if (type == EntryType::kFile && claim == Claim::kFile) {
      ++sorted_.claimed_files;
      return;
    }
    if (type == EntryType::kFile && claim == Claim::kRecord) return;
    if (type == EntryType::kFolder && claim == Claim::kOwnFolder) {
      sort_folder(path);
      return;
    }
    sorted_.left.add(path, describe_type(type));
    // In an object store, a folder and a file of one name do not stand in each other's way.
    const bool may_hide_claim = type != EntryType::kFile && !storage_.commits_atomically();
    if (claim == Claim::kUsersFolder && type != EntryType::kFile && leads_to_folder(storage_, path)) {
      sort_folder(path);
    } else if (claim != Claim::kNone && may_hide_claim) {
      sorted_.foreign.insert(path);
    }
  }

  Storage& storage_;
  const std::string& top_;
  const std::vector<const Removable*>& owners_;
  SortedEntries sorted_;
};

/// What a folder's listing shows.
struct Glance {
  bool has_records = false;
  Strings subfolders;
};

/// A folder that is large, or cannot be listed, shows nothing.
Glance glance_at(Storage& storage, const std::string& folder) {
  constexpr uint64_t kMostEntries = 2000;
  const Strings records{manifest_path(folder, /*complete=*/true), manifest_path(folder, /*complete=*/false),
                        join_path(folder, ".feedbench")};
  Glance glance;
  uint64_t entries = 0;
  try {
    // This listing alone can be given up in time, so it comes before the two that tell the types.
    storage.list(folder, [&](std::string_view, bool) {
      if (++entries > kMostEntries) throw failure("the folder is too large");
    });
    for_each_typed_entry(storage, folder, [&](const std::string& path, EntryType type) {
      if (type != EntryType::kLink && has(records, path)) {
        glance.has_records = true;
      } else if (type == EntryType::kFolder) {
        glance.subfolders.push_back(path);
      }
    });
  } catch (const Error&) {
    return {};
  }
  std::ranges::sort(glance.subfolders);
  return glance;
}

}  // namespace

void LeftEntries::add(const std::string& path, const std::string& what) {
  ++count;
  first[path] = what;
  if (first.size() > kMostNamed) first.erase(std::prev(first.end()));
}

TemporaryFiles find_temporary_files(Storage& storage, const std::string& folder) {
  TemporaryFiles found;
  if (!storage.can_list(folder)) return found;
  for_each_typed_entry(storage, folder, [&](const std::string& path, EntryType type) {
    const std::string_view name = last_path_component(path);
    if (type != EntryType::kFile) return;
    if (is_probe_name(name)) found.probes.push_back(path);
    if (is_lease_name(name) && !name.ends_with(".beat")) ++found.leases;
  });
  return found;
}

SortedEntries sort_entries(Storage& storage, const std::string& folder,
                           const std::vector<const Removable*>& owners) {
  return EntrySorter(storage, folder, owners).run();
}

Strings find_folders_with_records(Storage& storage, const std::string& folder) {
  constexpr int kDeepest = 3;
  constexpr int kMostFolders = 200;
  const std::string_view name = last_path_component(folder);
  const bool may_be_part =
      name == split_name(kTrain) || name == split_name(kValid) || name.starts_with("global_epoch");
  if (may_be_part && glance_at(storage, parent_path(folder)).has_records) return {parent_path(folder)};

  Strings found;
  std::deque<std::pair<std::string, int>> waiting{{folder, 0}};
  for (int seen = 0; seen < kMostFolders && !waiting.empty(); ++seen) {
    const auto [path, depth] = waiting.front();
    waiting.pop_front();
    const Glance glance = glance_at(storage, path);
    if (glance.has_records && depth > 0) {
      found.push_back(path);
    } else if (depth < kDeepest) {
      for (const std::string& subfolder : glance.subfolders) waiting.emplace_back(subfolder, depth + 1);
    }
  }
  return found;
}

}  // namespace feedbench
