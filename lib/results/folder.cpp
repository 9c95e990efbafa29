#include "folder.hpp"

#include "base/ownership.hpp"
#include "results/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace feedbench {
namespace {

bool is_rank_file(std::string_view name) {
  const size_t mark = name.find('_');
  return mark != std::string_view::npos && parse_digits(name.substr(0, mark)) &&
         (name.substr(mark) == "_output.json" || name.substr(mark) == "_per_epoch_stats.json");
}

/// Creates `stem` + the first of "", "-2", "-3", … (or 1, 2, 3, … when `numbered`) that is free.
std::string make_unused_folder(const std::string& stem, bool numbered) {
  make_folders(parent_path(stem + "1"));
  for (int number = 1;; ++number) {
    std::string path = numbered      ? stem + std::to_string(number)
                       : number == 1 ? stem
                                     : fmt::format("{}-{}", stem, number);
    if (mkdir(path.c_str(), 0777) == 0) return path;
    if (errno != EEXIST) throw system_failure("create the folder", path);
  }
}

/// Adds to the JSON object in a file. After a failure the file is as it was.
void add_member(const std::string& path, const FileEntry& entry) {
  constexpr std::string_view kClosing = "\n}\n";
  constexpr std::string_view kSeparator = ",\n ";
  static_assert(kSeparator.size() == kClosing.size());
  Descriptor file = open_file(path, O_WRONLY | O_NOFOLLOW);
  const off_t size = lseek(file.get(), 0, SEEK_END);
  try {
    // All that needs new space comes first. Some file systems say that there is none only at a close.
    write_all(file.get(), "   ", path);
    entry.write_member([&](std::string_view text) { write_all(file.get(), text, path); });
    write_all(file.get(), kClosing, path);
    close_file(Descriptor(dup(file.get())), path);
    if (lseek(file.get(), size - static_cast<off_t>(kClosing.size()), SEEK_SET) < 0)
      throw system_failure("add to", path);
    write_all(file.get(), kSeparator, path);
  } catch (const Error&) {
    if (ftruncate(file.get(), size) != 0) remove_own_file(path);
    throw;
  }
  close_file(std::move(file), path);
}

}  // namespace

std::string new_results_folder(const Settings& settings) {
  const std::string name = settings.is_builtin() ? split(settings.name(), "_").front() : settings.name();
  std::string stamp = timestamp(unix_time()).substr(0, 19);
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':'; });
  std::ranges::replace(stamp, 'T', '-');
  return make_unused_folder(fmt::format("results/{}/{}", name, stamp), false);
}

ResultsFolder::ResultsFolder(std::string path, const std::string& log_name, const std::string& config_folder)
    : path_(std::move(path)), lock_(path_), log_path_(join_path(path_, log_name)) {
  // A run that stores no configuration must not be taken to have that of the run before it.
  const std::string configs = config_folder.empty() ? ".hydra" : config_folder;
  move_earlier_result({"summary.json", "per_epoch_stats.json", configs + "/config.yaml",
                       configs + "/overrides.yaml", log_name});
  log_ = create_own_file(log_path_, O_APPEND);
}

void ResultsFolder::move_earlier_result(const Strings& names) {
  Strings all = names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    if (is_rank_file(entry.path().filename().string())) all.push_back(entry.path().filename());
  }
  for (const auto& name : all) retire(name);
}

void move_to_earlier(const std::string& folder, const std::string& name, std::string& earlier) {
  const std::string from = join_path(folder, name);
  if (!name_is_taken(from)) return;
  if (earlier.empty()) earlier = make_unused_folder(join_path(folder, "earlier") + "/", true);
  const std::string to = join_path(earlier, name);
  make_folders(parent_path(to));
  move_to_free_name(from, to);
}

void ResultsFolder::retire(const std::string& name) { move_to_earlier(path_, name, moved_to_); }

void ResultsFolder::add_entry(const FileEntry& entry) {
  const std::string path = join_path(path_, entry.file);
  if (entry.head.empty()) return add_member(path, entry);
  retire(entry.file);
  Descriptor file = create_own_file(path);
  try {
    write_all(file.get(), entry.head, path);
    close_file(std::move(file), path);
    add_member(path, entry);
  } catch (const Error&) {
    remove_own_file(path);
    throw;
  }
}

void ResultsFolder::log(std::string_view text) { write_all(log_.get(), text, log_path_); }

void ResultsFolder::publish(const std::string& name, const std::string& text) {
  publish_file(join_path(path_, name), text);
}

}  // namespace feedbench
