#include "survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace feedbench {

std::vector<FoundSet> survey(Storage& storage, const std::string& split_folder,
                             const std::function<void(const std::string&)>& visit) {
  constexpr size_t kMostSets = 64;
  std::vector<FoundSet> sets;
  const auto tally = [&](std::string_view entry, std::string_view subfolder) {
    const auto name = parse_file_name(entry);
    if (!name) return;
    if (visit) visit(fmt::format("{}/{}{}{}", split_folder, subfolder, subfolder.empty() ? "" : "/", entry));
    auto found = std::ranges::find_if(sets, [&](const FoundSet& set) {
      return set.files.count == name->count && set.files.prefix == name->prefix &&
             set.files.format == name->format && set.files.subfolder_digits == subfolder.size();
    });
    if (found == sets.end()) {
      if (sets.size() == kMostSets) return;
      found =
          sets.insert(sets.end(), FoundSet{{split_folder, std::string(name->prefix),
                                            std::string(name->format), name->count, 0, subfolder.size()}});
    }
    ++found->present;
    found->lowest_index = std::min(found->lowest_index, name->index);
    if (const auto number = parse_digits(subfolder))
      found->files.subfolders = std::max(found->files.subfolders, *number + 1);
  };
  storage.list(split_folder, [&](std::string_view name, bool is_folder) {
    if (!is_folder) {
      tally(name, "");
    } else if (name.size() < 10 && parse_digits(name)) {
      storage.list(fmt::format("{}/{}", split_folder, name),
                   [&](std::string_view inner, bool) { tally(inner, name); });
    }
  });
  return sets;
}

std::optional<FoundSet> best_set(const Dataset& dataset, Storage& storage, Split split) {
  const Format& format = dataset.format();
  const std::vector<FoundSet> sets = survey(storage, split_folder(dataset.folder, split));
  if (sets.empty()) return std::nullopt;
  return std::ranges::max(sets, {}, [&](const FoundSet& set) {
    const FileSet& files = set.files;
    const bool same_format = has({format.name, format.name + format.compressed_ending}, files.format);
    return std::tuple(same_format, files.prefix == dataset.spec.kind.prefix,
                      files.count == dataset.spec.files[split], set.present, !contains(files.format, "."));
  });
}

}  // namespace feedbench
