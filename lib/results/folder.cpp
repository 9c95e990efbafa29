#include "folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/ownership.hpp"
#include "growing_json.hpp"
#include "results/writer.hpp"

namespace feedbench {
namespace {

/// Whether the name is RANK_output.json or RANK_per_epoch_stats.json.
bool is_rank_file(std::string_view name) {
  const size_t underscore = name.find('_');
  if (underscore == std::string_view::npos) return false;
  const std::string_view rank = name.substr(0, underscore);
  const std::string_view rest = name.substr(underscore);
  return parse_digits(rank) && (rest == "_output.json" || rest == "_per_epoch_stats.json");
}

/// Whether the path leads to a folder option_N, with the trials of a KV cache.
bool is_option_folder(const std::filesystem::path& path) {
  constexpr std::string_view kBeginning = "option_";
  const std::string name = path.filename();
  return name.starts_with(kBeginning) && parse_digits(name.substr(kBeginning.size())) &&
         path_exists(path / "trial_0/rank_0");
}

/// Creates the first of the folders `path_for(1)`, `path_for(2)`, … whose name is free, and returns its path.
/// They must all have the same parent. `mkdir` decides, so two commands never get the same folder.
std::string make_unused_folder(const std::function<std::string(int number)>& path_for) {
  constexpr mode_t kModeBeforeUmask = 0777;
  make_folders(parent_path(path_for(1)));
  for (int number = 1;; ++number) {
    std::string path = path_for(number);
    const bool is_created = mkdir(path.c_str(), kModeBeforeUmask) == 0;
    if (is_created) return path;
    if (errno != EEXIST) throw system_failure("create the folder", path);
  }
}

/// The local time now, as "2024-08-18-10-45-21".
std::string time_as_hydra_has_it() {
  constexpr std::string_view kUpToSeconds = "YYYY-MM-DDThh:mm:ss";
  std::string text = timestamp(unix_time()).substr(0, kUpToSeconds.size());
  std::ranges::replace(text, 'T', '-');
  std::ranges::replace(text, ':', '-');
  return text;
}

/// The local time now, as "20240818-104521".
std::string time_for_folder_name() {
  constexpr std::string_view kDate = "YYYYMMDD";
  std::string text = time_as_hydra_has_it();
  std::erase(text, '-');
  return text.insert(kDate.size(), "-");
}

/// `path` for the first that wants it, and then PATH-2, PATH-3 and so on.
std::string numbered_path(const std::string& path, int number) {
  return number == 1 ? path : fmt::format("{}-{}", path, number);
}

}  // namespace

std::string new_results_folder(const Settings& settings) {
  // A built-in workload's name is MODEL_ACCELERATOR, and the folder is named after the model.
  const bool names_accelerator = settings.is_builtin() && has(builtin_workloads(), settings.name());
  return new_results_folder(names_accelerator ? split(settings.name(), "_").front() : settings.name());
}

std::string new_results_folder(const std::string& name) {
  const std::string path = fmt::format("results/{}/{}", name, time_for_folder_name());
  return make_unused_folder([&](int number) { return numbered_path(path, number); });
}

void copy_to_hydra_log(const std::string& folder, const std::string& model) {
  // A model's name is free text, and must not lead out of hydra_log.
  std::string name = model == ".." ? "__" : model;
  std::ranges::replace(name, '/', '_');
  const std::string path = fmt::format("hydra_log/{}/{}", name, time_as_hydra_has_it());
  const std::string copy = make_unused_folder([&](int number) { return numbered_path(path, number); });
  std::error_code error;
  std::filesystem::copy(folder, copy, std::filesystem::copy_options::recursive, error);
  if (error) throw failure(fmt::format("cannot copy {} to {}: {}", folder, copy, error.message()));
}

void move_to_earlier(const std::string& folder, const std::string& name, std::string& earlier) {
  const std::string from = join_path(folder, name);
  if (!name_is_taken(from)) return;
  if (earlier.empty()) {
    const std::string parent = join_path(folder, "earlier");
    earlier = make_unused_folder([&](int number) { return fmt::format("{}/{}", parent, number); });
  }
  const std::string to = join_path(earlier, name);
  make_folders(parent_path(to));
  move_to_free_name(from, to);
}

ResultsFolder::ResultsFolder(std::string path, const std::string& log_name, const std::string& config_folder)
    : path_(std::move(path)), lock_(path_), log_path_(join_path(path_, log_name)) {
  // A run that stores no configuration must not seem to have the one that an earlier run left in Hydra's
  // folder.
  const std::string configs = config_folder.empty() ? ".hydra" : config_folder;
  Strings earlier_files = {"summary.json",           "per_epoch_stats.json",
                           configs + "/config.yaml", configs + "/overrides.yaml",
                           configs + "/hydra.yaml",  log_name};
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (is_rank_file(name) || is_option_folder(entry.path())) earlier_files.push_back(name);
  }
  for (const std::string& name : earlier_files) move_aside(name);
  log_ = create_own_file(log_path_, O_APPEND);
}

void ResultsFolder::log(std::string_view text) { write_all(log_.get(), text, log_path_); }

void ResultsFolder::publish(const std::string& name, const std::string& text) {
  publish_file(join_path(path_, name), text);
}

void ResultsFolder::write_without_sync(const std::string& name, const std::string& text) {
  const std::string path = join_path(path_, name);
  Descriptor file = create_own_file(path);
  write_all(file.get(), text, path);
  close_file(std::move(file), path);
}

void ResultsFolder::move_aside(const std::string& name) { move_to_earlier(path_, name, moved_to_); }

void ResultsFolder::add_entry(const FileEntry& entry) {
  const std::string path = join_path(path_, entry.file);
  const bool is_first_entry = !entry.head.empty();
  if (is_first_entry) {
    move_aside(entry.file);
    start_growing_json(path, entry);
  } else {
    add_to_growing_json(path, entry);
  }
}

}  // namespace feedbench
