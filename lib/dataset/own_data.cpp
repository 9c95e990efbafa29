#include "dataset/own_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/input_file.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

/// Every rank holds the names, which travel in one message.
constexpr uint64_t kMostNameBytes = kGiB;
constexpr size_t kLongestPath = 4096;

/// Adds a name and its file's size to the bytes of that message.
void count_name(std::string_view name, uint64_t& bytes) {
  bytes += name.size() + sizeof(uint64_t);
  if (bytes > kMostNameBytes) {
    throw usage_error("the files' names take more than the limit of 1 GiB",
                      "choose a part of them with dataset.file_list");
  }
}

/// SCHEME://BUCKET/ for any URL in that bucket, and nothing for a path.
std::string bucket_url(const std::string& location) {
  if (!is_url(location)) return "";
  const size_t start = url_scheme(location).size() + std::string_view("://").size();
  return location.substr(0, location.find('/', start)) + "/";
}

/// A listed name must lie on the storage that the job measures, and that its result names. `bucket` is the
/// data folder's.
bool is_on_same_storage(std::string_view name, const std::string& bucket) {
  if (bucket.empty()) return !is_url(name);
  if (name.starts_with('/') || name.starts_with("../") || contains(name, "/../")) return false;
  return !is_url(name) || name.starts_with(bucket);
}

/// Blanks around a name in a list are part of it only if there is such a file.
std::optional<OwnFile> find_listed_file(Storage& storage, const std::string& folder,
                                        const std::string& line) {
  const std::string without_trailing = line.substr(0, line.find_last_not_of(" \t") + 1);
  for (const std::string& name : {line, without_trailing, std::string(trim(line))}) {
    if (const auto size = storage.size(join_path(folder, name))) return OwnFile{name, *size};
  }
  return std::nullopt;
}

/// Refuses what the text alone shows, before the storage is asked for any file.
void check_list(std::string_view text, const std::string& list, const std::string& folder) {
  uint64_t name_bytes = 0;
  for_each_line(text, [&](std::string_view line, size_t number) {
    if (line.size() > kLongestPath) {
      throw usage_error(
          fmt::format("{}:{}: the name is longer than the limit of {} bytes", list, number, kLongestPath),
          "write one file a line");
    }
    if (!line.empty()) count_name(line, name_bytes);
  });
  const std::string bucket = bucket_url(folder);
  for_each_line(text, [&](std::string_view line, size_t number) {
    const std::string_view name = trim(line);
    if (is_on_same_storage(name, bucket)) return;
    throw usage_error(fmt::format("{}:{}: {} leads away from the storage of {}", list, number, name, folder),
                      bucket.empty() ? "give the URL as dataset.data_folder, and list the names below it"
                                     : "list the names below the data folder, with no / in front and no ..");
  });
}

OwnFiles listed_files(Storage& storage, const std::string& folder, const std::string& list) {
  const std::string text = read_text_input(
      list,
      {.what = "file list", .limit = kMostNameBytes, .fix = "put a list of files where rank 0 can read it"});
  check_list(text, list, folder);
  OwnFiles files;
  for_each_line(text, [&](std::string_view line, size_t) {
    if (trim(line).empty()) return;
    auto file = find_listed_file(storage, folder, std::string(line));
    if (!file) {
      throw missing_data(fmt::format("{} names {}, which is missing", list, join_path(folder, line)),
                         "write one file a line, absolute or below the data folder");
    }
    files.push_back(std::move(*file));
  });
  return files;
}

/// Whether a file system or a NAS keeps snapshots, deleted files or its own records under this name.
bool is_housekeeping_folder(std::string_view name) {
  static const Strings kNames = split(
      ".snapshot .snapshots .snap .zfs ~snapshot #snapshot @recently-snapshot "
      "#recycle @recycle .recycle $recycle.bin .trash .trashes .trashcan "
      "lost+found .lustre @eadir");
  const std::string folded = lower(name);
  return has(kNames, folded) || folded.starts_with(".trash-");
}

std::string note_of_passed_over(const std::string& folder, const std::set<std::string>& names) {
  return fmt::format(
      "passed over the folders named {} below {}, which hold the file system's snapshots, deleted "
      "files or records; to read files there, name them in dataset.file_list",
      listed({names.begin(), names.end()}, "or"), folder);
}

OwnData files_below(Storage& storage, const std::string& folder) {
  OwnData found;
  uint64_t name_bytes = 0;
  const auto add = [&](std::string_view name, uint64_t size) {
    count_name(name, name_bytes);
    found.files.push_back({std::string(name), size});
  };
  std::set<std::string> passed_over;
  const auto enters = [&](std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (!is_housekeeping_folder(name)) return true;
    passed_over.emplace(name);
    return false;
  };
  storage.walk(folder, add, enters);
  std::ranges::sort(found.files, {}, &OwnFile::name);
  if (!passed_over.empty()) found.notes.push_back(note_of_passed_over(folder, passed_over));
  return found;
}

}  // namespace

OwnData find_own_files(Storage& storage, const std::string& folder, const std::string& list) {
  OwnData found =
      list.empty() ? files_below(storage, folder) : OwnData{.files = listed_files(storage, folder, list)};
  if (!found.files.empty()) return found;
  throw missing_data((list.empty() ? folder : list) + " holds no files",
                     found.notes.empty() ? "check the path" : "check the path; feedbench " + found.notes[0]);
}

FileSet own_file_set(const std::string& folder, const std::string& format, std::span<const OwnFile> files) {
  const auto names = std::make_shared<NameList>();
  for (const OwnFile& file : files) {
    names->text += file.name;
    names->ends.push_back(names->text.size());
    names->sizes.push_back(file.size);
  }
  return {.folder = folder, .format = format, .count = files.size(), .names = names};
}

std::pair<double, double> size_spread(std::span<const OwnFile> files) {
  const auto count = static_cast<double>(files.size());
  double sum = 0;
  double squares = 0;
  for (const OwnFile& file : files) sum += static_cast<double>(file.size);
  for (const OwnFile& file : files) squares += std::pow(static_cast<double>(file.size) - (sum / count), 2);
  return {sum / count, std::sqrt(squares / count)};
}

}  // namespace feedbench
