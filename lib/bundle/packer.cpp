#include "packer.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/ownership.hpp"
#include "base/redactor.hpp"
#include "base/version.hpp"
#include "report/report.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

namespace fs = std::filesystem;

/// Creates a file and its folders. The file is not synced.
void write_bundle_file(const std::string& path, const std::string& text) {
  Descriptor file = create_own_file(path);
  write_all(file.get(), text, path);
  close_file(std::move(file), path);
}

void copy_configuration(const std::string& from, const std::string& to) {
  const std::string config_folder = config_folder_of(from);
  if (config_folder.empty()) return;
  for (const std::string name : {"config.yaml", "overrides.yaml"}) {
    const std::string source = join_path(config_folder, name);
    if (!path_exists(source)) continue;
    write_bundle_file(join_path(to, "configs/" + name), yaml_without_secrets(read_stored_file(source)));
  }
}

/// The list of checksums has one line for each name, and could hold these characters only escaped.
bool can_be_listed(const std::string& name) { return name.find_first_of("\r\n\\") == std::string::npos; }

/// Copies the files that the ranks of a KV cache have in the folder of an option.
void copy_trial_files(const fs::path& from, const std::string& to) {
  for (const auto& entry : fs::recursive_directory_iterator(from)) {
    const std::string name = entry.path().lexically_relative(from);
    const bool is_trial_file =
        fnmatch("trial_[0-9]*/rank_[0-9]*/kvcache_results_[0-9]*.json", name.c_str(), FNM_PATHNAME) == 0;
    if (is_trial_file && can_be_listed(name))
      write_bundle_file(join_path(to, name), read_stored_file(entry.path()));
  }
}

Json system_object(const SystemDescription& system) {
  Json json{{"organization", system.organization}, {"name", system.name}};
  for (const auto& [key, value] : system.storage) json["storage"][key] = value;
  for (const auto& [key, value] : system.other) json["other"][key] = value;
  return json;
}

}  // namespace

BundlePacker::BundlePacker(const Registry& registry, std::string root, const SystemDescription& system,
                           const DeferredStop& stop)
    : registry_(registry), root_(std::move(root)), system_(system), stop_(stop) {}

std::string BundlePacker::add(const Result& result, const Strings& generation_logs) {
  const std::string organization_folder =
      fmt::format("{}/{}/{}", root_, division_folder(result), system_.organization);
  const std::string folder = choose_free_path(
      fmt::format("{}/results/{}/{}", organization_folder, system_.name, result_folder_name(result)));
  for (size_t i = 0; i < result.runs.size(); ++i)
    copy_run(result.runs[i], fmt::format("{}/run{}", folder, i + 1));
  if (result.warm_up) copy_run(*result.warm_up, folder + "/warm-up1");
  // Without the failed runs between them, passing runs would seem to have been consecutive.
  for (size_t i = 0; i < result.failures_between.size(); ++i)
    copy_run(result.failures_between[i], fmt::format("{}/{}/{}", folder, kEarlierFolder, i + 1));
  write_report(registry_, folder, result.rules.edition, folder);

  const bool is_first_of_division = !path_exists(organization_folder + "/code");
  if (is_first_of_division) {
    write_bundle_file(organization_folder + "/code/README.md", code_readme(version()));
    const std::string logs_folder = organization_folder + "/generation_logs";
    make_folders(logs_folder);
    for (size_t i = 0; i < generation_logs.size(); ++i)
      copy_job_files(generation_logs[i], fmt::format("{}/datagen{}", logs_folder, i + 1), "");
  }
  clients_[organization_folder].emplace_back(fs::path(folder).filename().string(), clients_object(result));
  return fs::path(folder).lexically_relative(root_);
}

std::string BundlePacker::add(const SearchFiles& search) {
  const std::string folder =
      choose_free_path(fmt::format("{}/{}/{}", root_, kSearchesFolder, search_folder_name(search)));
  write_bundle_file(join_path(folder, kSearchFile), read_stored_file(join_path(search.folder, kSearchFile)));
  const std::string log = join_path(search.folder, kLogOfSearch);
  if (path_exists(log))
    write_bundle_file(join_path(folder, kLogOfSearch), log_without_secrets(read_stored_file(log)));
  for (const StoredRun& run : search.runs) copy_run(run, join_path(folder, run.name));
  return fs::path(folder).lexically_relative(root_);
}

void BundlePacker::finish(const Json& record) const {
  for (const auto& [organization_folder, clients] : clients_) {
    Json json = system_object(system_);
    json["clients"] = clients;
    write_bundle_file(fmt::format("{}/systems/{}.json", organization_folder, system_.name), text_of(json));
  }
  write_bundle_file(join_path(root_, kBundleRecordFile), text_of(record));
  std::string checksums;
  for (const auto& [file, checksum] : checksums_below(root_))
    checksums += fmt::format("{}  {}\n", checksum, file);
  write_bundle_file(join_path(root_, kChecksumsFile), checksums);
}

std::string BundlePacker::with_source_folders(std::string fault) const {
  for (const CopiedRun& run : copied_runs_) {
    const std::string in_bundle = fs::path(run.copy).lexically_relative(root_);
    for (const std::string& spelling : {run.copy, in_bundle}) {
      // The character after the name keeps "run1" from matching "run10".
      for (const char* next : {":", "/"}) {
        const size_t at = fault.find(spelling + next);
        if (at != std::string::npos) fault.replace(at, spelling.size(), run.source);
      }
    }
  }
  return fault;
}

std::string BundlePacker::choose_free_path(const std::string& path) {
  uint64_t& number = last_numbers_[path];
  for (;;) {
    ++number;
    std::string candidate = number == 1 ? path : fmt::format("{}-{}", path, number);
    if (!path_exists(candidate)) return candidate;
  }
}

void BundlePacker::copy_run(const StoredRun& run, const std::string& to) {
  copy_job_files(run.folder, to, run.log_name());
  copied_runs_.push_back({.copy = to, .source = run.folder});
}

void BundlePacker::copy_job_files(const std::string& from, const std::string& to,
                                  const std::string& log_name) const {
  make_folders(to);
  for (const auto& entry : fs::directory_iterator(from)) {
    stop_.throw_if_asked();
    const std::string name = entry.path().filename();
    if (!can_be_listed(name)) continue;
    const bool is_visible = !name.starts_with('.');
    const bool is_log = name == log_name || (is_visible && name.ends_with(".log") && !entry.is_directory());
    if (is_log) {
      write_bundle_file(join_path(to, name), log_without_secrets(read_stored_file(entry.path())));
    } else if (is_visible && is_run_record(name)) {
      write_bundle_file(join_path(to, name), read_stored_file(entry.path()));
    } else if (name.starts_with("option_") && entry.is_directory()) {
      copy_trial_files(entry.path(), join_path(to, name));
    }
  }
  copy_configuration(from, to);
}

}  // namespace feedbench
