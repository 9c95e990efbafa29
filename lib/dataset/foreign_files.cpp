#include "foreign_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/advice.hpp"
#include "base/ownership.hpp"
#include "file_parts.hpp"

namespace feedbench {

bool uses_subfolder(const FileSet& files, std::string_view name) {
  const auto number = parse_digits(name);
  // With fewer files than subfolders, the last subfolders are never made.
  const uint64_t subfolders_used = std::min(files.subfolders, files.count);
  return number && name.size() == files.subfolder_digits && *number < subfolders_used;
}

bool is_file_of(const Formats& formats, const DatasetSpec& spec, const std::string& data_folder, Split split,
                const std::string& path) {
  const auto name = parse_file_name(last_path_component(path));
  if (!name || name->count != spec.files[split]) return false;
  const FileSet files = spec.file_set(formats, data_folder, split);
  const std::vector<FilePart> parts = parts_of(formats, spec.kind.encoding, files, name->index);
  return std::ranges::find(parts, path, &FilePart::path) != parts.end();
}

Error foreign_dataset_error(const std::string& data_folder, const std::string& example) {
  return usage_error(
      fmt::format("{} holds a dataset that feedbench did not write, such as {}", data_folder, example),
      by_program("run", "training with ++workload.workflow.generate_data=False") +
          " can read it as it is; otherwise choose another dataset.data_folder, or remove those files "
          "yourself, which feedbench never does");
}

ForeignFileCheck::ForeignFileCheck(Storage& storage, const Dataset& dataset,
                                   const std::vector<DatasetSpec>& recorded)
    : storage_(storage), dataset_(dataset), recorded_(recorded) {}

bool ForeignFileCheck::belongs_to(const DatasetSpec& spec, Split split, const std::string& path) const {
  return is_file_of(*dataset_.formats, spec, dataset_.folder, split, path);
}

bool ForeignFileCheck::is_recorded(Split split, const std::string& path) const {
  return std::ranges::any_of(recorded_,
                             [&](const DatasetSpec& spec) { return belongs_to(spec, split, path); });
}

void ForeignFileCheck::check_file(Split split, const std::string& path) const {
  if (!is_recorded(split, path) && belongs_to(dataset_.spec, split, path))
    throw foreign_dataset_error(dataset_.folder, path);
}

Strings ForeignFileCheck::check_non_files(const LinkFilter& link_may_stay) const {
  Strings foreign_folders;
  storage_.list_non_files(dataset_.folder, [&](std::string_view name, bool is_link) {
    const bool is_split_folder = name == split_name(kTrain) || name == split_name(kValid);
    if (is_split_folder && (is_link || recorded_.empty())) foreign_folders.emplace_back(name);
  });
  for (const Split split : kSplits) check_split(split, link_may_stay, foreign_folders);
  return foreign_folders;
}

void ForeignFileCheck::check_split(Split split, const LinkFilter& link_may_stay,
                                   Strings& foreign_folders) const {
  const std::string folder = split_folder(dataset_.folder, split);
  storage_.list_non_files(folder, [&](std::string_view name, bool is_link) {
    const std::string path = fmt::format("{}/{}", folder, name);
    check_non_file(split, path, is_link, link_may_stay);
    if (!parse_digits(name)) return;

    // The entry has the name of a subfolder. Its own entries matter if any of the datasets has files there.
    const auto has_files_there = [&](const DatasetSpec& spec) {
      return uses_subfolder(spec.file_set(*dataset_.formats, dataset_.folder, split), name);
    };
    const bool is_recorded = std::ranges::any_of(recorded_, has_files_there);
    if (is_link || !is_recorded) foreign_folders.push_back(fmt::format("{}/{}", split_name(split), name));
    if (!is_recorded && !has_files_there(dataset_.spec)) return;
    storage_.list_non_files(path, [&](std::string_view entry, bool entry_is_link) {
      check_non_file(split, fmt::format("{}/{}", path, entry), entry_is_link, link_may_stay);
    });
  });
}

void ForeignFileCheck::check_non_file(Split split, const std::string& path, bool is_link,
                                      const LinkFilter& link_may_stay) const {
  if (!is_link) {
    // At a new name it fails that file's own write, which leaves a dataset that can be resumed.
    if (is_recorded(split, path)) throw not_our_file(path);
    return;
  }
  if (!is_recorded(split, path) && !belongs_to(dataset_.spec, split, path)) return;
  const auto name = parse_file_name(last_path_component(path));
  if (!name || !link_may_stay(split, name->index)) throw not_our_file(path);
}

}  // namespace feedbench
