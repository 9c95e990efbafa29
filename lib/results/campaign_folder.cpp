#include "results/campaign_folder.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "folder.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

/// Whether a campaign of that type could have given a run this name.
bool is_run_name(std::string_view name, Campaign::Type type) {
  const size_t last_letter = name.find_last_not_of("0123456789");
  if (last_letter == std::string_view::npos) return false;
  const auto number = parse_digits(name.substr(last_letter + 1));
  if (!number) return false;
  if (type == Campaign::Type::kSearch) return name == confirming_run_name(*number);
  if (type == Campaign::Type::kSweep) {
    const Strings numbers = split(name, "setting-run");
    return numbers.size() == 2 && name == sweep_run_name(parse_digits(numbers[0]).value_or(0), *number);
  }
  if (type == Campaign::Type::kMix)
    return name == mix_run_name(/*together=*/false, *number) ||
           name == mix_run_name(/*together=*/true, *number);
  return name == series_run_name(/*warm_up=*/true, *number) ||
         name == series_run_name(/*warm_up=*/false, *number);
}

/// Whether feedbench has written a summary or a report. The text is searched and not parsed, so that a
/// damaged file is recognised too.
bool has_feedbench_object(const std::string& json_file) {
  return stored_file_contains(json_file, "\"feedbench\": {");
}

/// Whether a log begins as feedbench's do: with a time, and then the program's name.
bool is_feedbench_log(const std::string& log) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(log, ignored)) return false;
  const Strings first_words = split(read_file(log, kKiB).value_or(""));
  return first_words.size() > 1 && first_words[1] == "feedbench";
}

/// Whether feedbench has made a results folder. A run that failed its checks has a log but no summary.
bool is_own_run(const std::string& folder) {
  return is_feedbench_log(join_path(folder, "dlio.log")) ||
         has_feedbench_object(join_path(folder, "summary.json"));
}

}  // namespace

std::string series_run_name(bool warm_up, uint64_t number) {
  return fmt::format("{}{}", warm_up ? "warm-up" : "run", number);
}

std::string confirming_run_name(uint64_t load) { return fmt::format("confirm-{}", load); }

std::string sweep_run_name(uint64_t point, uint64_t round) {
  return fmt::format("setting{}-run{}", point, round);
}

std::string mix_run_name(bool together, uint64_t job) {
  return fmt::format("{}-{}", together ? "together" : "alone", job);
}

void CampaignFolder::move_aside(const std::string& name) { move_to_earlier(path_, name, moved_to_); }

void CampaignFolder::retire(Campaign::Type type) {
  Strings names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (is_run_name(name, type) && !entry.is_symlink() && is_own_run(entry.path())) names.push_back(name);
  }
  if (names.empty()) return;
  // Locking a run that is still going throws, before anything has moved.
  for (const auto& name : names) {
    const FolderLock brief_lock(join_path(path_, name));
  }
  if (has_feedbench_object(join_path(path_, "mlperf_storage_report.json"))) {
    for (const char* ending : {"json", "csv", "html"})
      names.push_back(std::string("mlperf_storage_report.") + ending);
  }
  if (type == Campaign::Type::kMix && has_feedbench_object(join_path(path_, "mix.json")))
    names.insert(names.end(), {"mix.json", "mix.html"});
  if (type == Campaign::Type::kSweep && has_feedbench_object(join_path(path_, "sweep.json")))
    names.insert(names.end(), {"sweep.json", "sweep.csv", "sweep.html"});
  for (const auto& name : names) move_to_earlier(path_, name, moved_to_);
}

}  // namespace feedbench
