#include "layout.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "report/identity.hpp"
#include "results/json_input.hpp"

namespace feedbench {

std::map<std::string, std::string> checksums_below(const std::string& root) {
  std::map<std::string, std::string> sums;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    const std::string name = entry.path().lexically_relative(root);
    const bool is_folder = entry.is_directory() && !entry.is_symlink();
    if (is_folder || name == kChecksumsFile) continue;
    if (entry.is_symlink() || !entry.is_regular_file())
      throw failure(entry.path().string() + " is no plain file", "a bundle holds only files and folders");
    sums[name] = sha256_hex(read_stored_file(entry.path()));
  }
  return sums;
}

bool is_run_record(const std::string& file_name) {
  return file_name == "summary.json" || file_name.ends_with("_output.json") ||
         file_name.ends_with("per_epoch_stats.json");
}

std::string division_folder(const Result& result) {
  return result.rules.division == DivisionName::kNone ? "other" : result.rules.division.spelling;
}

std::string safe_folder_name(std::string name) {
  // This leaves room for a number within the 255 bytes that a file system allows a name.
  constexpr size_t kLongestName = 200;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return name.substr(0, kLongestName);
}

std::string result_folder_name(const Result& result) {
  const StoredRun& first = result.first();
  return safe_folder_name(first.model() + (first.accelerator().empty() ? "" : "-" + first.accelerator()));
}

Json clients_object(const Result& result) {
  const StoredRun& run = result.first();
  const Json summary = read_json(join_path(run.folder, "summary.json"));
  Json json{{"hosts", run.summary.host_count},
            {"memory_GB", run.clients.memory_gib},
            {"cpus", member_list(summary, "host_cpu_count")},
            {"processor", processor_model(run.summary.machines)},
            {"details", Json::array()}};
  for (const Json& host : member_list(summary, "feedbench/hosts")) {
    Json entry = Json::object();
    for (const char* key : {"hostname", "kernel", "usable_memory_GB", "cpu_quota", "file_system", "links"}) {
      if (host.is_object() && host.contains(key)) entry[key] = host[key];
    }
    json["details"].push_back(std::move(entry));
  }
  return json;
}

std::string code_readme(const std::string& version) {
  return fmt::format(
      "Packed by feedbench {}. Each summary names the version that measured it, where feedbench did.\n"
      "`feedbench bundle --check` recomputes the figures. This is not an official MLPerf result.\n",
      version);
}

Strings caveats_of(const Result& result, const std::string& name) {
  Strings caveats;
  if (!result.meets_rules()) {
    caveats.push_back(fmt::format("{} does not count: {}. {}:\n  {}", name, result.describe_runs(),
                                  result.describe_rules(), join(result.failed_checks(), "\n  ")));
  }
  for (const RuleCheck& check : result.rules.checks) {
    if (result.meets_rules() && !check.passed.has_value())
      caveats.push_back(
          fmt::format("{}: the check of {} is unknown, since {}", name, check.name, check.detail));
  }
  const Strings warnings = result.warnings();
  for (const auto& warning : warnings) caveats.push_back(fmt::format("{}: {}", name, warning));
  if (result.first().summary.simulated && warnings.empty())
    caveats.push_back(name + ": the storage is simulated");
  return caveats;
}

}  // namespace feedbench
