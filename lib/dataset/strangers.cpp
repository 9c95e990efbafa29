#include "strangers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/ownership.hpp"
#include "sweep.hpp"

namespace feedbench {
namespace {

std::string_view last_part_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

bool uses_subfolder(const FileSet& files, std::string_view name) {
  const auto number = parse_digits(name);
  return number && name.size() == files.subfolder_digits && *number < std::min(files.subfolders, files.count);
}

Error foreign_dataset(const std::string& data_folder, const std::string& example) {
  return usage_error(
      fmt::format("{} holds a dataset that feedbench did not write, such as {}", data_folder, example),
      "run can read it as it is; otherwise choose another dataset.data_folder, or remove those files "
      "yourself, "
      "which feedbench never does");
}

Strangers::Strangers(Storage& storage, const Dataset& dataset, const std::vector<DatasetSpec>& ours)
    : storage_(storage), dataset_(dataset), ours_(ours) {}

bool Strangers::names(const DatasetSpec& spec, Split split, const std::string& path) const {
  const auto name = parse_file_name(last_part_of(path));
  if (!name || name->count != spec.files[split]) return false;
  const Formats& formats = *dataset_.formats;
  const std::vector<Part> parts =
      parts_of(formats, spec.file_set(formats, dataset_.folder, split), name->index);
  return std::ranges::find(parts, path, &Part::path) != parts.end();
}

bool Strangers::is_ours(Split split, const std::string& path) const {
  return std::ranges::any_of(ours_, [&](const DatasetSpec& own) { return names(own, split, path); });
}

void Strangers::check_file(Split split, const std::string& path) const {
  if (!is_ours(split, path) && names(dataset_.spec, split, path))
    throw foreign_dataset(dataset_.folder, path);
}

Strings Strangers::check_non_files(const std::function<bool(Split, uint64_t)>& may_stay) const {
  Strings folders;
  storage_.list_non_files(dataset_.folder, [&](std::string_view name, bool) {
    if (ours_.empty() && (name == "train" || name == "valid")) folders.emplace_back(name);
  });
  for (const Split split : kSplits) {
    const std::string top = split_folder(dataset_.folder, split);
    const auto check = [&](const std::string& folder, std::string_view name, bool is_link) {
      const std::string path = fmt::format("{}/{}", folder, name);
      // Anything else at a new name fails its own write, which leaves a dataset that can be resumed.
      if (!is_ours(split, path) && !(is_link && names(dataset_.spec, split, path))) return;
      if (!is_link || !may_stay(split, parse_file_name(name).value_or(FileName()).index))
        throw not_our_file(path);
    };
    storage_.list_non_files(top, [&](std::string_view name, bool is_link) {
      check(top, name, is_link);
      if (!parse_digits(name)) return;
      const auto uses_it = [&](const DatasetSpec& spec) {
        return uses_subfolder(spec.file_set(*dataset_.formats, dataset_.folder, split), name);
      };
      const bool is_own_folder = std::ranges::any_of(ours_, uses_it);
      if (!is_own_folder) folders.push_back(fmt::format("{}/{}", last_part_of(top), name));
      if (!is_own_folder && !uses_it(dataset_.spec)) return;
      const std::string subfolder = fmt::format("{}/{}", top, name);
      storage_.list_non_files(subfolder, [&](std::string_view inner, bool is_inner_link) {
        check(subfolder, inner, is_inner_link);
      });
    });
  }
  return folders;
}

}  // namespace feedbench
