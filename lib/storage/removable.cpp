#include "storage/removable.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/ownership.hpp"

namespace feedbench {

bool is_at_or_below(const PathSet& paths, std::string_view path) {
  if (paths.empty()) return false;
  while (!paths.contains(std::string(path))) {
    const size_t slash = path.rfind('/');
    if (slash == std::string_view::npos) return false;
    path = path.substr(0, slash);
  }
  return true;
}

PathSet non_files_in(Storage& storage, const std::string& folder) {
  PathSet paths;
  storage.list_non_files(folder, [&](std::string_view name, bool) { paths.insert(join_path(folder, name)); });
  return paths;
}

Strings files_of_record(const std::string& path) {
  return {path + ".feedbench-draft", path, spare_copy_path(path)};
}

bool has_own_record(Storage& storage, const Strings& files, const PathSet& non_files) {
  if (measure_files(storage, files, non_files).files == 0) return false;
  const auto foreign = std::ranges::find_first_of(files, non_files);
  if (foreign != files.end()) throw not_our_file(*foreign);
  return true;
}

FileTotals measure_files(Storage& storage, const Strings& paths, const PathSet& foreign) {
  FileTotals totals;
  for (const std::string& path : paths) {
    if (is_at_or_below(foreign, path)) continue;
    const std::optional<uint64_t> size = storage.size(path);
    if (size) totals.add({.files = 1, .bytes = *size});
  }
  return totals;
}

void remove_files(Storage& storage, const Strings& paths, const PathSet& foreign) {
  for (const std::string& path : paths) {
    if (!is_at_or_below(foreign, path) && storage.size(path)) remove_and_check(storage, path);
  }
}

}  // namespace feedbench
